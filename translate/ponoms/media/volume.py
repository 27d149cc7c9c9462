"""Volumes are taken as axial slices in one orientation, however their files store them.

A stored volume is an array of column, row, slice, time and channel, with its `VolumePosition`.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.array import as_pixels
from ponoms.media.damage import DAMAGED
from ponoms.media.grid import MILLIMETRES, Grid, Quantity, VolumePosition
from ponoms.media.image import Axis, Header, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import Raster, Window, slices
from ponoms.media.scratch import FileArray
from ponoms.media.tiles import Tile, whole_planes

# Columns go to the patient's left, rows to the back and slices up, as radiologists view them.
# It also turns DICOM's and ITK's coordinates into ours, and back.
LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
BEST_DEFLATE_RATIO = 1032


@dataclass(frozen=True)
class Stored:
    """How a file holds a volume. It is the metadata of every such format."""

    shape: tuple[int, ...]  # columns, rows, slices and times
    position: VolumePosition
    own: Any = None  # the format's
    dimensions: int = 3  # 2 for a file that has no axis of slices
    unit: str = "mm"  # of the lengths in its file; the position is always in millimetres

    @staticmethod
    def of(header: Header) -> "Stored":
        """Of an output. An image from a format that is not of volumes gets axes from its grid."""
        if isinstance(stored := header.metadata, Stored):
            if stored.viewed(np.broadcast_to(0, (*stored.shape, 1))).shape[2:4] != header.size:
                raise PonomsError("a volume's output must have its input's size")
            return stored
        depth = dict(header.axes).get("Z", header.planes if len(header.axes) == 1 else 1)
        if header.axes and header.axes[0].name == "T" and len(header.axes) == 1:
            depth = 1
        if len(header.axes) > 1 and header.axes[-1].name != "Z":
            raise PonomsError("its slices must come before its times to be written as a volume")
        size, step = header.grid.pixel_size, header.grid.slice_spacing
        across, down = (size and size.is_measured and size.pixels_per("mm")) or (1, 1)
        apart = step.value * MILLIMETRES.get(step.unit, 1) if step else 1
        position = VolumePosition.of(LPS @ np.diag([1 / across, 1 / down, apart, 1]), depth)
        return Stored((header.size[1], header.size[0], depth, header.planes // depth), position)

    @cached_property
    def orientation(self) -> tuple[list[int], list[int]]:
        """The stored axes that are our columns, rows and slices, and the sign of each."""
        from nibabel.orientations import io_orientation  # slow to import

        matrix = self.position.matrix()
        if matrix is None or self.shape[2] == 1:  # such slices must stay slices
            return [0, 1, 2], [1, 1, 1]
        found = io_orientation(LPS @ matrix)
        order = np.argsort(found[:, 0])
        return order.tolist(), found[order, 1].astype(int).tolist()

    def viewed(self, array: np.ndarray) -> np.ndarray:
        """Times × slices × height × width × channels, without a copy."""
        order, signs = self.orientation
        turned = array.transpose(*order, 3, 4)[:: signs[0], :: signs[1], :: signs[2]]
        return turned.transpose(3, 2, 1, 0, 4)

    def viewed_position(self) -> VolumePosition:
        matrix, (order, signs) = self.position.matrix(), self.orientation
        if matrix is None:
            return self.position
        onto = np.zeros((4, 4))
        onto[3, 3] = 1
        for ours, (axis, sign) in enumerate(zip(order, signs, strict=True)):
            onto[axis, ours], onto[axis, 3] = sign, 0 if sign > 0 else self.shape[axis] - 1
        return VolumePosition.of(matrix @ onto, self.shape[order[2]])

    def regular_matrix(self, format: str) -> np.ndarray:
        if (matrix := self.position.matrix()) is None:
            raise PonomsError(f"its slices are unevenly spaced, which {format} cannot state")
        return matrix


def require_room(shape: Sequence[int], dtype: Any, room: float) -> None:
    """Refuse a header that claims more bytes than its file can hold."""
    claimed = math.prod(shape) * np.dtype(dtype).itemsize
    if claimed > room:
        sizes = " × ".join(str(length) for length in shape if length != 1)
        raise PonomsError(f"{DAMAGED}: it claims {sizes} values, more than it holds")


class Volume(Image):
    def __init__(
        self,
        path: Path,
        format: str,
        stored: Stored,
        channels: int,
        dtype: Any,
        load: Callable[[], FileArray | np.ndarray],
        options: ReadOptions,
        frame_interval: Quantity | None = None,
        **facts: Any,
    ) -> None:
        """`load` gives the stored array, and is called when the first pixel is needed."""
        self.stored, self.load, self.lock = stored, load, threading.Lock()
        self.array: FileArray | np.ndarray | None = None
        times, depth, height, width, _ = stored.viewed(np.broadcast_to(0, (*stored.shape, 1))).shape
        self.times_are_channels = options.stack and times > 1
        if self.times_are_channels:
            times, channels = 1, channels * times
        axes = tuple(Axis(*axis) for axis in (("T", times), ("Z", depth)) if axis[1] > 1)
        facts.setdefault("is_rgb", False)
        header = Header(
            format,
            (height, width),
            channels,
            np.dtype(dtype).name,
            axes,
            grid=Grid.of_volume(stored.viewed_position(), frame_interval),
            metadata=replace(stored, shape=(*stored.shape[:3], times)),
            **facts,
        )
        super().__init__(path, header, options.limit)

    def _read(self, plane: int, window: Window) -> Raster:
        with self.lock:
            array = self.array = self.load() if self.array is None else self.array
        view = self.stored.viewed(array.mapped() if isinstance(array, FileArray) else array)
        time, depth = divmod(plane, view.shape[1])
        pixels = np.dstack([*view[:, depth]]) if self.times_are_channels else view[time, depth]
        return Raster(as_pixels(np.array(pixels[slices(window)], order="C")))

    def close(self) -> None:
        if isinstance(self.array, FileArray):
            self.array.file.close()


@contextmanager
def gathered(header: Header, stored: Stored, tiles: Iterator[Tile]) -> Iterator[FileArray]:
    """An output in the order of its file."""
    tiles = chain([next(tiles)], tiles)  # an input that fails at once needs no scratch
    array = FileArray.temporary((*stored.shape, header.channels), header.dtype)
    with array.file:
        for plane, raster in enumerate(whole_planes(tiles, header.size)):
            view = stored.viewed(array.mapped(writable=True))
            view[divmod(plane, view.shape[1])] = with_no_data_marked(raster, header.no_data).pixels
        yield array
