"""NumPy's arrays, which do not say what their axes are."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media.array import ArrayImage, guess_of_axes, planes_first
from ponoms.media.format import Format
from ponoms.media.grid import Grid, position_beside
from ponoms.media.image import CHANNELS_IN_A_PIXEL, MOST_CHANNELS, Header, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.tiles import Tile, whole_planes

IN_WORDS = {"YXC": "height × width × bands", "CYX": "bands × height × width"}


class NpyMetadata(NamedTuple):
    axes: str


class Npy(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(np.lib.format.MAGIC_PREFIX)

    def open(self, path: Path, options: ReadOptions) -> Image:
        array, notes = np.load(path, mmap_mode="r", allow_pickle=False), {}
        if array.size and len(options.axes or "") == array.ndim > 1:
            axes = str(options.axes)
        elif array.size and array.ndim == 2:
            axes = "YX"
        elif array.size and array.ndim == 3:
            axes = "CYX" if array.shape[0] <= MOST_CHANNELS < array.shape[2] else "YXC"
            if array.shape[0] > 1 and array.shape[2] > CHANNELS_IN_A_PIXEL:
                notes = guess_of_axes(array.shape, IN_WORDS[axes], "ZYX")
        else:
            remedy = Phrase("Name its {axes}.") if array.size and array.ndim > 3 else None
            raise PonomsError(f"an array of shape {array.shape} is not an image", remedy)
        grid, is_rgb = Grid(position=position_beside(path)), array.dtype == np.uint8
        facts = {"is_rgb": is_rgb, "grid": grid, "metadata": NpyMetadata(axes), "notes": notes}
        return ArrayImage(path, array, axes, self.name, options.limit, **facts)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        """With the input's axes. Channels go last if it had none there."""
        own = header.metadata
        axes = (
            own.axes
            if isinstance(own, NpyMetadata)
            else "".join(x.name for x in header.axes) + "YX"
        )
        axes = axes.removesuffix("C")
        axes += "C" if header.channels > 1 and "C" not in axes else ""
        lengths = dict(header.axes) | dict(zip("YXC", (*header.size, header.channels), strict=True))
        array = np.empty([lengths[name] for name in axes], header.dtype)
        planes = planes_first(array, axes)
        rasters = whole_planes(tiles, header.size)
        for index, raster in zip(np.ndindex(planes.shape[:-3]), rasters, strict=True):
            planes[index] = with_no_data_marked(raster, header.no_data).pixels
        with path.open("wb") as file:
            np.save(file, array)


FORMAT = Npy("npy", (".npy",), holds_stacks=True, holds_marker=True)
