"""An image in memory, and the one resizer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # height × width × bands, upright, in the file's own number type
    alpha: np.ndarray | None = None  # height × width, same number type
    format: str = "png"
    tiff_options: dict[str, Any] = field(default_factory=dict)  # resolution and map position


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


def resize_shorter_side(pixels: np.ndarray, side: int | None) -> np.ndarray:
    if side is None:
        return pixels
    height, width = pixels.shape[:2]
    scale = side / min(height, width)
    return resize(pixels, round(height * scale), round(width * scale))


def centre_crop(pixels: np.ndarray, size: int) -> np.ndarray:
    top, left = (max(length - size, 0) // 2 for length in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]
