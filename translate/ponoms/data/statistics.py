"""Measuring each image, and deriving a side's channels, range and labels from that."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.domain import Domain, Percentiles, Reading
from ponoms.media.raster import Raster, full_scale

log = logging.getLogger(__name__)

MOST_LABELS, MOST_GUESSED_LABELS = 64, 32
MOST_SPIKES = 16  # of a channel, at each end; more such pixels are signal
FEWEST_PIXELS_FOR_SPIKES = 256
USUAL_MARKERS = (-9999, -32768, -32767, -99999)


@dataclass(frozen=True)
class ImageFacts:
    """About an image as it is in its file. No-data counts for nothing."""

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
    metres_per_pixel: float | None = None  # after any resizing
    percentiles: Percentiles = field(default_factory=list)  # of its whole file

    @property
    def bands(self) -> int:
        return len(self.low)


def measure(raster: Raster, is_rgb: bool = True) -> ImageFacts:
    pixels, mask = raster.pixels, raster.mask
    low, high, spikes = [], [], []
    for index, band in enumerate(np.moveaxis(pixels, 2, 0)):
        values = band.ravel() if mask is None else band[mask]
        values = values[np.isfinite(values)] if pixels.dtype.kind == "f" else values
        places = _spikes(values)
        spikes += [(index, float(values[place]), int(place)) for place in places]
        values = np.delete(values, places)
        low.append(float(values.min()) if values.size else np.inf)
        high.append(float(values.max()) if values.size else -np.inf)
    distinct = _distinct(pixels)
    return ImageFacts(
        *raster.size,
        pixels.dtype.name,
        low,
        high,
        spikes,
        is_rgb=is_rgb,
        grey=raster.channels == 3 and all((pixels[..., 0] == pixels[..., n]).all() for n in (1, 2)),
        values=distinct,
        flat=distinct is not None and _lies_in_patches(pixels),
        data_share=1.0 if mask is None else float(mask.mean()),
    )


def fences(low: float, high: float) -> tuple[float, float]:
    """Beyond these, a value would take more than half of the range for itself."""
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
    """Whether most pixels, the background aside, equal the one to their right and the one below."""
    here = pixels[:-1, :-1]
    foreground = (here != np.median(pixels[::4, ::4], (0, 1))).any(2)
    same = [(here == other).all(2)[foreground] for other in (pixels[:-1, 1:], pixels[1:, :-1])]
    return not foreground.any() or bool((same[0].mean() + same[1].mean()) / 2 > 0.6)


@dataclass(frozen=True)
class SideOptions:
    """What the user has said about a side."""

    name: str = "A"
    range: tuple[float, float] | None = None
    labels: bool | None = None
    bands: tuple[int, ...] | None = None
    stack: bool = False
    level: int = 0

    @property
    def reading(self) -> Reading:
        return Reading(self.bands, self.stack, level=self.level)

    def warn(self, problem: str, remedy: str) -> None:
        """The remedy has a place for this side's range."""
        range = setting(f"range_{self.name.lower()}")
        log.warning(Message(f"Side {self.name} {problem}.", Phrase(remedy, range)))


def usual_bands(facts: list[ImageFacts]) -> Domain:
    """A domain that says no more than that. A side that mixes grey and colour is RGB."""
    counts = Counter(1 if image.grey else image.bands for image in facts)
    triples = [image.is_rgb for image in facts if image.bands == 3 and not image.grey]
    colour = 2 * sum(triples) >= len(triples)
    if counts[3] and colour:
        counts[3] += counts.pop(1, 0)
    channels = max(counts, key=counts.__getitem__, default=3)
    return Domain(channels=channels, colour=colour or channels != 3)


def domain_of(facts: list[ImageFacts], side: SideOptions | None = None) -> Domain:
    side, bands = side or SideOptions(labels=False), usual_bands(facts)
    # The widest type that many files have, so that a stray int64 file decides nothing.
    counts = Counter(image.dtype for image in facts)
    common = [dtype for dtype in sorted(counts) if 4 * counts[dtype] >= max(counts.values())]
    dtype = max(common, key=lambda name: np.dtype(name).itemsize)
    alike = [image for image in facts if image.dtype == dtype]
    labels = _labels(alike, bands.channels, side)
    if side.range is not None:
        low, high = np.array(side.range[:1]), np.array(side.range[1:])
    else:
        extremes = (
            (np.min(labels, 0), np.max(labels, 0)) if labels else _extremes(alike, bands, side)
        )
        low, high = _range(extremes[0], extremes[1], dtype, bands)
    return Domain(
        channels=bands.channels,
        colour=bands.colour,
        dtype=dtype,
        low=tuple(low),
        high=tuple(high),
        labels=labels,
        stack=side.stack,
        bands=side.bands,
        file_bands=facts[0].file_bands if side.bands else None,
        level=side.level,
        metres_per_pixel=usual_pixel_size(facts),
    )


def usual_pixel_size(facts: list[ImageFacts]) -> float | None:
    sizes = [image.metres_per_pixel for image in facts if image.metres_per_pixel]
    return float(np.median(sizes)) if 2 * len(sizes) > len(facts) else None


def _range(
    low: np.ndarray, high: np.ndarray, dtype: str, bands: Domain
) -> tuple[np.ndarray, np.ndarray]:
    black, white = full_scale(dtype)
    least, most = low.min(), high.max()
    fills_the_scale = black <= least and most <= white and most - least > (white - black) / 3
    if fills_the_scale or not least < most:
        return np.array([black]), np.array([white])
    if (bands.channels == 3 and bands.colour) or not (low < high).all():  # keeps the colour balance
        return np.array([least]), np.array([most])
    return low, high


def _extremes(
    facts: list[ImageFacts], bands: Domain, side: SideOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Of each band. Spikes count where they are near the rest, or look like sparse signal."""

    def per_band(values: list[float]) -> list[float]:
        return values if len(values) == bands.channels else values[:1] * bands.channels

    low, high = (
        np.min([per_band(f.low) for f in facts], 0),
        np.max([per_band(f.high) for f in facts], 0),
    )
    left_out = []
    for band in range(bands.channels):
        below, above = fences(low[band], high[band])
        spikes = [[(v, place) for b, v, place in f.spikes if b == band] for f in facts]
        far = [[(v, place) for v, place in found if not below <= v <= above] for found in spikes]
        if below < above and not _is_signal(far):
            left_out += [value for found in far for value, _ in found]
            spikes = [[(v, place) for v, place in found if below <= v <= above] for found in spikes]
        elif below < above and (peaks := [abs(value) for found in far for value, _ in found]):
            side.warn(
                f"has scattered pixels of up to {max(peaks):g}, far beyond the rest "
                f"({low[band]:g} to {high[band]:g}). They count as signal",
                "If they are noise, clip them with {}.",
            )
        kept = [low[band], high[band], *(value for found in spikes for value, _ in found)]
        low[band], high[band] = min(kept), max(kept)
    if left_out:
        side.warn(
            f"has {len(left_out)} isolated pixels ({min(left_out):g} to {max(left_out):g}) that "
            "were left out of the range, and are clipped",
            "{} overrides that.",
        )
    if low.min() in USUAL_MARKERS:
        side.warn(
            f"reaches {low.min():g}, which often marks no-data, but its files do not declare that",
            "Declare it (gdal_edit -a_nodata), or give {}.",
        )
    return low, high


def _is_signal(far: list[list[tuple[float, int]]]) -> bool:
    """Spots in several files, or single pixels in many. A sensor's defects stay in their places."""
    patterns = {frozenset(place for _, place in found) for found in far if found}
    spots = sum(len(places) >= 4 for places in patterns)
    return spots >= 2 or len(patterns) >= max(3, len(far) / 3)


def _labels(
    facts: list[ImageFacts], channels: int, side: SideOptions
) -> tuple[tuple[float, ...], ...] | None:
    if side.labels is False:
        return None
    few = all(image.values is not None for image in facts)
    pixels = (pixel for image in facts for pixel in image.values or ())
    found = {tuple(pixel if len(pixel) == channels else pixel[:1] * channels) for pixel in pixels}
    if side.labels and not (few and len(found) <= MOST_LABELS):
        raise PonomsError(
            f"Side {side.name} has over {MOST_LABELS} distinct values, so it is no label map.",
            "JPEG and smooth resizing blur one; use its lossless files.",
        )
    flat = 2 * sum(image.flat for image in facts) > len(facts)
    if not side.labels and not (few and flat and 2 <= len(found) <= MOST_GUESSED_LABELS):
        return None
    return tuple(sorted(found))
