"""Turning one image's input, outputs and target into panels that can be compared by eye."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from scipy import ndimage

from ponoms.data.domain import Domain
from ponoms.data.value_range import displayable
from ponoms.media.raster import Window, resize_shorter_side, slices

LARGEST_SIDE = 512
SHOWN_PERCENTILES = (0.1, 99.98)
INSET_SHARE, SMALLEST_INSET, LARGEST_INSET = 1 / 7, 8, 56  # of the shorter side, and in pixels
MOST_UNLIKE = 4  # the ratio of two contrast windows, beyond which one would hide the other's image


@dataclass(frozen=True)
class Panel:
    title: str
    pixels: np.ndarray  # 8-bit RGB
    inset: np.ndarray  # likewise, at the image's own pixels
    note: str = ""  # its score


class Scale(NamedTuple):
    """The values at both ends of a colour bar."""

    low: float
    high: float
    colours: str = "gray"  # matplotlib's name for them
    label: str = ""

    @staticmethod
    def showing(values: np.ndarray, mask: np.ndarray, domain: Domain) -> "Scale | None":
        """Choose a contrast window. A colour photo and a label map need none."""
        is_photo = domain.channels == 3 and domain.colour and not domain.has_units
        if is_photo or domain.labels:
            return None
        low, high = np.percentile(values[:3, mask], SHOWN_PERCENTILES).tolist()
        return Scale(low, high if high > low else low + 1, label=domain.unit or "value")

    def suits(self, other: "Scale") -> bool:
        """Tell if an image with that window of its own can be seen in this one."""
        shared = min(self.high, other.high) - max(self.low, other.low)
        return MOST_UNLIKE * shared > max(self.high - self.low, other.high - other.low)

    def painted(self, values: np.ndarray) -> np.ndarray:
        shares = (values - self.low) / (self.high - self.low)
        if self.colours == "gray":
            return displayable(2 * shares - 1)
        return colormaps[self.colours](shares.mean(0).clip(0, 1), bytes=True)[..., :3]


def panel(title: str, pixels: np.ndarray, mask: np.ndarray, inset: Window, note: str = "") -> Panel:
    pixels = pixels * mask[..., None]
    small = resize_shorter_side(pixels, min(*pixels.shape[:2], LARGEST_SIDE))
    return Panel(title, small, pixels[slices(inset)], note)


def busiest_window(guide: np.ndarray) -> Window:
    """Find the square with the most fine detail, which is where results differ."""
    shorter = min(guide.shape[1:])
    side = min(int(np.clip(shorter * INSET_SHARE, SMALLEST_INSET, LARGEST_INSET)), shorter)
    grey = guide.mean(0)
    detail = np.abs(ndimage.gaussian_filter(grey, 0.7) - ndimage.gaussian_filter(grey, 2))
    means = ndimage.uniform_filter(detail, side)
    rows, columns = (slice(side // 2, length - (side - 1) // 2) for length in grey.shape)
    inner = means[rows, columns].copy()
    inner[inner.shape[0] // 2 :, inner.shape[1] // 2 :] *= 0.5  # the inset will hide that corner
    top, left = map(int, np.unravel_index(inner.argmax(), inner.shape))
    return range(top, top + side), range(left, left + side)
