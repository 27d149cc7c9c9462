"""Outputs arrive in tiles of any shape and order, and become the blocks that a file needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ponoms.media.raster import Raster, Size, quantise, slices


class Tile(NamedTuple):
    raster: Raster
    plane: int = 0
    corner: tuple[int, int] = (0, 0)  # top and left


class Blocks:
    """Cuts and joins tiles into the blocks of a grid, and holds only those that are incomplete."""

    def __init__(self, block: Size, plane: Size) -> None:
        self.block, self.plane = block, plane
        self._begun: dict[tuple[int, int, int], tuple[Raster, int]] = {}

    def add(self, tile: Tile) -> Iterator[Tile]:
        """Yields the blocks that it completes."""
        axes = zip(tile.corner, tile.raster.size, self.block, self.plane, strict=True)
        for down, across in product(*(_overlaps(*axis) for axis in axes)):
            (top, height, rows, to_rows), (left, width, columns, to_columns) = down, across
            part = tile.raster.window((rows, columns))
            if part.size != (height, width):
                key = tile.plane, top, left
                is_begun = key in self._begun
                block, filled = (
                    self._begun.pop(key) if is_begun else (_empty(part, height, width), 0)
                )
                _paste(part, block, slices((to_rows, to_columns)))
                filled += len(rows) * len(columns)
                if filled < height * width:
                    self._begun[key] = block, filled
                    continue
                part = replace(block, mask=None) if block.full_mask.all() else block
            yield Tile(part, tile.plane, (top, left))


def in_blocks(tiles: Iterable[Tile], block: Size, plane: Size) -> Iterator[Tile]:
    blocks = Blocks(block, plane)
    for tile in tiles:
        yield from blocks.add(tile)


def in_pyramid(
    tiles: Iterable[Tile], block: Size, sizes: list[Size], is_labels: bool
) -> Iterator[tuple[int, Tile]]:
    """The blocks of every level, with its number, as they become complete."""
    levels = [Blocks(block, size) for size in sizes]

    def added(tile: Tile, level: int) -> Iterator[tuple[int, Tile]]:
        for whole in levels[level].add(tile):
            yield level, whole
            if level + 1 < len(levels):
                corner = whole.corner[0] // 2, whole.corner[1] // 2
                yield from added(
                    Tile(_halved(whole.raster, is_labels), whole.plane, corner), level + 1
                )

    for tile in tiles:
        yield from added(tile, 0)


def whole_planes(tiles: Iterable[Tile], size: Size) -> Iterator[Raster]:
    return (tile.raster for tile in in_blocks(tiles, size, size))


def pyramid_sizes(size: Size, smallest: int) -> list[Size]:
    """Halved again and again, until one block holds it."""
    sizes = [size]
    while max(sizes[-1]) > smallest:
        sizes.append((-(-sizes[-1][0] // 2), -(-sizes[-1][1] // 2)))
    return sizes


def _overlaps(
    start: int, length: int, step: int, end: int
) -> Iterator[tuple[int, int, range, range]]:
    """Along one axis: each block's start and length, and the shared part in the tile and in it."""
    for begin in range(start // step * step, start + length, step):
        low, high = max(begin, start), min(begin + step, start + length)
        shared = range(low - start, high - start), range(low - begin, high - begin)
        yield begin, min(step, end - begin), *shared


def _empty(like: Raster, height: int, width: int) -> Raster:
    block = like.mapped(lambda x: np.empty((height, width, *x.shape[2:]), x.dtype))
    return replace(block, mask=np.ones((height, width), bool))


def _paste(part: Raster, block: Raster, place: tuple[slice, slice]) -> None:
    for name in ("pixels", "alpha", "mask"):
        if getattr(part, name) is not None:
            getattr(block, name)[place] = getattr(part, name)


def _halved(raster: Raster, is_labels: bool) -> Raster:
    """Means of four pixels, of which no-data counts for nothing."""
    if is_labels:
        return raster.mapped(lambda x: x[::2, ::2].copy())

    def sums(values: np.ndarray) -> np.ndarray:
        odd = [(0, length % 2) for length in raster.size] + [(0, 0)] * (values.ndim - 2)
        values = np.pad(values, odd, "edge").astype(np.promote_types(values.dtype, np.float32))
        rows = values[::2] + values[1::2]
        return rows[:, ::2] + rows[:, 1::2]

    pixels, alpha, mask = raster.pixels, raster.alpha, raster.mask
    counts: np.ndarray = np.array(4, np.float32) if mask is None else sums(mask)[..., None]
    totals = sums(pixels if mask is None else pixels * mask[..., None])
    return Raster(
        quantise(totals / np.maximum(counts, 1), pixels.dtype),
        None if alpha is None else quantise(sums(alpha) / 4, alpha.dtype),
        None if mask is None else counts[..., 0] > 0,
    )
