"""Measuring by how many pixels partners are out of line."""

import numpy as np

from ponoms.data.cache import ImageCache
from ponoms.data.splits import Readings, Split
from ponoms.layers.alignment import correlations, edges
from ponoms.media.raster import Raster, centre_crop

MOST_PAIRS, SIDE, FURTHEST = 32, 320, 32
REDUCTIONS = (1, 2, 4)  # loose partners share only their coarse edges
CLEAR_PEAK = 5.0  # standard deviations by which the best shift stands out from all
LEAST_GAIN = 1.15  # of the best shift's correlation over that of none


def measure_shifts(pairs: Split, cache: ImageCache, readings: Readings) -> list[int | None]:
    """Find some pairs' shifts by their edges, along the worse axis; None if there is no telling."""
    pairs = pairs.thinned(MOST_PAIRS).in_windows(readings).thinned(MOST_PAIRS)
    shifts = []
    for a, b in zip(pairs.a, pairs.b, strict=True):
        first, second = cache.rasters((a, b), readings)
        found = (_shift(first, second, reduction) for reduction in REDUCTIONS)
        shifts.append(next((shift for shift in found if shift is not None), None))
    return shifts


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
