"""95% intervals for the difference between two arms."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ponoms.evaluation.distances import GROUPS
from ponoms.evaluation.scores import Scores
from ponoms.settings.metrics import METRICS

FEWEST_IMAGES = 3


@dataclass(frozen=True)
class Difference:
    value: float
    margin: float  # infinite where no interval can be given

    @property
    def is_clear(self) -> bool:
        return abs(self.value) > self.margin


def difference(
    name: str, base: list[Scores], other: list[Scores], paired_seeds: bool
) -> Difference:
    """`other` minus `base`, each the mean over its seeds.

    Student's margins from the choice of images and from the seeds are added in squares.
    Pooling their degrees of freedom instead is too bold with few seeds.
    """
    base_values, other_values = (np.array([s.values[name] for s in arm]) for arm in (base, other))
    value = float(other_values.mean() - base_values.mean())
    # A Fréchet distance's bias depends on the outputs' spread, so it can turn a difference round.
    if METRICS[name].kind == "frechet":
        return Difference(value, math.inf)
    margins = [_from_images(name, base, other)]
    if min(len(base), len(other)) > 1:
        samples = [other_values - base_values] if paired_seeds else [base_values, other_values]
        margins += map(_of_mean, samples)
    return Difference(value, math.hypot(*margins))


def image_differences(name: str, base: list[Scores], other: list[Scores]) -> np.ndarray:
    before, after = (np.mean([s.per_image[name] for s in arm], 0) for arm in (base, other))
    return after - before


def _from_images(name: str, base: list[Scores], other: list[Scores]) -> float:
    if name in base[0].per_image:
        changes = base[0].by_stack(image_differences(name, base, other))
        return _of_mean(changes) if len(changes) >= FEWEST_IMAGES else math.inf
    # A jackknife, because a bootstrap's repeated images would bias distances between sets.
    fewest = min(len(side) for pair in base[0].features.values() for side in pair)
    if fewest < FEWEST_IMAGES:
        return math.inf
    groups = min(GROUPS, len(base[0].rows))
    estimates = [
        np.mean([s.kernels[name].value(group) for s in other])
        - np.mean([s.kernels[name].value(group) for s in base])
        for group in range(groups)
    ]
    return jackknife_margin(np.array(estimates))


def jackknife_margin(without_each: np.ndarray) -> float:
    freedom = len(without_each) - 1
    return _student(float(freedom * without_each.var()), freedom)


def _of_mean(sample: np.ndarray) -> float:
    return _student(float(sample.var(ddof=1)) / len(sample), len(sample) - 1)


def _student(variance: float, freedom: int) -> float:
    return float(special.stdtrit(freedom, 0.975)) * math.sqrt(variance)
