"""Pixels in memory: their windows, number types and sizes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import PIL.Image

Size = tuple[int, int]  # height and width
Window = tuple[range, range]  # rows and columns
Box = tuple[float, float, float, float]  # left, top, right and bottom


@dataclass(frozen=True)
class Raster:
    pixels: np.ndarray  # height × width × channels, upright, in the file's own dtype
    alpha: np.ndarray | None = None  # height × width, of the same dtype
    mask: np.ndarray | None = None  # height × width, False at no-data; None if there is none

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def channels(self) -> int:
        return self.pixels.shape[2]

    @property
    def full_mask(self) -> np.ndarray:
        return np.ones(self.size, bool) if self.mask is None else self.mask

    @property
    def is_all_no_data(self) -> bool:
        return self.mask is not None and not self.mask.any()

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Raster":
        """After a crop or a turn of its pixels, alpha and mask alike."""
        alpha, mask = (None if x is None else change(x) for x in (self.alpha, self.mask))
        return Raster(change(self.pixels), alpha, mask)

    def window(self, window: Window) -> "Raster":
        return self.mapped(lambda x: x[slices(window)])

    def half(self, index: int) -> "Raster":
        """The left (0) or right (1) one."""
        width = self.size[1] // 2
        return self.mapped(lambda x: x[:, -width:] if index else x[:, :width])

    def resized(self, size: Size, labels: bool = False) -> "Raster":
        """For a network, so without its alpha."""
        mask = None if self.mask is None else resize_labels(self.mask, *size)
        return Raster((resize_labels if labels else resize)(self.pixels, *size), None, mask)

    def at_scale(self, shorter_side: int | None, labels: bool = False) -> "Raster":
        return self.resized(scaled_size(self.size, shorter_side), labels)

    def with_alpha_as_channel(self) -> np.ndarray:
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])


def whole_window(size: Size) -> Window:
    return range(size[0]), range(size[1])


def slices(window: Window) -> tuple[slice, slice]:
    rows, columns = window
    return slice(rows.start, rows.stop), slice(columns.start, columns.stop)


def spans(whole: range, length: int) -> list[range]:
    return [whole[start : start + length] for start in range(0, len(whole), length)]


def at_even_start(window: Window) -> Window:
    """Move it up and left to even pixels, which keeps the phase of a 2×2 mosaic."""
    rows, columns = (range(x.start - x.start % 2, x.stop - x.start % 2) for x in window)
    return rows, columns


def spread_windows(size: Size, side: int, most_a_side: int) -> list[Window]:
    """Of one size, evenly over an image, and not overlapping."""

    def along(length: int) -> list[range]:
        count, span = min(max(length // side, 1), most_a_side), min(side, length)
        centres = ((2 * n + 1) * length // (2 * count) for n in range(count))
        starts = (max(centre - (span + 1) // 2, 0) for centre in centres)
        return [range(start, start + span) for start in starts]

    return [*product(along(size[0]), along(size[1]))]


def stacked(rasters: list[Raster]) -> Raster:
    """One below the other, without alpha."""
    together = Raster(np.vstack([x.pixels for x in rasters]))
    if all(x.mask is None for x in rasters):
        return together
    return replace(together, mask=np.vstack([x.full_mask for x in rasters]))


def common_mask(*rasters: Raster) -> np.ndarray | None:
    """Where all of these, of one size, have data."""
    masks = [raster.mask for raster in rasters if raster.mask is not None]
    return np.all(masks, 0) if masks else None


def full_scale(dtype: np.dtype | str) -> tuple[float, float]:
    """Black and white in a dtype."""
    if np.dtype(dtype).kind == "f":
        return 0.0, 1.0
    return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)


def quantise(values: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    if np.dtype(dtype).itemsize > 2:  # float32 cannot hold the limits of wider integers
        values = values.astype(np.float64)
    return np.rint(values).clip(*full_scale(dtype)).astype(dtype)


def change_dtype(pixels: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    """Map black to black and white to white."""
    if pixels.dtype == dtype:
        return pixels
    (low, high), (new_low, new_high) = full_scale(pixels.dtype), full_scale(dtype)
    unit = (pixels.astype(np.float32) - low) / (high - low)
    return quantise(unit * (new_high - new_low) + new_low, dtype)


def scaled_size(size: Size, shorter_side: int | None) -> Size:
    scale = 1 if shorter_side is None else shorter_side / min(size)
    return round(size[0] * scale), round(size[1] * scale)


def resize(pixels: np.ndarray, height: int, width: int, box: Box | None = None) -> np.ndarray:
    """Antialiased bicubic, for height × width × channels of any dtype, or a box within that."""
    if pixels.shape[:2] == (height, width) and box is None:
        return pixels
    resized = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    for index in range(pixels.shape[2]):
        channel = PIL.Image.fromarray(pixels[..., index].astype(np.float32))
        channel = channel.resize((width, height), PIL.Image.Resampling.BICUBIC, box)
        resized[..., index] = quantise(np.asarray(channel), pixels.dtype)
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


def window_needed(size: Size, new: Size, window: Window) -> Window:
    """Of an image of that size, for a window of it at the new size."""
    needed = []
    for span, length, new_length in zip(window, size, new, strict=True):
        step = length / new_length
        reach = 2 * max(step, 1) + 1
        start, stop = int(span.start * step - reach), int(span.stop * step + reach)
        needed.append(range(max(start, 0), min(stop, length)))
    return needed[0], needed[1]


def resized_window(
    read: Callable[[Window], Raster], size: Size, new: Size, window: Window, labels: bool
) -> Raster:
    """A window of what `resized` would give, from only the part of the image that it needs."""
    wide, edges, centres = window_needed(size, new, window), [], []
    for span, read_span, length, new_length in zip(window, wide, size, new, strict=True):
        step, start = length / new_length, read_span.start
        edges.append((span.start * step - start, min(span.stop * step, length) - start))
        centres.append((2 * np.array(span) + 1) * length // (2 * new_length) - start)
    part, nearest = read(wide), np.ix_(*centres)
    (top, bottom), (left, right) = edges
    mask = None if part.mask is None else part.mask[nearest]
    if labels:
        return Raster(part.pixels[nearest], None, mask)
    box = left, top, right, bottom
    return Raster(resize(part.pixels, len(window[0]), len(window[1]), box), None, mask)


def resize_shorter_side(pixels: np.ndarray, side: int | None) -> np.ndarray:
    return Raster(pixels).at_scale(side).pixels


def centre_crop(pixels: np.ndarray, size: int) -> np.ndarray:
    top, left = (max(length - size, 0) // 2 for length in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]


def at_least(values: np.ndarray, size: int) -> np.ndarray:
    """Mirrored at the bottom and right, up to that size."""
    if min(values.shape[:2]) >= size:
        return values
    missing = [(0, max(size - length, 0)) for length in values.shape[:2]]
    return np.pad(values, missing + [(0, 0)] * (values.ndim - 2), "symmetric")
