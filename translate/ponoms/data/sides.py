"""Deriving a side's bands, range and labels from the measurements of its images."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain, Reading
from ponoms.data.facts import MOST_LABELS, ImageFacts, fences
from ponoms.media.picture import full_scale

log = logging.getLogger(__name__)

MOST_GUESSED_LABELS = 32
USUAL_MARKERS = (-9999, -32768, -32767, -99999)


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


def usual_bands(facts: list[ImageFacts]) -> Domain:
    """A domain that says no more than that. A side that mixes grey and colour is RGB."""
    counts = Counter(1 if image.grey else image.bands for image in facts)
    triples = [image.colour for image in facts if image.bands == 3 and not image.grey]
    colour = 2 * sum(triples) >= len(triples)
    if counts[3] and colour:
        counts[3] += counts.pop(1, 0)
    channels = max(counts, key=counts.__getitem__, default=3)
    return Domain(channels=channels, colour=colour or channels != 3)


def domain_of(facts: list[ImageFacts], side: SideOptions | None = None) -> Domain:
    side, bands = side or SideOptions(labels=False), usual_bands(facts)
    # The widest type that many files have, so that a stray int64 file decides nothing.
    counts = Counter(image.depth for image in facts)
    common = [depth for depth in sorted(counts) if 4 * counts[depth] >= max(counts.values())]
    depth = max(common, key=lambda name: np.dtype(name).itemsize)
    alike = [image for image in facts if image.depth == depth]
    labels = _labels(alike, bands.channels, side)
    if side.range is not None:
        low, high = np.array(side.range[:1]), np.array(side.range[1:])
    else:
        extremes = (
            (np.min(labels, 0), np.max(labels, 0)) if labels else _extremes(alike, bands, side)
        )
        low, high = _range(extremes[0], extremes[1], depth, bands)
    return Domain(
        channels=bands.channels,
        colour=bands.colour,
        depth=depth,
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
    low: np.ndarray, high: np.ndarray, depth: str, bands: Domain
) -> tuple[np.ndarray, np.ndarray]:
    black, white = full_scale(depth)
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
            log.warning(
                "Side %s has scattered pixels of up to %g, far beyond the rest (%g to %g). They "
                "count as signal; if they are noise, clip them with --range-%s LOW HIGH.",
                *(side.name, max(peaks), low[band], high[band], side.name.lower()),
            )
        kept = [low[band], high[band], *(value for found in spikes for value, _ in found)]
        low[band], high[band] = min(kept), max(kept)
    if left_out:
        log.warning(
            "Side %s: %d isolated pixels (%g to %g) were left out of the range, and are clipped. "
            "--range-%s LOW HIGH overrides that.",
            *(side.name, len(left_out), min(left_out), max(left_out), side.name.lower()),
        )
    if low.min() in USUAL_MARKERS:
        log.warning(
            "Side %s reaches %g, which often marks no-data, but its files do not declare that. "
            "Declare it (gdal_edit -a_nodata), or give --range-%s LOW HIGH.",
            *(side.name, low.min(), side.name.lower()),
        )
    return low, high


def _is_signal(far: list[list[tuple[float, int]]]) -> bool:
    """Spots in several files, or single pixels in many. A sensor's defects stay in their places."""
    patterns = {frozenset(place for _, place in found) for found in far if found}
    return sum(len(places) >= 4 for places in patterns) >= 2 or len(patterns) >= max(
        3, len(far) / 3
    )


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
            f"--labels: side {side.name} has over {MOST_LABELS} distinct values. JPEG and smooth "
            "resizing blur a label map; use its lossless files."
        )
    flat = 2 * sum(image.flat for image in facts) > len(facts)
    if not side.labels and not (few and flat and 2 <= len(found) <= MOST_GUESSED_LABELS):
        return None
    return tuple(sorted(found))
