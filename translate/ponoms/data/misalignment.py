"""Measuring by how many pixels partners are out of line."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ponoms.data.dataset import Dataset
from ponoms.layers.alignment import correlations, edges
from ponoms.media.raster import Raster, centre_crop

MOST_PAIRS, SIDE, FURTHEST = 32, 320, 32
REDUCTIONS = (1, 2, 4)  # loose partners share only their coarse edges
CLEAR_PEAK = 5.0  # standard deviations by which the best shift stands out from all
LEAST_GAIN = 1.15  # of the best shift's correlation over that of none
FEWEST_MOVED = 0.25  # as a share of the pairs that can be measured


@dataclass(frozen=True)
class Misalignment:
    shifts: list[int]  # of each pair that could be measured, along the axis that is worse
    pairs: int  # that were tried

    @property
    def max_shift(self) -> int:
        """What a loss should allow for."""
        moved = sum(shift > 1 for shift in self.shifts)
        if moved < max(FEWEST_MOVED * len(self.shifts), self.pairs / 8):
            return 0
        return int(np.quantile(self.shifts, 0.9, method="higher")) + 1


def measure_misalignment(data: Dataset) -> Misalignment:
    """By their edges, which two kinds of image share, at the scale of training."""
    shifts: list[int] = []
    split = data.train.thinned(MOST_PAIRS)
    split = split.in_windows((data.a.reading, data.b.reading)).thinned(MOST_PAIRS)
    for a, b in zip(split.a, split.b, strict=True):
        pair = data.cache.pair(a, b, (data.a.reading, data.b.reading))
        found = (_shift(*pair, reduction) for reduction in REDUCTIONS)
        shifts += islice((shift for shift in found if shift is not None), 1)
    return Misalignment(shifts, len(split.a))


def _shift(first: Raster, second: Raster, reduction: int) -> int | None:
    side = min(min(*first.size, *second.size) // reduction, SIDE)
    reach = min(FURTHEST, side // 6)
    middles = [
        x.mapped(lambda values: centre_crop(values, side * reduction)) for x in (first, second)
    ]
    if reach < 4 or not all(x.full_mask.all() for x in middles):
        return None  # the outline of no-data would be the strongest edge
    ours, theirs = (edges(x.at_scale(side).pixels.transpose(2, 0, 1)[None]) for x in middles)
    scores = correlations(ours[..., reach:-reach, reach:-reach], theirs)[0].numpy()
    if not scores.max() - scores.mean() > CLEAR_PEAK * scores.std() > 0:
        return None
    if scores.max() < LEAST_GAIN * scores[reach, reach]:
        return 0
    peak = np.unravel_index(scores.argmax(), scores.shape)
    return reduction * int(np.abs(np.subtract(peak, reach)).max())
