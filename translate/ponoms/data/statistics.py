"""Measuring each image, and deriving a side's channels, range and labels from that."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.domain import Domain, Percentiles, Storage
from ponoms.data.reading import Reading
from ponoms.media.image import Calibration, Palette, Scan
from ponoms.media.raster import Raster, full_scale

log = logging.getLogger(__name__)

MOST_LABELS, MOST_GUESSED_LABELS = 64, 32
UNLABELLED = (255, 65535)
MOST_SPIKES = 16  # of a channel, at each end; more such pixels are signal
FEWEST_PIXELS_FOR_SPIKES = 256
BULK, LONGEST_TAIL = 98, 20  # a percentile, and how many times its span the rest may take
MOST_UNLIKE = 4  # the ratio of two number types' values, as read, beyond which one is misread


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
    bulk: list[float] = field(default_factory=list)  # per band: all but its brightest lie below
    mark: str = ""  # equal for copies
    storage: list[Any] | None = None  # its dtype and calibration
    scan: list[Any] | None = None  # its modality and echo time
    alpha: str | None = None  # what its alpha looks like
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
    """What the user, or its first files, have said about a side."""

    name: str = "A"
    range: tuple[float, float] | None = None
    labels: bool | None = None
    reading: Reading = field(default_factory=Reading)
    palette: Palette | None = None  # of its files, if they are read as codes
    slices: int | None = 1  # None: by its axes
    may_compress: bool = False  # a bright tail, since no network has to give it back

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
    top = None
    if side.range is not None:
        low, high = np.array(side.range[:1]), np.array(side.range[1:])
    else:
        extremes = (
            (np.min(labels, 0), np.max(labels, 0)) if labels else _extremes(alike, bands, side)
        )
        top = None if labels else _top_of_bulk(alike, extremes[1], side)
        low, high = _range(extremes[0], extremes[1] if top is None else top, dtype, bands)
    reading = side.reading
    if reading.slices > 1:
        low, high = low.min(keepdims=True), high.max(keepdims=True)
    domain = Domain(
        channels=bands.channels,
        colour=bands.colour,
        dtype=dtype,
        low=tuple(low),
        high=tuple(high),
        labels=labels,
        has_tail=top is not None,
        storage=_storage(facts),
        scan=_usual_scan(facts),
        palette=side.palette if labels else None,
        file_bands=facts[0].file_bands if reading.bands else None,
        metres_per_pixel=usual_pixel_size(facts),
        **{k: v for k, v in reading._asdict().items() if k not in ("labels", "codes")},
    )
    _check_dtypes(facts, domain, side)
    return domain


def _storage(facts: list[ImageFacts]) -> Storage | None:
    """Files of unlike calibrations have only their values in common, and perhaps their unit."""
    stored, count = [image.storage for image in facts if image.storage], usual_bands(facts).channels
    if len(stored) < len(facts):
        return None
    dtype, scale, offset, unit = stored[0]
    if all(other == stored[0] for other in stored):
        return Storage(dtype, Calibration(tuple(scale[:count]), tuple(offset[:count]), unit))
    if unit and all(other[-1] == unit for other in stored):
        return Storage("float32", Calibration((1.0,) * count, (0.0,) * count, unit))
    return None


def _usual_scan(facts: list[ImageFacts]) -> Scan | None:
    scans = Counter(Scan(*image.scan) if image.scan else None for image in facts)
    return scans.most_common(1)[0][0]


def bulk_under_tail(facts: list[ImageFacts]) -> np.ndarray | None:
    """For each band, the top of the bulk if a bright tail would flatten that, else infinity."""
    alike = [x for x in facts if (x.dtype, x.bands) == (facts[0].dtype, facts[0].bands)]
    low, high = np.min([x.low for x in alike], 0), np.max([x.high for x in alike], 0)
    bulk = np.quantile([x.bulk for x in alike], 0.9, 0, method="higher")
    is_flattened = (low < bulk) & (LONGEST_TAIL * (bulk - low) < high - low)
    has_tail = is_flattened.any() and facts[0].dtype != "uint8"
    return np.where(is_flattened, bulk, np.inf) if has_tail else None


def _top_of_bulk(facts: list[ImageFacts], high: np.ndarray, side: SideOptions) -> np.ndarray | None:
    """Where the range should end, if that is below its highest values."""
    if (bulk := bulk_under_tail(facts)) is None:
        return None
    ends = f"{BULK}% of its values under {bulk.min():.3g}, and the rest up to {high.max():.3g}"
    if not side.may_compress:
        side.warn(f"has {ends}. Those count as its signal", "If the bulk is, give {}.")
        return None
    log.info("Side %s has %s. Those go in by their logarithm.", side.name, ends)
    return np.minimum(bulk[: len(high)], high)


def _check_dtypes(facts: list[ImageFacts], domain: Domain, side: SideOptions) -> None:
    """Files of another number type must come out about as bright as the others."""
    peaks, counts = {}, Counter(image.dtype for image in facts)
    for dtype in counts if len(counts) > 1 else ():
        peak = np.median([max(image.high) for image in facts if image.dtype == dtype])
        pixel = np.full((1, 1, domain.channels), peak).astype(dtype)
        own = domain.of(pixel)
        peaks[dtype] = (peak - min(own.low)) / (max(own.high) - min(own.low))
    if not peaks:
        return
    types = " and ".join(f"{count} images of {dtype}" for dtype, count in counts.items())
    if max(peaks.values()) > MOST_UNLIKE * min(peaks.values()):
        raise PonomsError(
            f"Side {side.name} has {types}, whose values cannot be in the same units.",
            "Save them all in one number type and scale.",
        )
    log.warning("Side %s has %s. All are read as %s.", side.name, types, domain)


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
    return low, high


def _is_signal(far: list[list[tuple[float, int]]]) -> bool:
    """Spots in several files, or single pixels in many. A sensor's defects stay in their places."""
    patterns = {frozenset(place for _, place in found) for found in far if found}
    spots = sum(len(places) >= 4 for places in patterns)
    return spots >= 2 or len(patterns) >= max(3, len(far) / 3)


def looks_like_labels(facts: list[ImageFacts]) -> bool:
    found = _values_in(facts, usual_bands(facts).channels) or ()
    is_flat = 2 * sum(image.flat for image in facts) > len(facts)
    return is_flat and 2 <= len(found) <= MOST_GUESSED_LABELS


def _values_in(facts: list[ImageFacts], channels: int) -> set[tuple[float, ...]] | None:
    """None if any image has many."""
    if any(image.values is None for image in facts):
        return None
    pixels = (pixel for image in facts for pixel in image.values or ())
    return {tuple(pixel if len(pixel) == channels else pixel[:1] * channels) for pixel in pixels}


def _labels(
    facts: list[ImageFacts], channels: int, side: SideOptions
) -> tuple[tuple[float, ...], ...] | None:
    if side.labels is False:
        return None
    found = _values_in(facts, channels)
    if side.labels and (found is None or len(found) > MOST_LABELS):
        raise PonomsError(
            f"Side {side.name} has over {MOST_LABELS} distinct values, so it is no label map.",
            "JPEG and smooth resizing blur one; use its lossless files.",
        )
    if found is None or not (side.labels or looks_like_labels(facts)):
        return None
    labels = tuple(sorted(found))
    if (
        channels == 1
        and len(labels) > 2
        and labels[-1][0] in UNLABELLED
        and labels[-2][0] < MOST_LABELS
    ):
        cause = f"Side {side.name} has the label {labels[-1][0]:g}, which counts as a class."
        remedy = Phrase(
            "If it means unlabelled, give {ignore_label}.", ignore_label=int(labels[-1][0])
        )
        log.warning(Message(cause, remedy))
    return labels
