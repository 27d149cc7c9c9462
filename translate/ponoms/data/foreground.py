"""Telling a patient from the empty space around them."""

import numpy as np

from ponoms.data.domain import Domain

AIR_IN_CT = -1000
FAINTEST = 0.05  # as a share of the range, above what is empty
MOST_RINGING = 0.2  # likewise: resampling leaves values below the 0 of an MR scan


def shows_something(values: np.ndarray, domain: Domain) -> np.ndarray:
    """Height × width, of its channels × height × width in [-1, 1]. Empty is 0 in MR, and the
    bottom of the range in CT."""
    low, span = min(domain.low), max(domain.high) - min(domain.low)
    below_zero = -low / span if max(AIR_IN_CT / 2, -MOST_RINGING * span) < low < 0 else 0
    return domain.without_neighbours(values).max(0) > 2 * (below_zero + FAINTEST) - 1


def foreground(*sides: tuple[np.ndarray, Domain]) -> np.ndarray:
    """Where any of these shows something, and all that this encloses. Labels are no evidence."""
    from scipy import ndimage  # slow to import

    shown = [shows_something(*side) for side in sides if side is sides[0] or not side[1].labels]
    return ndimage.binary_fill_holes(np.any(shown, 0))
