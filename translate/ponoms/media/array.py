"""An array of any axes as an image."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import Message, Phrase
from ponoms.media.image import Axis, Header, Image, Limit
from ponoms.media.raster import Raster, Size, Window, slices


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


def in_ome_axes(planes: list[Axis]) -> tuple[Axis, ...]:
    """OME knows only T and Z, so any others are counted along one of those."""
    names = [axis.name for axis in planes]
    if {*names} <= {"T", "Z"}:
        return tuple(planes)
    depth = [planes[-1]] if names[-1] == "Z" else []
    return Axis("T", math.prod(axis.length for axis in planes[: len(planes) - len(depth)])), *depth


class ArrayImage(Image):
    def __init__(
        self,
        path: Path,
        array: Any,
        axes: Sequence[str],
        format: str,
        limit: Limit,
        block: Size | None = None,
        **facts: Any,
    ) -> None:
        """`array` needs only a shape, a dtype and indexing, and `axes` names each of its own."""
        self.array, self.axes = array, axes
        lengths = dict(zip(axes, map(int, array.shape), strict=True))
        self.planes = {name: n for name, n in lengths.items() if name not in ("Y", "X", "C")}
        header = Header(
            format,
            (lengths["Y"], lengths["X"]),
            lengths.get("C", 1),
            as_pixels(np.zeros((1, 1), array.dtype)).dtype.name,
            in_ome_axes([*map(Axis._make, self.planes.items())]),
            **facts,
        )
        super().__init__(path, header, limit, block)

    def _read(self, plane: int, window: Window) -> Raster:
        place = np.unravel_index(plane, [*self.planes.values()]) if self.planes else ()
        index: dict[str, Any] = dict(zip(self.planes, map(int, place), strict=True))
        index |= dict(zip("YXC", (*slices(window), slice(None)), strict=True))
        part = np.array(self.array[tuple(index[name] for name in self.axes)])
        left = "".join(name for name in self.axes if name not in self.planes)
        return Raster(as_pixels(planes_first(part, left)))
