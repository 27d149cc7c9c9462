"""The slides of Hamamatsu, Leica, MIRAX, Ventana and Sakura, through OpenSlide."""

from pathlib import Path

import numpy as np
import PIL.Image

from ponoms.basics.errors import needs_extra
from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.formats.tiff.metadata import TiffMetadata
from ponoms.media.grid import Grid, PixelSize
from ponoms.media.image import Image, ReadOptions
from ponoms.media.raster import Window


class Slide(InstrumentFormat):
    def recognises(self, path: Path, start: bytes) -> bool:
        """Some are indexes that name other files, so only their own suffixes count."""
        return path.name.lower().endswith(self.suffixes)

    def open(self, path: Path, options: ReadOptions) -> Image:
        try:
            import openslide
        except ImportError:
            raise needs_extra("this kind of slide", "slides") from None
        file = openslide.OpenSlide(path)
        level = options.level_among(file.level_count)
        (width, height), step = file.level_dimensions[level], file.level_downsamples[level]
        glass = f"#{file.properties.get('openslide.background-color', 'ffffff')}"

        def read(place: dict[str, int], window: Window) -> np.ndarray:
            rows, columns = window
            corner = round(columns.start * step), round(rows.start * step)
            part = file.read_region(corner, level, (len(columns), len(rows)))
            return np.asarray(
                PIL.Image.alpha_composite(PIL.Image.new("RGBA", part.size, glass), part)
            )[..., :3]

        x, y = (step * float(file.properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        return Acquisition(
            *(path, file, {"Y": height, "X": width, "S": 3}, "uint8", read, options, (256, 256)),
            grid=Grid(PixelSize.of(x, y, "um", True)),
            is_scene=True,
            metadata=TiffMetadata("ome", has_jpeg_tiles=True),
        )


FORMAT = Slide("slide", (".ndpi", ".vms", ".vmu", ".scn", ".mrxs", ".bif", ".svslide"))
