"""NumPy's arrays: height × width, with the channels first or last."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.format import Format
from ponoms.media.grid import Grid, position_beside
from ponoms.media.image import MOST_CHANNELS, Header, HeldImage, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked, with_no_data_masked
from ponoms.media.raster import Raster
from ponoms.media.tiles import Tile, whole_planes


class NpyMetadata(NamedTuple):
    channels_first: bool


def as_pixels(array: np.ndarray) -> np.ndarray:
    """Height × width × channels, in this machine's byte order."""
    pixels = np.atleast_3d(array.astype(np.uint8) * 255 if array.dtype == bool else array)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


class Npy(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(np.lib.format.MAGIC_PREFIX)

    def open(self, path: Path, options: ReadOptions) -> Image:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.ndim not in (2, 3) or not array.size:
            raise PonomsError(f"an array of shape {array.shape} is not an image")
        channels_first = array.ndim == 3 and array.shape[0] <= MOST_CHANNELS < array.shape[2]
        array = np.atleast_3d(np.moveaxis(array, 0, 2) if channels_first else array)
        options.limit.check(path, (array.shape[0], array.shape[1]), array.shape[2])
        raster = with_no_data_masked(Raster(as_pixels(np.array(array))))
        header = Header.of(
            raster,
            self.name,
            is_rgb=raster.pixels.dtype == np.uint8,
            grid=Grid(position=position_beside(path)),
            metadata=NpyMetadata(channels_first),
        )
        return HeldImage(header, raster, path)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        (raster,) = whole_planes(tiles, header.size)
        pixels = with_no_data_marked(raster, header.no_data).pixels
        if isinstance(header.metadata, NpyMetadata) and header.metadata.channels_first:
            pixels = np.moveaxis(pixels, 2, 0)
        elif header.channels == 1:
            pixels = pixels[..., 0]
        with path.open("wb") as file:
            np.save(file, pixels)


FORMAT = Npy("npy", (".npy",), holds_marker=True)
