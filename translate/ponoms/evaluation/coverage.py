"""How well a model's intervals hold the targets, beside intervals of one width."""

from collections.abc import Iterator

import numpy as np

from ponoms.data.domain import Domain

MOST_SAMPLED = 2**22  # values, of all images together
BRIGHTEST = 0.1


class Coverage:
    def __init__(self, target: Domain, images: int) -> None:
        self.units = (np.subtract(target.high, target.low) / 2)[:, None]
        self.count, self.random = MOST_SAMPLED // images + 1, np.random.default_rng(0)
        self.samples: list[np.ndarray] = []

    def add(self, output: np.ndarray, widths: np.ndarray, target: np.ndarray) -> None:
        """Each is channels × pixels, on the scale of [-1, 1]."""
        values = np.stack([np.abs(output - target) * self.units, widths * self.units, target])
        values = values.reshape(3, -1).astype(np.float32)
        if values.shape[1] > self.count:
            values = values[:, self.random.integers(values.shape[1], size=self.count)]
        self.samples.append(values)

    def values(self) -> dict[str, float]:
        """Half-widths are in the targets' units. The constant one holds as many of all pixels."""
        errors, widths, targets = np.hstack(self.samples)
        constant = np.quantile(errors, (errors <= widths).mean())
        bright = targets >= np.quantile(targets, 1 - BRIGHTEST)
        found = {}
        for suffix, among in (("", slice(None)), ("_brightest", bright)):
            found[f"coverage{suffix}"] = (errors <= widths)[among].mean()
            found[f"half_width{suffix}"] = widths[among].mean()
            found[f"coverage{suffix}_constant"] = (errors <= constant)[among].mean()
            found[f"half_width{suffix}_constant"] = constant
        return {name: float(value) for name, value in found.items()}

    def notes(self) -> Iterator[str]:
        found = self.values()
        yield (
            f"The 90% intervals hold {found['coverage']:.1%} of the pixels, with a mean half-width "
            f"of {found['half_width']:.3g}; a constant one that holds as many is "
            f"{found['half_width_constant']:.3g}."
        )
        yield (
            f"Of the targets' brightest tenth they hold {found['coverage_brightest']:.1%}, with "
            f"{found['half_width_brightest']:.3g}; that constant one holds "
            f"{found['coverage_brightest_constant']:.1%}."
        )
