"""Whether numbers of one type are in the units of a range that was measured in another."""

import numpy as np

from ponoms.data.value_range import ValueRange
from ponoms.media.raster import full_scale

UNIT_OVERSHOOT = 2  # floats up to this are taken for the scale of 0 to 1
MOST_WIDENED = 1000  # 16-bit values below this are taken for 8-bit counts
MOST_COUNTS = 2**24  # integers beyond this are taken for the full scale of their type


def share_units(range: ValueRange, pixels: np.ndarray) -> bool:
    """Tell if pixels are in the range's units. If not, their type's full scale stands for it."""
    own, other = np.dtype(range.dtype), pixels.dtype
    if own == other or own.kind == other.kind == "f":
        return True
    if other.kind == "f" and range.is_fractional:
        return True
    if (own.name, other.name) == ("uint8", "uint16"):  # a 16-bit picture would be nearly black
        return bool(pixels.max() < MOST_WIDENED)
    if other.kind == "f":
        peak = np.abs(pixels[np.isfinite(pixels)]).max(initial=0)
        return bool(peak > UNIT_OVERSHOOT or (range.is_measured and not (pixels % 1).any()))
    if other.name == "uint8":
        # Usually the same picture at another depth; but small measurements fit in both.
        small = own.kind != "f" and max(*range.high, pixels.max()) <= 255
        return bool(range.is_measured and small)
    if own.kind == "f":
        return range.is_measured
    return bool(own.itemsize > 2 or pixels.max() < MOST_COUNTS)


def holds_units(dtype: str, range: ValueRange, has_units: bool) -> bool:
    """Tell if that type can hold the range's values as they are."""
    own, other = np.dtype(range.dtype), np.dtype(dtype)
    if own == other or own.kind == other.kind == "f":
        return True
    if other.kind == "f" or not has_units:
        return has_units
    (black, white), low, high = full_scale(dtype), min(range.low), max(range.high)
    return black <= low and high <= white and (own.kind != "f" or high - low >= 255)
