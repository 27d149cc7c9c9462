"""Opponent colours: a brightness and two colour differences, in which a photo denoises best."""

import numpy as np

from ponoms.media.image import Header
from ponoms.media.raster import Raster

SUMS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]])
LENGTHS = np.linalg.norm(SUMS, axis=1)
TO_OPPONENT = SUMS / LENGTHS[:, None]  # a rotation, so noise keeps its strength
BLOCK = 4  # pixels a side, whose mean has little noise
SHARED = 0.3  # a correlation


def shares_edges(header: Header, sample: Raster) -> bool:
    """Tell a colour photo from three stains saved as RGB, which must not leak into each other."""
    rows, columns = (length // BLOCK for length in sample.size)
    if not (header.is_rgb and sample.channels == 3 and rows and columns > 2):
        return False
    pixels = np.nan_to_num(sample.pixels[: rows * BLOCK, : columns * BLOCK].astype(np.float32))
    means = pixels.reshape(rows, BLOCK, columns, BLOCK, 3).mean((1, 3))
    edges = np.diff(means, axis=1).reshape(-1, 3).T.astype(float)
    return bool(edges.std(1).all() and np.corrcoef(edges).min() > SHARED)
