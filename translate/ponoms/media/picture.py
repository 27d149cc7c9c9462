"""An image in memory, and the one resizer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from ponoms.media.placement import Placement

Size = tuple[int, int]  # height and width
Window = tuple[range, range]  # rows and columns


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # height × width × bands, upright, in the file's own number type
    alpha: np.ndarray | None = None  # height × width, same number type
    format: str = "png"
    placement: Placement = field(default_factory=Placement)
    valid: np.ndarray | None = None  # height × width; None where every pixel holds data
    no_data: float | None = None  # the value that marks the gaps in its file
    colour: bool = True  # whether three bands are red, green and blue
    labels: bool = False  # of an output, so that its overviews invent no class

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def bands(self) -> int:
        return self.pixels.shape[2]

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Picture":
        """After a crop or a turn of its pixels, alpha and mask alike."""
        alpha, valid = (None if x is None else change(x) for x in (self.alpha, self.valid))
        return replace(self, pixels=change(self.pixels), alpha=alpha, valid=valid)

    def window(self, window: Window) -> "Picture":
        return self.mapped(lambda x: x[slices(window)])

    def half(self, index: int) -> "Picture":
        """The left (0) or right (1) one."""
        width = self.size[1] // 2
        return self.mapped(lambda x: x[:, -width:] if index else x[:, :width])

    def resized(self, height: int, width: int, labels: bool = False) -> "Picture":
        """For a network, so without its alpha."""
        valid = None if self.valid is None else resize_labels(self.valid, height, width)
        pixels = (resize_labels if labels else resize)(self.pixels, height, width)
        return replace(self, pixels=pixels, alpha=None, valid=valid)

    def at_scale(self, shorter_side: int | None, labels: bool = False) -> "Picture":
        scale = 1 if shorter_side is None else shorter_side / min(self.size)
        return self.resized(round(self.size[0] * scale), round(self.size[1] * scale), labels)


def slices(window: Window) -> tuple[slice, slice]:
    rows, columns = window
    return slice(rows.start, rows.stop), slice(columns.start, columns.stop)


def stacked(pictures: list[Picture]) -> Picture:
    """One below the other, without alpha."""
    masks = [np.ones(x.size, bool) if x.valid is None else x.valid for x in pictures]
    pixels, valid = np.vstack([x.pixels for x in pictures]), np.vstack(masks)
    return replace(pictures[0], pixels=pixels, alpha=None, valid=None if valid.all() else valid)


def full_scale(depth: np.dtype | str) -> tuple[float, float]:
    """Black and white in a number type."""
    if np.dtype(depth).kind == "f":
        return 0.0, 1.0
    return float(np.iinfo(depth).min), float(np.iinfo(depth).max)


def quantise(values: np.ndarray, depth: np.dtype | str) -> np.ndarray:
    if np.dtype(depth).kind == "f":
        return values.astype(depth)
    if np.dtype(depth).itemsize > 2:  # float32 cannot hold the limits of wider integers
        values = values.astype(np.float64)
    return np.rint(values).clip(*full_scale(depth)).astype(depth)


def change_depth(pixels: np.ndarray, depth: np.dtype | str) -> np.ndarray:
    """Map black to black and white to white."""
    if pixels.dtype == depth:
        return pixels
    (low, high), (new_low, new_high) = full_scale(pixels.dtype), full_scale(depth)
    unit = (pixels.astype(np.float32) - low) / (high - low)
    return quantise(unit * (new_high - new_low) + new_low, depth)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Antialiased bicubic, for any number type and band count."""
    if pixels.shape[:2] == (height, width):
        return pixels
    resized = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    for index in range(pixels.shape[2]):
        band = Image.fromarray(pixels[..., index].astype(np.float32))
        band = band.resize((width, height), Image.Resampling.BICUBIC)
        resized[..., index] = quantise(np.asarray(band), pixels.dtype)
    return resized


def resize_labels(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each pixel takes the value under its centre, so no new one arises."""
    if values.shape[:2] == (height, width):
        return values
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(values.shape, (height, width), strict=False)
    )
    return values[np.ix_(rows, columns)]


def resize_shorter_side(pixels: np.ndarray, side: int | None) -> np.ndarray:
    return Picture(pixels).at_scale(side).pixels


def centre_crop(pixels: np.ndarray, size: int) -> np.ndarray:
    top, left = (max(length - size, 0) // 2 for length in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]


def at_least(values: np.ndarray, size: int) -> np.ndarray:
    """Mirrored at the bottom and right, up to that size."""
    if min(values.shape[:2]) >= size:
        return values
    missing = [(0, max(size - length, 0)) for length in values.shape[:2]]
    return np.pad(values, missing + [(0, 0)] * (values.ndim - 2), "symmetric")


def valid_in_all(*pictures: Picture) -> np.ndarray | None:
    """For pictures of one size; None if none has a gap."""
    masks = [picture.valid for picture in pictures if picture.valid is not None]
    return np.all(masks, 0) if masks else None
