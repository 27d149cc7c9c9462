"""An image whose channels lie in several files, with paths that differ by a word: T1 and FLAIR."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError
from ponoms.media.image import Calibration, Image, Region
from ponoms.media.raster import Raster, Window
from ponoms.media.views import ReferenceGrid, Regridded, Resliced, View, Voxels

MOST_OCCURRENCES = 3  # of a word in a path, from its end


def differing_words(paths: Sequence[Path]) -> tuple[str, ...]:
    """Cut paths or patterns down to the whole words in which they differ."""
    split = [re.split(r"([\W_]+)", path.as_posix()) for path in paths]
    for shared, rest in ((slice(2), slice(2, None)), (slice(-2, None), slice(-2))):
        while min(map(len, split)) > 2 and len({tuple(x[shared]) for x in split}) == 1:
            split = [x[rest] for x in split]
    return tuple(map("".join, split)) if len(paths) > 1 else ()


def paths_of_channel(path: Path, first: str, other: str) -> Iterator[Path]:
    """List where the file of the `other` channel may be. A `*` in the words stands for any text."""
    text, pattern = path.absolute().as_posix(), re.escape(first).replace(r"\*", "([^/]*)")
    found = [*re.finditer(rf"(?<![^\W_]){pattern}(?![^\W_])", text)][::-1][:MOST_OCCURRENCES]
    choices = sorted(product((True, False), repeat=len(found)), key=sum)
    for chosen in choices[1:]:
        changed = text
        for match in (match for match, is_chosen in zip(found, chosen, strict=True) if is_chosen):
            word = other
            for wild in match.groups():
                word = word.replace("*", wild, 1)
            changed = changed[: match.start()] + word + changed[match.end() :]
        yield Path(changed)


class Joined(View):
    """The channels of several images, on the grid of the first."""

    def __init__(self, images: list[Image]) -> None:
        self.images = [images[0], *(_on_grid_of(images[0], image) for image in images[1:])]
        headers = [image.header for image in self.images]
        count = sum(header.channels for header in headers)
        dtypes = [
            "float32" if x.calibration and x.calibration.changes_numbers else x.dtype
            for x in headers
        ]
        units = {x.calibration.unit if x.calibration else "" for x in headers}
        unit = units.pop() if len(units) == 1 else ""
        header = replace(
            headers[0],
            channels=count,
            dtype=np.result_type(*dtypes).name,
            is_rgb=False,
            channel_names=(),
            calibration=Calibration((1.0,) * count, (0.0,) * count, unit) if unit else None,
            has_mask=any(x.has_mask for x in headers),
        )
        super().__init__(images[0], header)

    def _read(self, plane: int, window: Window) -> Raster:
        rasters = [image.read(Region(plane, window)) for image in self.images]
        masks = [x.mask for x in rasters if x.mask is not None]
        pixels = np.dstack([x.pixels for x in rasters]).astype(self.header.dtype)
        return Raster(pixels, rasters[0].alpha, np.all(masks, 0) if masks else None)

    def close(self) -> None:
        for image in self.images:
            image.close()


def _on_grid_of(first: Image, image: Image) -> Image:
    voxels = Voxels.of(first.header), Voxels.of(image.header)
    grids = ReferenceGrid.of(first.header), ReferenceGrid.of(image.header)
    if voxels[0] and voxels[1]:
        image = image if voxels[1].coincides_with(voxels[0]) else Resliced(image, voxels[0])
    elif grids[0] and grids[1] and grids[0].is_map and not grids[1].coincides_with(grids[0]):
        image = Regridded(image, grids[0])
    if (image.header.size, image.header.planes) != (first.header.size, first.header.planes):
        raise FileError(first.path, f"its channel {image.path} has another size")
    return image
