"""Scaling a model's predicted error, so that its intervals hold 90% of the pixels of new images."""

import numpy as np

from ponoms.networks.predictions import COVERAGE
from ponoms.weights.model_file import Interval

EXPONENTS = (1, 0.9, 0.8, 0.7, 0.6, 0.5)  # below these, the widths would say little of the place
CLEARLY_NARROWER = 0.9
CONFIDENCE = 0.95
# On the images at hand: however few they are, and however unlike.
MOST_FOR_FEW, HIGHEST_COVERAGE = 0.95, 0.99
MOST_PIXELS = 2**14  # of an image


def fitted_interval(images: list[np.ndarray]) -> Interval:
    """Fit an interval to each image's errors and predicted scales, which are 2 × pixels.

    It follows the scale as closely as it can while it is clearly narrower than a constant one.
    """
    random = np.random.default_rng(0)
    images = [x[:, random.permutation(x.shape[1])[:MOST_PIXELS]] for x in images if x.size]
    constant, widths = _factor([errors for errors, _ in images]), {}
    for exponent in EXPONENTS:
        factor = _factor([errors / scales**exponent for errors, scales in images])
        interval = Interval(factor=factor, exponent=exponent)
        widths[interval] = factor * np.mean([(scales**exponent).mean() for _, scales in images])
        if widths[interval] < CLEARLY_NARROWER * constant:
            return interval
    return min(widths, key=widths.__getitem__)


def _factor(ratios: list[np.ndarray]) -> float:
    """Find the least factor at which the lower confidence bound of the images' coverage is 90%.

    An image's pixels err together, so it is the images that count as samples. Their coverage is
    skewed, so there is also the margin of conformal risk control (Angelopoulos and others, 2022):
    it holds even if one more image were missed altogether.
    """
    from scipy import stats  # slow to import

    count, ordered = len(ratios), [*map(np.sort, ratios)]
    weights = np.concatenate([np.full(len(x), 1 / len(x)) for x in ratios])
    least = min(COVERAGE * (count + 1) / count, MOST_FOR_FEW)
    levels = np.linspace(least, HIGHEST_COVERAGE, 91)
    factors = np.quantile(np.concatenate(ratios), levels, weights=weights, method="inverted_cdf")
    held = np.array([np.searchsorted(x, factors, "right") / len(x) for x in ordered])
    margin = (
        stats.t.ppf(CONFIDENCE, count - 1) * held.std(0, ddof=1) / count**0.5 if count > 1 else 0
    )
    return float(next(iter(factors[held.mean(0) - margin >= COVERAGE]), factors[-1]))
