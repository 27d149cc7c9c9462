"""Outputs arrive in pieces of any shape and order, and become the blocks that a file needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ponoms.media.picture import Picture, Size, quantise, slices


@dataclass(frozen=True)
class Piece:
    picture: Picture
    frame_size: Size
    frame: int = 0
    corner: tuple[int, int] = (0, 0)  # top and left

    @staticmethod
    def whole(picture: Picture, frame: int = 0) -> "Piece":
        return Piece(picture, picture.size, frame)

    def halved(self) -> "Piece":
        """For the next level of a pyramid. Its corner must be even."""
        height, width = self.frame_size
        corner = self.corner[0] // 2, self.corner[1] // 2
        return Piece(_halved(self.picture), (-(-height // 2), -(-width // 2)), self.frame, corner)


class Blocks:
    """Cuts and joins pieces into the blocks of a grid, and holds only those that are incomplete."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self._begun: dict[tuple[int, int, int], tuple[Picture, int]] = {}

    def add(self, piece: Piece) -> Iterator[Piece]:
        """Yields the blocks that it completes."""
        picture = piece.picture
        axes = zip(piece.corner, picture.size, self.size, piece.frame_size, strict=True)
        for down, across in product(*(_overlaps(*axis) for axis in axes)):
            (top, height, rows, to_rows), (left, width, columns, to_columns) = down, across
            part = picture.window((rows, columns))
            if part.size != (height, width):
                key = piece.frame, top, left
                begun = self._begun.pop(key, None)
                block, filled = begun or (_empty(part, height, width), 0)
                _paste(part, block, slices((to_rows, to_columns)))
                if (filled := filled + len(rows) * len(columns)) < height * width:
                    self._begun[key] = block, filled
                    continue
                part = replace(block, valid=None) if np.all(block.valid) else block
            yield replace(piece, picture=part, corner=(top, left))


def whole_frames(pieces: Iterable[Piece]) -> Iterator[Picture]:
    blocks = None
    for piece in pieces:
        blocks = blocks or Blocks(piece.frame_size)
        yield from (frame.picture for frame in blocks.add(piece))


def _overlaps(
    start: int, length: int, step: int, end: int
) -> Iterator[tuple[int, int, range, range]]:
    """Along one axis: each block's start and length, and the shared part in the piece and in it."""
    for begin in range(start // step * step, start + length, step):
        low, high = max(begin, start), min(begin + step, start + length)
        shared = range(low - start, high - start), range(low - begin, high - begin)
        yield begin, min(step, end - begin), *shared


def _empty(like: Picture, height: int, width: int) -> Picture:
    block = like.mapped(lambda x: np.empty((height, width, *x.shape[2:]), x.dtype))
    return replace(block, valid=np.ones((height, width), bool))


def _paste(part: Picture, block: Picture, place: tuple[slice, slice]) -> None:
    for name in ("pixels", "alpha", "valid"):
        if getattr(part, name) is not None:
            getattr(block, name)[place] = getattr(part, name)


def _halved(picture: Picture) -> Picture:
    """Means of four pixels, of which gaps count for nothing."""
    if picture.labels:
        return picture.mapped(lambda x: x[::2, ::2].copy())

    def sums(values: np.ndarray) -> np.ndarray:
        odd = [(0, length % 2) for length in picture.size] + [(0, 0)] * (values.ndim - 2)
        values = np.pad(values, odd, "edge").astype(np.promote_types(values.dtype, np.float32))
        rows = values[::2] + values[1::2]
        return rows[:, ::2] + rows[:, 1::2]

    pixels, alpha, valid = picture.pixels, picture.alpha, picture.valid
    counts: np.ndarray = np.array(4, np.float32) if valid is None else sums(valid)[..., None]
    totals = sums(pixels if valid is None else pixels * valid[..., None])
    return replace(
        picture,
        pixels=quantise(totals / np.maximum(counts, 1), pixels.dtype),
        alpha=None if alpha is None else quantise(sums(alpha) / 4, alpha.dtype),
        valid=None if valid is None else counts[..., 0] > 0,
    )
