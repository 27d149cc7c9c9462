"""The TIFF tags that put an image on the map."""

import math
from typing import Any

import numpy as np

MapTags = tuple[tuple[Any, ...], ...]  # code, type, count and value, as tifffile writes them

SCALE, TIE_POINTS, MATRIX, KEYS, RPC = 33550, 33922, 34264, 34735, 50844
MAP_TAGS = {SCALE, TIE_POINTS, MATRIX, KEYS, 34736, 34737, RPC}
MODEL_KEY, RASTER_KEY, UNIT_KEY = 1024, 1025, 3076
GEOGRAPHIC = PIXEL_IS_POINT = 2
METRES = {9002: 0.3048, 9003: 0.3048}  # in two kinds of foot
METRES_IN_A_DEGREE = 111_320


def metres_on_the_ground(tags: MapTags) -> float | None:
    """From north to south, where a degree has one length."""
    values, keys = _values(tags), _keys(tags)
    if SCALE in values:
        step = abs(values[SCALE][1])
    elif MATRIX in values:
        step = math.hypot(values[MATRIX][1], values[MATRIX][5])
    else:
        return None
    geographic = keys.get(MODEL_KEY) == GEOGRAPHIC
    return (
        step * (METRES_IN_A_DEGREE if geographic else METRES.get(keys.get(UNIT_KEY, 0), 1)) or None
    )


def for_overview(tags: MapTags, x: float, y: float) -> MapTags:
    """For pixels that are `x` and `y` times as large."""
    factors, changed = np.array([x, y]), {}
    centre = 0.5 * (_keys(tags).get(RASTER_KEY) == PIXEL_IS_POINT)
    for code in _values(tags).keys() & {SCALE, TIE_POINTS, MATRIX, RPC}:
        numbers = np.array(_values(tags)[code], float).ravel()
        if code == SCALE:
            numbers[:2] *= factors
        elif code == TIE_POINTS:
            points = numbers.reshape(-1, 6)
            points[:, :2] = (points[:, :2] + centre) / factors - centre
        elif code == MATRIX:
            matrix = numbers.reshape(4, 4)
            matrix[:, 3] += matrix[:, :2] @ (centre * (factors - 1))
            matrix[:, :2] *= factors
        else:  # the offsets and scales of line and sample, which count from a pixel's centre
            numbers[2:4] = (numbers[2:4] + 0.5) / factors[::-1] - 0.5
            numbers[7:9] /= factors[::-1]
        changed[code] = tuple(numbers.tolist())
    return tuple((code, kind, count, changed.get(code, value)) for code, kind, count, value in tags)


def _values(tags: MapTags) -> dict[int, Any]:
    return {code: value for code, _, _, value in tags}


def _keys(tags: MapTags) -> dict[int, int]:
    directory = _values(tags).get(KEYS, ())
    return dict(zip(directory[4::4], directory[7::4], strict=False))
