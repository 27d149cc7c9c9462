"""Pixels that hold no data: finding them, making them harmless, and marking them in an output."""

import math
from dataclasses import replace

import numpy as np

from ponoms.media.raster import Raster, full_scale

LOWEST_FLOATS = -3.4e38  # float32's lowest is a marker even where no tag says so
USUAL_MARKERS = (-9999, -32768, -32767, -99999)


def with_no_data_masked(raster: Raster, marker: float | None = None) -> Raster:
    """Adds NaN and the marker to the mask. Each masked pixel then repeats the nearest one with
    data, so that no range, resizing or display sees a marker."""
    pixels = raster.pixels
    missing = np.zeros((), bool) if raster.mask is None else ~raster.mask
    if pixels.dtype.kind == "f":
        missing = missing | ~(np.isneginf(pixels) | (pixels > LOWEST_FLOATS)).all(2)
    marker = _undeclared_marker(pixels) if marker is None else marker
    if marker is not None:
        with np.errstate(over="ignore"):
            marked = pixels == marker
        if pixels.dtype.kind == "f" and marker > -LOWEST_FLOATS:  # tags round float32's highest
            marked |= np.isfinite(pixels) & (pixels > -LOWEST_FLOATS)
        # In unsigned data the marker is an end of the scale, which a single band may truly reach.
        missing = missing | (marked.all(2) if pixels.dtype.kind == "u" else marked.any(2))
    if not missing.any():
        return replace(raster, mask=None)
    if missing.all():
        return replace(raster, pixels=np.zeros_like(pixels), mask=~missing)
    from scipy import ndimage  # slow to import

    rows, columns = ndimage.distance_transform_edt(
        missing, return_distances=False, return_indices=True
    )
    return replace(raster, pixels=pixels[rows, columns], mask=~missing)


def _undeclared_marker(pixels: np.ndarray) -> float | None:
    """A usual one, further below all other values than those are apart."""
    if (
        pixels.dtype.kind == "u"
        or (lowest := float(np.fmin.reduce(pixels, None))) not in USUAL_MARKERS
    ):
        return None
    others = pixels[(pixels > lowest) & np.isfinite(pixels)].astype(np.float64)
    return lowest if not others.size or others.min() - lowest > np.ptp(others) else None


def marker_for(declared: float | None, dtype: str) -> float | None:
    """The input's marker where that dtype can hold it; otherwise NaN, or None for a mask."""
    if np.dtype(dtype).kind == "f":
        largest = float(np.finfo(dtype).max)
        fits = declared is not None and -largest <= declared < largest
        return declared if fits else math.nan
    low, high = full_scale(dtype)
    fits = declared is not None and low <= declared <= high and declared % 1 == 0
    return declared if fits else None


def with_no_data_marked(raster: Raster, marker: float | None) -> Raster:
    """With the marker under the mask, and with true values moved off it by the smallest step."""
    pixels, number = raster.pixels, raster.pixels.dtype.type
    is_float = pixels.dtype.kind == "f"
    if marker is None:
        marker = math.nan if is_float else full_scale(pixels.dtype)[0]
    elif is_float:
        pixels = np.where(pixels == marker, np.nextafter(number(marker), number(np.inf)), pixels)
    else:
        step = 1 if marker < full_scale(pixels.dtype)[1] else -1
        pixels = np.where(pixels == marker, number(marker + step), pixels)
    if raster.mask is not None:
        pixels = np.where(raster.mask[..., None], pixels, number(marker))
    return replace(raster, pixels=pixels)
