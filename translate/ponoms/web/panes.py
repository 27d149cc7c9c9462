"""Images as the page shows them. Values are kept as they are, so that the contrast can change."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.statistics import percentiles
from ponoms.data.value_range import displayable
from ponoms.media.raster import Raster, change_dtype, full_scale

ALIKE = 0.3  # the share of their joint span that two sides must have in common to share a window
FILLED = 1 / 3  # of its number type's scale, from which a colour picture is shown as it is


class Levels(NamedTuple):
    """A contrast window: the values that are shown as black and as white."""

    black: float
    white: float

    @staticmethod
    def suiting(sample: Raster, domain: Domain) -> "Levels | None":
        """Go by its percentiles. Label maps and 8-bit colour photos have no window."""
        is_picture = sample.channels == 3 and domain.slices == 1 and domain.colour
        if domain.labels or (is_picture and sample.pixels.dtype == np.uint8):
            return None
        low, high = percentiles(Raster(shown_bands(sample, domain), mask=sample.mask))
        own, full = Levels(min(low), max(high)), Levels(*full_scale(sample.pixels.dtype))
        fills = full.black <= own.black <= own.white <= full.white and own.span > FILLED * full.span
        return full if is_picture and fills and not domain.is_measured else own

    @staticmethod
    def spanning(*levels: "Levels") -> "Levels":
        return Levels(min(x.black for x in levels), max(x.white for x in levels))

    @property
    def span(self) -> float:
        return max(self.white - self.black, 1e-6 * abs(self.black), 1e-30)

    def is_like(self, other: "Levels") -> bool:
        shared = min(self.white, other.white) - max(self.black, other.black)
        return shared > ALIKE * Levels.spanning(self, other).span


@dataclass(frozen=True)
class Pane:
    file: Path
    domain: Domain
    levels: Levels | None  # those that suit it

    @staticmethod
    def of(raster: Raster, domain: Domain, file: Path, of_file: Raster | None = None) -> "Pane":
        """`of_file` is a sample of the stack that it is a plane of."""
        np.savez(file, **{name: x for name, x in vars(raster).items() if x is not None})
        return Pane(file, domain, Levels.suiting(of_file or raster, domain))

    def raster(self) -> Raster:
        with np.load(self.file) as arrays:
            return Raster(**arrays)

    def values(self) -> np.ndarray:
        """Give height × width × the bands that are shown, with NaN at no-data."""
        raster = self.raster()
        values = shown_bands(raster, self.domain).astype(np.float32)
        return np.where(raster.full_mask[..., None], values, np.nan)

    def view(self, levels: Levels | None = None) -> np.ndarray:
        return view(self.raster(), self.domain, self.levels and (levels or self.levels))


def shown_bands(raster: Raster, domain: Domain) -> np.ndarray:
    if domain.slices > 1:
        return raster.pixels[..., [raster.channels // 2]]
    return raster.pixels[..., :3]


def view(raster: Raster, domain: Domain, levels: Levels | None) -> np.ndarray:
    """8-bit RGB, with an alpha channel if it is transparent or has no-data."""
    pixels = shown_bands(raster, domain)
    if levels is None:
        shown = Domain() if domain.is_relative else domain
        colours = displayable(shown.encode(raster.pixels, raster.mask))
    else:
        shares = np.nan_to_num((pixels - np.float64(levels.black)) / levels.span)
        colours = displayable(2 * shares.transpose(2, 0, 1) - 1)
    if raster.alpha is None and raster.mask is None:
        return colours
    alpha = 255 if raster.alpha is None else change_dtype(raster.alpha, "uint8")
    return np.dstack([colours, (alpha * raster.full_mask).astype(np.uint8)])
