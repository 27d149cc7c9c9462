"""Telling a patient from the space around them, and tissue from empty glass."""

import numpy as np
import torch
from torch.nn import functional

from ponoms.data.domain import Domain
from ponoms.media.raster import Raster

AIR_IN_CT = -1000
FAINTEST = 0.05  # as a share of the range, above what is empty
MOST_RINGING = 0.2  # likewise: resampling leaves values below the 0 of an MR scan
MOST_BLANK_SPREAD = 0.08  # of the range
GRAIN = 4  # pixels a side that are averaged first, since even glass has noise


def shows_something(values: np.ndarray, domain: Domain) -> np.ndarray:
    """Mark the pixels above empty space: that is 0 in MR, and the bottom of the range in CT."""
    low, span = min(domain.low), max(domain.high) - min(domain.low)
    below_zero = -low / span if max(AIR_IN_CT / 2, -MOST_RINGING * span) < low < 0 else 0
    return domain.without_neighbours(values).max(0) > 2 * (below_zero + FAINTEST) - 1


def foreground(*sides: tuple[np.ndarray, Domain]) -> np.ndarray:
    """Mark where any side shows something, and all that this encloses. Labels are no evidence."""
    from scipy import ndimage  # slow to import

    shown = [shows_something(*side) for side in sides if side is sides[0] or not side[1].labels]
    return ndimage.binary_fill_holes(np.any(shown, 0))


def blank_colour(raster: Raster, domain: Domain) -> np.ndarray | None:
    """Give the one colour of empty glass, encoded; None if anything stands out, be it one cell."""
    values = torch.from_numpy(domain.encode(raster.pixels, raster.mask))
    grains = functional.avg_pool2d(values, GRAIN, ceil_mode=True).flatten(1).numpy()
    return grains.mean(1) if np.ptp(grains, 1).max() <= 2 * MOST_BLANK_SPREAD else None
