"""Making an input from a clean image, as --degrade says."""

import zlib
from io import BytesIO

import numpy as np
import PIL.Image
from scipy import ndimage

from ponoms.data.camera_noise import with_camera_noise
from ponoms.data.samples import Sample
from ponoms.data.value_range import ValueRange
from ponoms.media.raster import Size, quantise, resize
from ponoms.settings.degradation import Degradation


def fixed_random(sample: Sample, crop: int = 0) -> np.random.Generator:
    """Give the random numbers of an image that is scored or shown. They go by its name alone."""
    return np.random.default_rng([zlib.crc32(sample.label.encode(errors="replace")), crop])


def degraded(
    values: np.ndarray, range: ValueRange, how: Degradation, random: np.random.Generator
) -> np.ndarray:
    """Degrade encoded channels × height × width. Noise is not clipped.

    A shrunk image is enlarged again, as a model's input is. `grey` is left to the input's domain.
    """
    height, width = values.shape[1:]
    spare = (0, 0), (0, -height % how.enlargement), (0, -width % how.enlargement)
    levels = (np.pad(values, spare, "symmetric") + 1) * 127.5
    full = levels.shape[1], levels.shape[2]
    if how.blur:
        levels = ndimage.gaussian_filter(levels, random.uniform(*how.blur), axes=(1, 2))
    if how.shrink:
        for factor in (random.uniform(*how.shrink), how.enlargement):
            rows, columns = (max(round(length / factor), 1) for length in full)
            levels = _resized(levels, (rows, columns))
    if how.blur or how.shrink:  # a file would round them, which hides what sharpening could find
        levels = (range.as_written(levels / 127.5 - 1) + 1) * 127.5
    if how.camera:
        levels = with_camera_noise(levels, random)
    if how.noise:
        noise = random.standard_normal(levels.shape, np.float32)
        levels = levels + np.float32(random.uniform(*how.noise)) * noise
    if how.jpeg:
        levels = _as_jpeg(levels, round(random.uniform(*how.jpeg)), range.colour)
    return (_resized(levels, full)[:, :height, :width] / 127.5 - 1).astype(np.float32)


def _resized(levels: np.ndarray, size: Size) -> np.ndarray:
    return resize(levels.transpose(1, 2, 0), *size).transpose(2, 0, 1)


def _as_jpeg(levels: np.ndarray, quality: int, is_colour: bool) -> np.ndarray:
    def saved(pixels: np.ndarray) -> np.ndarray:
        content = BytesIO()
        PIL.Image.fromarray(quantise(pixels, "uint8")).save(content, "JPEG", quality=quality)
        return np.asarray(PIL.Image.open(content), np.float32)

    if is_colour and len(levels) == 3:
        return saved(levels.transpose(1, 2, 0)).transpose(2, 0, 1)
    return np.stack([*map(saved, levels)])
