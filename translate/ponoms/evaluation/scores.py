"""One model's scores on a test set, kept by image so that intervals can be drawn from them."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ponoms.evaluation.distances import frechet_distance, kernel_distance
from ponoms.settings.metrics import METRICS

SET_DISTANCES = {"frechet": frechet_distance, "kernel": kernel_distance}
FEWEST_FOR_SETS = 2


@dataclass(frozen=True)
class Scores:
    names: list[str]
    rows: list[int]  # which of the test set's inputs were scored
    per_image: dict[str, np.ndarray]
    features: dict[str, tuple[Tensor, Tensor]]  # of the outputs and of the real images

    def value(self, name: str, without: tuple[int, int] | None = None) -> float:
        """`without=(i, n)` leaves out every nth image from the ith on."""

        def kept(count: int) -> np.ndarray:
            rows = np.arange(count)
            return rows[rows % without[1] != without[0]] if without else rows

        metric = METRICS[name]
        if metric.kind not in SET_DISTANCES:
            return float(self.per_image[name][kept(len(self.rows))].mean())
        fake, real = self.features[str(metric.network)]
        return SET_DISTANCES[metric.kind](fake[kept(len(fake))], real[kept(len(real))])

    def values(self) -> dict[str, float]:
        return {name: self.value(name) for name in self.names}
