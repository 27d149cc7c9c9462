"""Pixels that hold no data: finding them, making them harmless, and marking them in an output."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ponoms.media.picture import Picture, full_scale

LOWEST_FLOATS = -3.4e38  # float32's lowest is a marker even where no tag says so


def with_gaps_found(picture: Picture) -> Picture:
    """Adds NaN and the declared value to the mask. Each gap then repeats its nearest valid pixel,
    so that no range, resizing or display sees a marker."""
    pixels, marker = picture.pixels, picture.no_data
    gaps = np.zeros((), bool) if picture.valid is None else ~picture.valid
    if pixels.dtype.kind == "f":
        gaps = gaps | ~(np.isneginf(pixels) | (pixels > LOWEST_FLOATS)).all(2)
    if marker is not None and abs(marker) < -LOWEST_FLOATS:
        marked = pixels == marker
        # In unsigned data the marker is an end of the scale, which a single band may truly reach.
        gaps = gaps | (marked.all(2) if pixels.dtype.kind == "u" else marked.any(2))
    if not gaps.any():
        return replace(picture, valid=None)
    if gaps.all():
        return replace(picture, pixels=np.zeros_like(pixels), valid=~gaps)
    rows, columns = ndimage.distance_transform_edt(
        gaps, return_distances=False, return_indices=True
    )
    return replace(picture, pixels=pixels[rows, columns], valid=~gaps)


def marker_for(declared: float | None, depth: np.dtype) -> float | None:
    """The input's marker where that type can hold it; otherwise NaN, or None for a mask."""
    if depth.kind == "f":
        fits = declared is not None and abs(declared) <= float(np.finfo(depth).max)
        return declared if fits else math.nan
    low, high = full_scale(depth)
    return (
        declared if declared is not None and low <= declared <= high and declared % 1 == 0 else None
    )


def marked_pixels(picture: Picture) -> np.ndarray:
    """With the marker in the gaps, and with true values moved off it by the smallest step."""
    pixels, marker = picture.pixels, picture.no_data
    if marker is not None and not math.isnan(marker):
        if pixels.dtype.kind == "f":
            beside = np.nextafter(pixels.dtype.type(marker), pixels.dtype.type(np.inf))
        else:
            beside = pixels.dtype.type(marker + (1 if marker < full_scale(pixels.dtype)[1] else -1))
        pixels = np.where(pixels == marker, beside, pixels)
    if picture.valid is None:
        return pixels
    return np.where(picture.valid[..., None], pixels, pixels.dtype.type(marker or 0))
