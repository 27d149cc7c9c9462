"""Measuring one image."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.value_range import Percentiles
from ponoms.media.raster import Raster

MOST_LABELS = 64
MOST_SPIKES = 16  # of a channel, at each end; more such pixels are signal
FEWEST_PIXELS_FOR_SPIKES = 256
BULK = 98  # a percentile
PERCENTILES = (0.5, 99.8)  # which stand for a file's own range
MOST_PIXELS = 2**18  # from which those are taken


@dataclass(frozen=True)
class ImageFacts:
    """What was measured of an image, as it is in its file. No-data counts for nothing."""

    height: int
    width: int
    dtype: str
    low: list[float]  # per band, without the spikes
    high: list[float]
    spikes: list[tuple[int, float, int]] = field(default_factory=list)  # band, value and place
    is_rgb: bool = True
    grey: bool = False  # three equal bands
    values: list[list[float]] | None = None  # the distinct pixels, if there are few
    flat: bool = False  # whether those lie in patches, as labels do and photon counts do not
    data_share: float = 1.0
    file_bands: int | None = None  # before any were chosen
    pixel_size: list[float] | None = None  # height and width in metres, after any resizing
    percentiles: Percentiles = field(default_factory=list)  # of its whole file
    bulk: list[float] = field(default_factory=list)  # per band: all but its brightest lie below
    content_hash: str = ""  # equal for copies
    storage: list[Any] | None = None  # its dtype and calibration
    scan: list[Any] | None = None  # its modality and echo time
    alpha: str | None = None  # what its alpha looks like
    planes: int = 1  # of its file
    is_volume: bool = False  # it has a place in a patient

    @property
    def bands(self) -> int:
        return len(self.low)


def measure(raster: Raster, is_rgb: bool = True) -> ImageFacts:
    pixels, mask = raster.pixels, raster.mask
    low, high, bulk, spikes = [], [], [], []
    for index, band in enumerate(np.moveaxis(pixels, 2, 0)):
        values = band.ravel() if mask is None else band[mask]
        values = values[np.isfinite(values)] if pixels.dtype.kind == "f" else values
        places = _spikes(values)
        spikes += [(index, float(values[place]), int(place)) for place in places]
        values = np.delete(values, places)
        few = values[:: values.size // 2**16 + 1]
        bulk.append(float(np.percentile(few, BULK)) if values.size else -np.inf)
        low.append(float(values.min()) if values.size else np.inf)
        high.append(float(values.max()) if values.size else -np.inf)
    distinct = _distinct(pixels)
    return ImageFacts(
        *raster.size,
        pixels.dtype.name,
        low,
        high,
        spikes,
        bulk=bulk,
        is_rgb=is_rgb,
        grey=raster.channels == 3 and all((pixels[..., 0] == pixels[..., n]).all() for n in (1, 2)),
        values=distinct,
        flat=distinct is not None and _lies_in_patches(pixels),
        data_share=1.0 if mask is None else float(mask.mean()),
    )


def fences(low: float, high: float) -> tuple[float, float]:
    """Give the limits beyond which a value would take over half of the range for itself."""
    return low - (high - low), high + (high - low)


def _spikes(values: np.ndarray) -> np.ndarray:
    if values.size < FEWEST_PIXELS_FOR_SPIKES:
        return np.zeros(0, int)
    ends = [MOST_SPIKES, -1 - MOST_SPIKES]
    below, above = fences(*np.partition(values, ends)[ends].tolist())
    return np.flatnonzero((values < below) | (values > above))


def _distinct(pixels: np.ndarray) -> list[list[float]] | None:
    flat = pixels.reshape(-1, pixels.shape[2])
    if len(np.unique(flat[:: len(flat) // 499 + 1], axis=0)) > MOST_LABELS:  # most photos end here
        return None
    found = np.unique(flat[np.r_[True, (flat[1:] != flat[:-1]).any(1)]], axis=0)
    return found.tolist() if len(found) <= MOST_LABELS else None


def _lies_in_patches(pixels: np.ndarray) -> bool:
    """Tell if most pixels, the background aside, equal the one to their right and the one below."""
    here = pixels[:-1, :-1]
    foreground = (here != np.median(pixels[::4, ::4], (0, 1))).any(2)
    same = [(here == other).all(2)[foreground] for other in (pixels[:-1, 1:], pixels[1:, :-1])]
    return not foreground.any() or bool((same[0].mean() + same[1].mean()) / 2 > 0.6)


def usual_bands(facts: list[ImageFacts]) -> Domain:
    """Give a domain with the bands of most images. A side that mixes grey and colour is RGB."""
    counts = Counter(1 if image.grey else image.bands for image in facts)
    triples = [image.is_rgb for image in facts if image.bands == 3 and not image.grey]
    colour = 2 * sum(triples) >= len(triples)
    if counts[3] and colour:
        counts[3] += counts.pop(1, 0)
    channels = max(counts, key=counts.__getitem__, default=3)
    return Domain(channels=channels, colour=colour or channels != 3)


def percentiles(raster: Raster) -> Percentiles:
    """Find each channel's own range. One that is nearly all one value goes by its extremes."""
    step = int((raster.size[0] * raster.size[1] / MOST_PIXELS) ** 0.5) + 1
    # Channels first, which NumPy reduces several times as fast.
    values = np.moveaxis(raster.pixels[::step, ::step], 2, 0).astype(np.float32, order="C")
    is_data = raster.full_mask[::step, ::step] & np.isfinite(values).all(0)
    if not is_data.any():
        return [[0.0] * raster.channels, [1.0] * raster.channels]
    values = np.stack([channel[is_data] for channel in values])
    low, high = np.percentile(values, PERCENTILES, 1)
    return np.where(high > low, [low, high], [values.min(1), values.max(1)]).tolist()
