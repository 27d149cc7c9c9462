"""Filling no-data from the pixels around it, so that it does not spoil its neighbours' results."""

import numpy as np

SIDES = (3, 9, 33)  # of the squares that are tried in turn
REACH = SIDES[-1] // 2


def filled(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Fill channels × height × width with the mean of the nearest data, or far from any with 0."""
    from scipy import ndimage  # slow to import

    known = mask.astype(np.float32)
    result, missing = values * known, known == 0
    data = result.copy()
    for side in SIDES:
        if not missing.any():
            break
        share = ndimage.uniform_filter(known, side, mode="constant")
        found = missing & (share > 0.5 / side**2)
        sums = ndimage.uniform_filter(data, side, mode="constant", axes=(1, 2))
        result[:, found], missing = sums[:, found] / share[found], missing & ~found
    return result
