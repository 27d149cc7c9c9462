"""One model's scores on a test set, kept by image so that intervals can be drawn from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from ponoms.evaluation.audit import Auditor
from ponoms.evaluation.coverage import Coverage
from ponoms.evaluation.distances import KernelDistance, frechet_distance
from ponoms.settings.metrics import METRICS

SET_KINDS = ("frechet", "kernel")
FEWEST_FOR_SETS = 2


@dataclass(frozen=True)
class Scores:
    names: list[str]
    rows: list[int]  # which of the test set's inputs were scored
    per_image: dict[str, np.ndarray]  # NaN where a score has no meaning
    features: dict[str, tuple[Tensor, Tensor]]  # of the outputs and of the real images
    paired: bool = False
    stacks: list[int] | None = None  # for each row: a number that the planes of one stack share
    coverage: Coverage | None = None
    auditor: Auditor | None = None

    @cached_property
    def kernels(self) -> dict[str, KernelDistance]:
        return {
            name: KernelDistance(*self.features[str(METRICS[name].network)], self.paired)
            for name in self.names
            if METRICS[name].kind == "kernel"
        }

    @cached_property
    def values(self) -> dict[str, float]:
        return {name: self.value(name) for name in self.names}

    def value(self, name: str) -> float:
        metric = METRICS[name]
        if metric.kind == "kernel":
            return self.kernels[name].value()
        if metric.kind == "frechet":
            return frechet_distance(*self.features[str(metric.network)])
        known = self.by_stack(self.per_image[name])
        return float(known.mean()) if known.size else 0.0

    def by_stack(self, values: np.ndarray) -> np.ndarray:
        """The mean of each image or stack that has any. Its planes are no separate evidence."""
        known = ~np.isnan(values)
        stacks = np.array(self.stacks or range(len(values)))[known]
        counts = np.bincount(stacks)
        return np.bincount(stacks, values[known])[counts > 0] / counts[counts > 0]
