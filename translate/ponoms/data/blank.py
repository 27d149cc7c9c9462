"""Telling a window of empty glass from one with something in it."""

import numpy as np
import torch
from torch.nn import functional

from ponoms.data.domain import Domain
from ponoms.media.picture import Picture

MOST_SPREAD = 0.08  # of the range
GRAIN = 4  # pixels a side that are averaged, since even glass has noise


def blank_colour(picture: Picture, domain: Domain) -> np.ndarray | None:
    """Its one colour, encoded; None if anything stands out, be it a single cell."""
    values = torch.from_numpy(domain.encode(picture.pixels, picture.valid))
    grains = functional.avg_pool2d(values, GRAIN, ceil_mode=True).flatten(1).numpy()
    return grains.mean(1) if np.ptp(grains, 1).max() <= 2 * MOST_SPREAD else None


def is_all_gaps(picture: Picture) -> bool:
    return picture.valid is not None and not picture.valid.any()
