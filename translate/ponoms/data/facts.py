"""Measuring one image: all that the survey needs to know of it."""

from dataclasses import dataclass, field

import numpy as np

from ponoms.media.picture import Picture

MOST_LABELS = 64
MOST_SPIKES = 16  # of a band, at each end; more such pixels are signal
FEWEST_PIXELS_FOR_SPIKES = 256


@dataclass(frozen=True)
class ImageFacts:
    """About an image as it is in its file. Gaps count for nothing."""

    height: int
    width: int
    depth: str
    low: list[float]  # per band, without the spikes
    high: list[float]
    spikes: list[tuple[int, float, int]] = field(default_factory=list)  # band, value and place
    colour: bool = True
    grey: bool = False  # three equal bands
    values: list[list[float]] | None = None  # the distinct pixels, if there are few
    flat: bool = False  # whether those lie in patches, as labels do and photon counts do not
    valid_share: float = 1.0
    file_bands: int | None = None  # before any were chosen
    metres_per_pixel: float | None = None  # after any resizing

    @property
    def bands(self) -> int:
        return len(self.low)


def measure(picture: Picture) -> ImageFacts:
    pixels, valid = picture.pixels, picture.valid
    low, high, spikes = [], [], []
    for index, band in enumerate(np.moveaxis(pixels, 2, 0)):
        values = band.ravel() if valid is None else band[valid]
        values = values[np.isfinite(values)] if pixels.dtype.kind == "f" else values
        places = _spikes(values)
        spikes += [(index, float(values[place]), int(place)) for place in places]
        values = np.delete(values, places)
        low.append(float(values.min()) if values.size else np.inf)
        high.append(float(values.max()) if values.size else -np.inf)
    distinct = _distinct(pixels)
    return ImageFacts(
        *picture.size,
        pixels.dtype.name,
        low,
        high,
        spikes,
        colour=picture.colour,
        grey=picture.bands == 3 and all((pixels[..., 0] == pixels[..., n]).all() for n in (1, 2)),
        values=distinct,
        flat=distinct is not None and _lies_in_patches(pixels),
        valid_share=1.0 if valid is None else float(valid.mean()),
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
