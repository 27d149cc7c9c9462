"""Images as the page shows them. Deep data is kept as it is, so that its contrast can change."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.statistics import percentiles
from ponoms.data.value_range import displayable
from ponoms.media.raster import Raster, change_dtype

ALIKE = 0.5  # the share of their joint span that two sides must have in common to share a window


class Levels(NamedTuple):
    """A contrast window: the values that are shown as black and as white."""

    black: float
    white: float

    @staticmethod
    def spanning(*levels: "Levels") -> "Levels":
        return Levels(min(x.black for x in levels), max(x.white for x in levels))

    def is_like(self, other: "Levels") -> bool:
        shared = min(self.white, other.white) - max(self.black, other.black)
        return shared > ALIKE * float(np.ptp(Levels.spanning(self, other)))


@dataclass(frozen=True)
class Pane:
    file: Path
    domain: Domain
    levels: Levels | None  # those that suit it, if it is deep data

    @staticmethod
    def of(raster: Raster, domain: Domain, file: Path) -> "Pane":
        levels = None
        if domain.labels is None and (domain.has_units or domain.normalise == "file"):
            low, high = percentiles(raster.mapped(lambda x: x[..., :3] if x.ndim == 3 else x))
            levels = Levels(min(low), max(high))
        np.savez(file, **{name: x for name, x in vars(raster).items() if x is not None})
        return Pane(file, domain.of(raster.pixels), levels)

    def raster(self) -> Raster:
        with np.load(self.file) as arrays:
            return Raster(**arrays)

    def view(self, levels: Levels | None = None) -> np.ndarray:
        if (levels := levels or self.levels) is None:
            return view(self.raster(), self.domain)
        black, white = levels
        white = max(white, black + 1e-6 * max(abs(black), 1e-6))
        plain = {"low": (black,), "high": (white,), "normalise": "fixed", "has_tail": False}
        return view(self.raster(), self.domain.model_copy(update=plain))

    def heat_map(self, most: float) -> np.ndarray:
        """Of the mean of its bands, from 0."""
        from matplotlib import colormaps  # slow to import

        raster = self.raster()
        colours = colormaps["magma"](raster.pixels.mean(2) / (most or 1), bytes=True)
        colours[..., 3] *= raster.full_mask
        return colours


def view(raster: Raster, domain: Domain) -> np.ndarray:
    """8-bit RGB, with an alpha channel if it is transparent or has no-data."""
    colours = displayable(domain.without_neighbours(domain.encode(raster.pixels, raster.mask)))
    if raster.alpha is None and raster.mask is None:
        return colours
    alpha = 255 if raster.alpha is None else change_dtype(raster.alpha, "uint8")
    return np.dstack([colours, (alpha * raster.full_mask).astype(np.uint8)])
