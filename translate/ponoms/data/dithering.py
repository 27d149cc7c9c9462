"""Rounding small values so that their mean is kept."""

import numpy as np

SMALL = 16  # levels; the grain that is left on larger values does the same by itself
# Steps of the R2 sequence (Roberts, 2018), whose thresholds are spread evenly in every patch.
DOWN, ACROSS = 0.7548776662466927, 0.5698402909980532


def dithered(pixels: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
    """Add under half a level before rounding, or a background of 0.3 would become 0.

    It depends on the place alone, so tiles agree with the whole. A whole number stays as it is.
    """
    is_small = np.abs(pixels) < SMALL
    if not is_small.any():
        return pixels
    rows, columns = (
        (np.arange(start, start + length) * step % 1).astype(np.float32)
        for start, length, step in zip(corner, pixels.shape, (DOWN, ACROSS), strict=False)
    )
    offsets = rows[:, None] + columns
    offsets -= np.floor(offsets) + 0.5
    return pixels + np.float32(0.998) * offsets[..., None] * is_small
