"""Translating an image of any number of planes into arrays, at once or block by block."""

import threading
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ponoms.basics.progress import Progress, counting
from ponoms.inference.parts import OutputTiles, Part, Parts
from ponoms.inference.pipeline import Pipeline, Plane
from ponoms.inference.plan import FilePlan, Output
from ponoms.media.image import Image, Region
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import Window, whole_window
from ponoms.media.tiles import Tile

Stacks = dict[Output, Any]  # each planes × height × width × channels


def translated(pipeline: Pipeline, image: Image, progress: Progress) -> Stacks:
    parts = Parts(pipeline, image, pipeline.plan(image))
    header, unit = parts.plan.input, "block" if parts.plan.by_window else "plane"

    def tiles() -> OutputTiles:
        with counting(len(parts.all), "Translating", unit, progress) as count:
            for batch in _batches(parts):
                yield from _tiles_of(batch, parts)
                count(len(batch))

    return _gathered(tiles(), parts.plan, range(header.planes), whole_window(header.size))


def translated_lazily(pipeline: Pipeline, image: Image) -> Stacks:
    """Give Dask arrays. Only the few planes that decide for the whole image are read now."""
    import dask.array  # slow to import

    parts, turn = Parts(pipeline, image, pipeline.plan(image)), threading.Lock()

    def block(number: int) -> Stacks:
        plane, window = part = parts.all[number]
        with turn:  # the network uses all cores, and keeps rows from one block to the next
            return _gathered(parts.translated(part), parts.plan, range(plane, plane + 1), window)

    blocks = {part: dask.delayed(block, pure=False)(n) for n, part in enumerate(parts.all)}
    rows, columns = (sorted({part.window[axis] for part in parts.all}, key=min) for axis in (0, 1))

    def stack(output: Output) -> Any:
        target = parts.plan.headers[output.name]
        dtype = "float32" if target.calibration else target.dtype
        grid = np.empty((parts.plan.input.planes, len(rows), len(columns), 1), object)
        for plane, (i, down), (j, across) in product(
            range(len(grid)), enumerate(rows), enumerate(columns)
        ):
            shape = 1, len(down), len(across), target.channels
            values = blocks[Part(plane, (down, across))][output]
            grid[plane, i, j, 0] = dask.array.from_delayed(values, shape, dtype)
        return dask.array.block(grid.tolist())

    return {output: stack(output) for output in pipeline.outputs}


def in_axes(stack: Any, axes: str, shape: tuple[int, ...]) -> Any:
    """Arrange a stack as its input was. Channels go last if that had no axis for them."""
    planes = {name: length for name, length in zip(axes, shape, strict=True) if name not in "YXC"}
    array, own = stack.reshape(*planes.values(), *stack.shape[1:]), [*planes, *"YXC"]
    if "C" not in axes and stack.shape[-1] == 1:
        array = array[..., 0]
    elif "C" not in axes:
        axes += "C"
    return array.transpose([own.index(name) for name in axes])


def _batches(parts: Parts) -> Iterator[list[Part]]:
    count = 1 if parts.plan.by_window else parts.pipeline.batch_limit(parts.plan)
    return (parts.all[start : start + count] for start in range(0, len(parts.all), count))


def _tiles_of(batch: list[Part], parts: Parts) -> OutputTiles:
    if parts.plan.by_window:
        yield from parts.translated(batch[0])
        return
    planes = [Plane(parts.plan, parts.image.read(Region(x.plane)), x.plane) for x in batch]
    for plane, rasters in zip(planes, parts.pipeline.translate_planes(planes), strict=True):
        yield from ((output, Tile(raster, plane.number)) for output, raster in rasters.items())


def _gathered(
    tiles: Iterable[tuple[Output, Tile]], plan: FilePlan, planes: range, window: Window
) -> Stacks:
    stacks: Stacks = {}
    for output, tile in tiles:
        header = plan.headers[output.name]
        marker = None if header.calibration else header.no_data  # these are values, not as stored
        pixels = with_no_data_marked(tile.raster, marker).with_alpha_as_channel()
        if output not in stacks:
            shape = len(planes), *map(len, window), pixels.shape[2]
            stacks[output] = np.empty(shape, pixels.dtype)
        top, left = (start - span.start for start, span in zip(tile.corner, window, strict=True))
        place = np.s_[top : top + pixels.shape[0], left : left + pixels.shape[1]]
        stacks[output][tile.plane - planes.start][place] = pixels
    return stacks
