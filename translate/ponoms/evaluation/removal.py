"""What can be checked of a denoiser without references: what it took out of its inputs."""

from typing import NamedTuple

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.structure import share_following
from ponoms.media.raster import centre_crop

SIDE = 512  # of the middle of an image, in which structure is looked for
MOST_STRUCTURE, MOST_OFF = 0.15, 0.01
TITLES = {
    "mean_ratio": "mean of the outputs over that of the inputs",
    "removed": "removed, as root mean square in the files' units",
    "structure_removed": "share of that which is structure",
}


class Removal(NamedTuple):
    mean_ratio: float
    removed: float
    structure_removed: float

    @staticmethod
    def of(input: np.ndarray, output: np.ndarray, mask: np.ndarray, domain: Domain) -> "Removal":
        """Compare encoded channels × height × width."""
        # Above zero, or above the bottom of a range that goes below it, as CT's does.
        bottom = min(*domain.low, 0)
        before, after = (domain.in_units(x).astype(float) - bottom for x in (input, output))
        removed = (before - after) * mask
        bands = [[centre_crop(x, SIDE) for x in band] for band in zip(removed, output, strict=True)]
        variances = np.array([band.var() for band, _ in bands]) + 1e-30
        return Removal(
            float((after[:, mask].mean() + 1e-30) / (before[:, mask].mean() + 1e-30)),
            float(np.sqrt(np.square(removed[:, mask]).mean())),
            float(np.average([share_following(*band) for band in bands], weights=variances)),
        )

    @staticmethod
    def mean_of(removals: list["Removal"]) -> "Removal":
        return Removal(*np.mean(removals, 0).tolist())

    def __str__(self) -> str:
        return (
            f"the outputs' mean is {self.mean_ratio:.3f} times the inputs'; what was removed has a "
            f"root mean square of {self.removed:.3g}, and {self.structure_removed:.0%} of it is "
            "structure."
        )

    def doubts(self) -> list[str]:
        doubts = []
        if abs(self.mean_ratio - 1) > MOST_OFF:
            doubts.append(f"The outputs' mean is {self.mean_ratio:.3f} times the inputs'.")
        if self.structure_removed > MOST_STRUCTURE:
            share = f"{self.structure_removed:.0%}"
            doubts.append(f"{share} of what was removed is structure, so detail may be lost.")
        return doubts


def removed_for_display(input: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Scale it to [-1, 1], where three standard deviations are black and white."""
    removed = input - output
    return removed / (3 * removed.std() + 1e-12)
