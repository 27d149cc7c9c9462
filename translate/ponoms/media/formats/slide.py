"""The slides of Hamamatsu, Leica, MIRAX, Ventana and Sakura, through OpenSlide."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from ponoms.basics.errors import PonomsError, needs_extra
from ponoms.media.damage import Unsupported
from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.formats.tiff.metadata import SIGNATURES, TiffMetadata, tiff_file
from ponoms.media.grid import Grid, PixelSize
from ponoms.media.image import Image, ReadOptions
from ponoms.media.raster import Window

VMS_SECTIONS = rb"(?m)^\s*\[(Uncompressed )?Virtual Microscope Specimen\]"
SQLITE = b"SQLite format 3\0"
LONGEST_INDEX = 2**16


@dataclass(frozen=True)
class Slide(InstrumentFormat):
    """A slide in one file."""

    # OpenSlide decides anew what a file is, and must not take it for a kind that names others.
    vendors: tuple[str, ...] = ("hamamatsu", "leica", "ventana", "sakura")

    def recognises(self, path: Path, start: bytes) -> bool:
        if not start.startswith(SIGNATURES):
            return start.startswith(SQLITE) and path.suffix.lower() == ".svslide"
        with tiff_file(path) as file:
            return bool(file.is_ndpi or file.is_scn or file.is_bif)

    def open(self, path: Path, options: ReadOptions) -> Image:
        try:
            import openslide
        except ImportError:
            raise needs_extra("this kind of slide", "slides") from None
        if openslide.OpenSlide.detect_format(path) not in self.vendors:
            raise Unsupported("this kind of slide")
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


class SlideIndex(Slide):
    """A small file that stands for a slide whose pixels lie in other files."""

    def recognises(self, path: Path, start: bytes) -> bool:
        return _is_mirax(path) or re.search(VMS_SECTIONS, start) is not None

    def open(self, path: Path, options: ReadOptions) -> Image:
        if _is_mirax(path) and not (path.with_suffix("") / "Slidedat.ini").exists():
            raise PonomsError(f"its folder {path.stem}, which holds the pixels, is missing")
        return super().open(path, options)

    def files_of(self, path: Path, image: int | None = None) -> list[Path]:
        if _is_mirax(path):
            others = sorted(path.with_suffix("").glob("*"))
        else:
            with path.open(errors="replace") as file:
                names = re.findall(
                    r"(?m)^[^=\n]*(?:File|Image)[^=\n]*=(.+)", file.read(LONGEST_INDEX)
                )
            others = [path.parent / name.strip() for name in names]
        return [path, *filter(Path.is_file, others)]


def _is_mirax(path: Path) -> bool:
    """Nothing but its name tells it from a JPEG."""
    return path.suffix.lower() == ".mrxs"


FORMAT = Slide("slide", (".ndpi", ".scn", ".bif", ".svslide"))
INDEX = SlideIndex(
    "slide index",
    (".mrxs", ".vms", ".vmu"),
    spans_files=True,
    names_other_files=True,
    vendors=("mirax", "hamamatsu"),
)
