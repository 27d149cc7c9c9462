"""An array of any axes as an image, for files that do not state theirs."""

from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import Message, Phrase
from ponoms.media.image import Axis, Header, Image, Limit
from ponoms.media.raster import Raster, Window, slices


def as_pixels(array: np.ndarray) -> np.ndarray:
    """Height × width × channels, in this machine's byte order."""
    pixels = np.atleast_3d(array.astype(np.uint8) * 255 if array.dtype == bool else array)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def planes_first(array: np.ndarray, axes: str) -> np.ndarray:
    """A view whose last axes are height, width and channels."""
    if "C" not in axes:
        array, axes = array[..., None], axes + "C"
    return np.moveaxis(array, [axes.index(name) for name in "YXC"], [-3, -2, -1])


def guess_of_axes(shape: tuple[int, ...], read_as: str, other: str) -> dict[str, Message]:
    """The note for an ambiguous file."""
    lengths = " × ".join(map(str, shape))
    cause = f"it does not say what its axes of {lengths} are, and is read as {read_as}"
    return {lengths: Message(cause, Phrase("If it is a stack of slices, give {axes}.", axes=other))}


class ArrayImage(Image):
    def __init__(
        self, path: Path, array: np.ndarray, axes: str, format: str, limit: Limit, **facts: Any
    ) -> None:
        """`axes` has a letter for each of the array's."""
        self.array = planes_first(array, axes)
        *lengths, height, width, channels = self.array.shape
        dtype = as_pixels(np.zeros((1, 1), array.dtype)).dtype.name
        planes = tuple(map(Axis, (name for name in axes if name not in "YXC"), lengths))
        super().__init__(
            path, Header(format, (height, width), channels, dtype, planes, **facts), limit
        )

    def _read(self, plane: int, window: Window) -> Raster:
        index: Any = np.unravel_index(plane, self.array.shape[:-3]) if self.header.axes else ()
        return Raster(as_pixels(np.array(self.array[index][slices(window)])))
