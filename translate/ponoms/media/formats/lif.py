"""Leica's LIF, a project of several images. Each tile of a mosaic is an image too."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.grid import Grid, PixelSize, Quantity
from ponoms.media.image import Image, ReadOptions, require_plausible
from ponoms.media.raster import Window, slices
from ponoms.media.volume import require_room


def _images_in(file: Any) -> list[tuple[Any, int]]:
    flat = [x for x in file.images if not x.is_flim and {"Y", "X"} <= x.sizes.keys()]
    require_plausible((1, 1), 1, sum(image.sizes.get("M", 1) for image in flat) or 1)
    return [(image, tile) for image in flat for tile in range(image.sizes.get("M", 1))]


class Lif(InstrumentFormat):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"\x70\0\0\0") and start[8:9] == b"\x2a"

    def count_images(self, path: Path) -> int:
        import liffile

        with liffile.LifFile(path) as file:
            return len(_images_in(file))

    def open(self, path: Path, options: ReadOptions) -> Image:
        import liffile

        with ExitStack() as opened:
            file = opened.enter_context(liffile.LifFile(path))
            images = _images_in(file)
            image, tile = images[options.image_among(len(images))]
            require_room(image.shape, image.dtype, path.stat().st_size)
            lengths = {name: n for name, n in image.sizes.items() if name != "M"}
            within = {"M": tile} if "M" in image.sizes else {}

            def read(place: dict[str, int], window: Window) -> np.ndarray:
                return image.frame(**place, **within)[slices(window)]

            axes = (x for x in "XYZT" if len(image.coords.get(x, ())) > 1)
            steps = {x: abs(float(np.diff(image.coords[x]).mean())) for x in axes}
            grid = Grid(
                PixelSize.of(steps.get("X", 0) * 1e6, steps.get("Y", 0) * 1e6, "um", True),
                Quantity(steps["Z"] * 1e6, "um") if "Z" in steps else None,
                # Where other axes are counted along with time, its steps are not the planes'.
                Quantity(steps["T"], "s") if "T" in steps and {*lengths} <= {*"TZCYXS"} else None,
            )
            names = [x for x in np.ravel(image.coords.get("C", [])).tolist() if isinstance(x, str)]
            result = Acquisition(
                path, file, lengths, image.dtype, read, options, grid=grid, channel_names=names
            )
            opened.pop_all()
        return result


FORMAT = Lif("lif", (".lif",))
