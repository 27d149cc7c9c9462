"""Measuring images, and deriving a side's bands and range from the measurements."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.picture import full_scale

Range = tuple[float, float] | None


@dataclass(frozen=True)
class ImageFacts:
    """About an image as it is in its file."""

    height: int
    width: int
    depth: str
    low: list[float]  # per band
    high: list[float]


def measure(pixels: np.ndarray) -> ImageFacts:
    low, high = [], []
    for band in np.moveaxis(pixels, 2, 0):
        finite = band[np.isfinite(band)] if pixels.dtype.kind == "f" else band
        low.append(float(finite.min()) if finite.size else np.inf)
        high.append(float(finite.max()) if finite.size else -np.inf)
    return ImageFacts(pixels.shape[0], pixels.shape[1], pixels.dtype.name, low, high)


def usual_bands(facts: list[ImageFacts]) -> int:
    counts = Counter(len(image.low) for image in facts)
    if counts[3]:  # a side that mixes grey and colour is RGB
        counts[3] += counts.pop(1, 0)
    return max(counts, key=counts.__getitem__, default=3)


def domain_of(facts: list[ImageFacts], bands: int, given: Range = None) -> Domain:
    depth = max(sorted({f.depth for f in facts}), key=lambda name: np.dtype(name).itemsize)
    if given is not None:
        return Domain(channels=bands, depth=depth, low=given[:1], high=given[1:])
    deepest = [f for f in facts if f.depth == depth]
    low = np.min([f.low if len(f.low) == bands else [min(f.low)] * bands for f in deepest], 0)
    high = np.max([f.high if len(f.high) == bands else [max(f.high)] * bands for f in deepest], 0)
    black, white = full_scale(depth)
    least, most = low.min(), high.max()
    fills_the_scale = black <= least and most <= white and most - least > (white - black) / 3
    if fills_the_scale or not least < most:
        low, high = np.array([black]), np.array([white])
    elif bands in (1, 3) or not (low < high).all():  # one range keeps the colour balance
        low, high = np.array([least]), np.array([most])
    return Domain(channels=bands, depth=depth, low=tuple(low), high=tuple(high))
