"""Opening the arrays that a caller hands over: NumPy's, xarray's, Dask's and Zarr's."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media.array import ArrayImage
from ponoms.media.grid import MILLIMETRES, Grid, PixelSize, Quantity, usual_name
from ponoms.media.image import CHANNELS_IN_A_PIXEL, MOST_MEGAPIXELS_HELD, Limit, megapixels
from ponoms.settings.base import checked_axes

GivenSize = float | str | tuple[float | str, ...] | list[float | str]
NAME = Path("array")
AXIS_WORDS = {
    "T": ("t", "time", "frame"),
    "Z": ("z", "depth", "slice", "plane"),
    "C": ("c", "channel", "band", "rgb", "s"),
    "Y": ("y", "row", "lat", "latitude", "height"),
    "X": ("x", "col", "column", "lon", "longitude", "width"),
}


def is_array(value: object) -> bool:
    return all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__"))


def is_labelled(array: Any) -> bool:
    return hasattr(array, "dims") and hasattr(array, "coords")


def is_lazy(array: Any) -> bool:
    """Tell if it is read by chunks."""
    return getattr(array, "chunks", None) is not None


def stated_axes(array: Any, given: str | None) -> str | None:
    """Give the axes that the caller or the array itself states."""
    if array.dtype.kind not in "uifb" or len(array.shape) < 2 or 0 in array.shape:
        cause = f"An array must hold numbers along two axes or more; this one is {array.dtype}"
        raise PonomsError(f"{cause} of shape {array.shape}.")
    names = getattr(array, "dims", None) or _zarr_names(array) or ()
    letters = [_letter(str(name)) for name in names]
    own = "".join(map(str, letters)) if names and all(letters) else None
    if given and own and given != own:
        raise PonomsError(Phrase("{axes} contradicts the array's own, {}.", names, axes=given))
    if given and len(given) != len(array.shape):
        raise PonomsError(Phrase("{axes} does not fit the shape {}.", array.shape, axes=given))
    try:
        return given or (own and checked_axes(own))
    except ValueError:
        raise unknown_axes(array) from None


def guessed_axes(array: Any, bands: int | None = None) -> str:
    """Only a plane needs no names. A third axis holds its channels if it is short, or `bands`."""
    if len(array.shape) == 2:
        return "YX"
    if len(array.shape) == 3 and (array.shape[2] <= CHANNELS_IN_A_PIXEL or array.shape[2] == bands):
        return "YXC"
    raise unknown_axes(array)


def unknown_axes(array: Any) -> PonomsError:
    example = {3: "ZYX", 4: "TZYX"}.get(len(array.shape), "TZCYX")
    return PonomsError(
        f"An array of shape {array.shape} does not say what its axes are.",
        Phrase("Name them with any of T, Z, C, Y and X, as in {axes}.", axes=example),
    )


def open_array(array: Any, axes: str, pixel_size: GivenSize | None, limit: Limit) -> ArrayImage:
    size = array.shape[axes.index("Y")], array.shape[axes.index("X")]
    steps = _coordinate_steps(array, axes) if pixel_size is None else _given_steps(pixel_size)
    facts: dict[str, Any] = {"grid": _grid(steps), "is_rgb": axes[-1] == "C"}
    if is_labelled(array):
        if "C" in axes and (names := array[array.dims[axes.index("C")]]).dtype.kind in "UO":
            facts["channel_names"] = tuple(map(str, names.values))
        array = array.data
    if is_lazy(array) and megapixels(size) > MOST_MEGAPIXELS_HELD:
        return ArrayImage(NAME, array, axes, "tiff", limit, (1, 1), is_scene=True, **facts)
    return ArrayImage(NAME, array, axes, "npy", limit, **facts)


def _zarr_names(array: Any) -> Any:
    names = getattr(getattr(array, "metadata", None), "dimension_names", None)
    return names or getattr(array, "attrs", {}).get("_ARRAY_DIMENSIONS")


def _letter(name: str) -> str | None:
    words = {name.lower(), name.lower().removesuffix("s")}
    return next((letter for letter, known in AXIS_WORDS.items() if words & {*known}), None)


def _given_steps(size: GivenSize) -> dict[str, float]:
    """Give millimetres for each axis, from one length, or those of YX or ZYX."""
    lengths = [*size] if isinstance(size, tuple | list) else [size, size]
    steps = [_millimetres(length) for length in lengths]
    if len(steps) not in (2, 3) or not all(0 < step < np.inf for step in steps):
        raise PonomsError(
            Phrase("{pixel_size} is no size.", pixel_size=size),
            "Give micrometres, or a text such as '30 m'; one for all, or those of YX or ZYX.",
        )
    return dict(zip("XYZ", reversed(steps), strict=False))


def _millimetres(length: float | str) -> float:
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:e[+-]?\d+)?)\s*(\S*)\s*", str(length))
    return float(found[1]) * MILLIMETRES.get(usual_name(found[2] or "um"), 0) if found else 0


def _coordinate_steps(array: Any, axes: str) -> dict[str, float]:
    """Likewise, from an xarray's coordinates, where they state a unit of length."""
    steps = {}
    for letter, name in zip(axes, array.dims if is_labelled(array) else (), strict=False):
        unit = MILLIMETRES.get(usual_name(str(array[name].attrs.get("units"))))
        if unit and array[name].size > 1:
            steps[letter] = unit * float(np.abs(np.diff(array[name].values)).mean())
    return steps


def _grid(steps: dict[str, float]) -> Grid:
    size = PixelSize.of(1e3 * steps.get("X", 0), 1e3 * steps.get("Y", 0), "um", True)
    return Grid(size, Quantity(1e3 * steps["Z"], "um") if "Z" in steps else None)
