"""95% intervals for the difference between two arms."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from ponoms.evaluation.scores import Scores

JACKKNIFE_GROUPS = 20
FEWEST_IMAGES = 3


@dataclass(frozen=True)
class Difference:
    value: float
    margin: float  # infinite where there are too few images to tell

    @property
    def is_clear(self) -> bool:
        return abs(self.value) > self.margin


def difference(
    name: str, base: list[Scores], other: list[Scores], paired_seeds: bool
) -> Difference:
    """`other` minus `base`, each the mean over its seeds.

    The variances from the choice of images and from the seeds are added, which errs on the wide
    side; the degrees of freedom follow Welch and Satterthwaite.
    """
    base_values, other_values = (np.array([s.value(name) for s in arm]) for arm in (base, other))
    value = float(other_values.mean() - base_values.mean())
    if len(base[0].rows) < FEWEST_IMAGES:
        return Difference(value, math.inf)
    parts = [_from_images(name, base, other)]
    if min(len(base), len(other)) > 1:
        samples = [other_values - base_values] if paired_seeds else [base_values, other_values]
        parts += [_of_mean(sample) for sample in samples]
    variance = sum(part for part, _ in parts)
    if variance in (0, math.inf):
        return Difference(value, variance)
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    return Difference(value, float(stats.t.ppf(0.975, freedom)) * math.sqrt(variance))


def image_differences(name: str, base: list[Scores], other: list[Scores]) -> np.ndarray:
    before, after = (np.mean([s.per_image[name] for s in arm], 0) for arm in (base, other))
    return after - before


def _from_images(name: str, base: list[Scores], other: list[Scores]) -> tuple[float, int]:
    if name in base[0].per_image:
        return _of_mean(image_differences(name, base, other))
    # A jackknife, because a bootstrap's repeated images would bias distances between sets.
    fewest = min(len(side) for pair in base[0].features.values() for side in pair)
    groups = min(JACKKNIFE_GROUPS, len(base[0].rows))
    if fewest < FEWEST_IMAGES:
        return math.inf, 1
    estimates = [
        np.mean([s.value(name, (group, groups)) for s in other])
        - np.mean([s.value(name, (group, groups)) for s in base])
        for group in range(groups)
    ]
    return float((groups - 1) * np.var(estimates)), groups - 1


def _of_mean(sample: np.ndarray) -> tuple[float, int]:
    return float(sample.var(ddof=1) / len(sample)), len(sample) - 1
