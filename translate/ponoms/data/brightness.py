"""Whether the brightness of an input is its signal, or an accident of how it was taken."""

import numpy as np

from ponoms.data.domain import Percentiles
from ponoms.media.raster import Raster

PERCENTILES = (0.5, 99.8)
MOST_PIXELS = 2**18
FEWEST_PAIRS, FEWEST_TO_CORRELATE = 3, 8
LEAST_VARIATION = 0.15  # of the inputs' contrast, or of their black as a share of it
MOST_EXPLAINED = 0.2  # the share of the targets' variance in level that may pass for none


def percentiles(raster: Raster) -> Percentiles:
    """A channel that is nearly all one value goes by its extremes."""
    step = int((raster.size[0] * raster.size[1] / MOST_PIXELS) ** 0.5) + 1
    # Channels first, which NumPy reduces several times as fast.
    values = np.moveaxis(raster.pixels[::step, ::step], 2, 0).astype(np.float32, order="C")
    is_data = raster.full_mask[::step, ::step] & np.isfinite(values).all(0)
    if not is_data.any():
        return [[0.0] * raster.channels, [1.0] * raster.channels]
    values = np.stack([channel[is_data] for channel in values])
    low, high = np.percentile(values, PERCENTILES, 1)
    return np.where(high > low, [low, high], [values.min(1), values.max(1)]).tolist()


def level_is_accidental(inputs: list[Percentiles], targets: list[Percentiles]) -> bool:
    """Whether the inputs' black or contrast differs from file to file, and tells nothing of the
    targets'. With too few files to tell, it is taken for signal."""
    if len(inputs) < FEWEST_PAIRS:
        return False
    ours, theirs = _levels(inputs), _levels(targets)
    varying = ours[:, ours.std(0) > LEAST_VARIATION]
    if not varying.size:
        return False
    telling = theirs[:, theirs.std(0) > LEAST_VARIATION / 3]
    if telling.size and len(inputs) < FEWEST_TO_CORRELATE:
        return False
    return all(np.corrcoef(x, y)[0, 1] ** 2 < MOST_EXPLAINED for x in varying.T for y in telling.T)


def _levels(files: list[Percentiles]) -> np.ndarray:
    """Files × black and contrast, both in units of the usual contrast."""
    low, high = np.array([[min(low), max(high)] for low, high in files]).T
    contrast = np.maximum(high - low, 1e-3 * (high - low).max() + 1e-30)
    return np.stack([low / np.median(contrast), np.log(contrast)], 1)
