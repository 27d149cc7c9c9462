"""What the widget does with layers, without Qt. A layer here needs only napari's attributes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ponoms

LayerData = tuple[Any, dict[str, Any], str]  # as napari adds it: data, attributes and type


def model_names() -> list[str]:
    """List the shipped models, with the one that suits any image first."""
    return sorted(ponoms.shipped(), key=lambda name: name != "denoise")


def usual_axes(layer: Any) -> str:
    """Go by its axis labels, or else take the axes before the plane for time and depth."""
    count = len(layer.scale)
    labels = "".join(str(label)[:1].upper() for label in layer.axis_labels)
    is_named = len({*labels}) == count and {"Y", "X"} <= {*labels} <= {*"TZCYX"}
    unnamed = "TZCYX" if count == 5 else "TZYX"[-count:]
    return (labels if is_named else unnamed) + "C" * layer.rgb


def pixel_size(layer: Any, axes: str) -> tuple[str, ...] | None:
    """Give the lengths along Z, Y and X, as far as the layer states a unit for them."""
    steps = zip(axes, layer.scale, map(str, layer.units), strict=False)
    lengths = {axis: f"{abs(step)} {unit}" for axis, step, unit in steps if unit.endswith("meter")}
    known = tuple(lengths[axis] for axis in "ZYX" if axis in lengths)
    return known if {"Y", "X"} <= lengths.keys() else None


def translated(
    layer: Any, model: str, axes: str, progress: Callable[[float, int], bool]
) -> list[LayerData]:
    """Give the result, and its uncertainty if the model has one, in the layer's own place."""
    loaded, data = ponoms.load(model), _finest(layer)
    flags: dict[str, Any] = {
        "axes": axes,
        "pixel_size": pixel_size(layer, axes),
        "progress": progress,
    }
    name = f"{layer.name} {Path(model).name}"
    if not loaded.has_uncertainty:
        return [_like(layer, axes, loaded.translate(data, **flags), name=name)]
    result, widths = loaded.translate(data, uncertainty=True, **flags)
    look = {"colormap": "inferno", "visible": False}
    widths = widths.mean(-1) if _is_colour(layer, widths) else widths
    return [
        _like(layer, axes, result, name=name),
        _like(layer, axes, widths, name=f"{name} uncertainty", **look),
    ]


def training_config(
    layer: Any, target: Any, axes: str, minutes: float, out: Path
) -> dict[str, Any]:
    """Train to denoise one layer, or to turn it into the `target` layer."""
    config = {"axes": axes, "pixel_size": pixel_size(layer, axes), "minutes": minutes, "out": out}
    if target is None:
        return config | {"data": _finest(layer), "method": "denoise"}
    if target.scale[-1] != layer.scale[-1]:  # one size cannot be stated for both
        del config["pixel_size"]
    return config | {"a": _finest(layer), "b": _finest(target)}


def _finest(layer: Any) -> np.ndarray:
    return np.asarray(layer.data[0] if layer.multiscale else layer.data)


def _is_colour(layer: Any, result: np.ndarray) -> bool:
    return result.ndim > len(layer.scale) and result.shape[-1] in (3, 4)


def _like(layer: Any, axes: str, result: np.ndarray, **attributes: Any) -> LayerData:
    """Lay a result over its input. An enlarged one has smaller pixels within the same edges."""
    count, is_colour = len(layer.scale), _is_colour(layer, result)
    shape = (layer.data[0] if layer.multiscale else layer.data).shape
    is_spatial = [axis in "YX" for axis in axes[:count]]
    zoom = np.where(is_spatial, np.divide(result.shape[:count], shape[:count]), 1)
    scale = np.divide(layer.scale, zoom)
    place = {"scale": scale, "translate": layer.translate + (scale - layer.scale) / 2}
    place |= {"units": layer.units, "rotate": layer.rotate, "affine": layer.affine}
    if result.ndim > count and not is_colour:
        names = [f"{attributes['name']} {band + 1}" for band in range(result.shape[-1])]
        attributes |= {"channel_axis": count, "name": names}
        place |= {key: [place[key]] * len(names) for key in ("scale", "translate")}
    return result, place | attributes | {"rgb": is_colour}, "image"
