"""What a Python caller gives to be translated, as an image, and the way back to its own kind."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.arrays import in_axes
from ponoms.media import given_arrays
from ponoms.media.colour import from_pillow, to_pillow, with_strokes_shown
from ponoms.media.given_arrays import GivenSize
from ponoms.media.image import HeldImage, Image, ReadOptions
from ponoms.media.raster import Raster
from ponoms.media.registry import open_image
from ponoms.media.views import WithNeighbours
from ponoms.settings.translation import TranslationSettings


class Given(NamedTuple):
    image: Image
    like_input: Callable[[Any], Any]  # from planes × height × width × channels
    is_lazy: bool = False


def opened(
    given: Any,
    source: Domain,
    options: ReadOptions,
    settings: TranslationSettings,
    pixel_size: GivenSize | None = None,
) -> Given:
    if isinstance(given, str | os.PathLike):
        _refuse("A file states its own", pixel_size=pixel_size)
        image = open_image(Path(given), options)
        return Given(image, _like_file(image))
    _refuse("Only a file has a pyramid", level=settings.level)
    if isinstance(given, PIL.Image.Image):
        _refuse("A PIL image is one picture", axes=settings.axes, pixel_size=pixel_size)
        held = HeldImage.of(from_pillow(given), "tiff")  # which holds any result
        options.limit.check(held.path, held.header.size, held.header.channels)
        return Given(held, _like_file(held))
    if not given_arrays.is_array(given):
        raise PonomsError(f"Give a path, a PIL image or an array, not {type(given).__name__}.")
    return _opened_array(given, source, options, settings, pixel_size)


def _opened_array(
    array: Any,
    source: Domain,
    options: ReadOptions,
    settings: TranslationSettings,
    pixel_size: GivenSize | None,
) -> Given:
    takes_any = settings.each_band or source.takes_any_image
    axes = given_arrays.stated_axes(array, settings.axes) or _unstated_axes(array, source)
    stacked = [name for name in axes if name in "TZ"]
    are_planes_bands = source.stack and "C" not in axes and len(stacked) == 1
    axes = axes.replace(stacked[0], "C") if are_planes_bands else axes
    image: Image = given_arrays.open_array(array, axes, pixel_size, options.limit)
    is_lazy = given_arrays.is_lazy(array)
    if axes == "YXC" and not (is_lazy or takes_any) and _has_alpha(array.shape[2], source):
        pixels, mask = (raster := image.read()).pixels, raster.mask
        shown = with_strokes_shown(Raster(pixels[..., :-1], pixels[..., -1], mask))
        image = HeldImage(replace(image.header, channels=shown.channels), shown, image.path)
    if options.slices > 1 and (stacked or takes_any):
        image = WithNeighbours(image, options.slices, options.slice_distance)

    def like_input(stack: Any) -> Any:
        result = in_axes(stack, axes, array.shape)
        if given_arrays.is_labelled(array):
            result = _with_coordinates(result, array, axes, source.takes_any_image)
        is_one_band = are_planes_bands and stack.shape[-1] == 1
        return result.squeeze(axis=axes.index("C")) if is_one_band else result

    return Given(image, like_input, is_lazy)


def _unstated_axes(array: Any, source: Domain) -> str:
    if source.axes and len(source.axes) == len(array.shape):
        return source.axes
    fitting = source.channels // source.slices, source.channels, source.file_bands
    return given_arrays.guessed_axes(array, array.shape[-1] if array.shape[-1] in fitting else None)


def _has_alpha(bands: int, source: Domain) -> bool:
    is_picture = source.channels in (1, 3) and source.slices == 1
    return is_picture and bands in {2, 4} - {source.file_bands}


def _like_file(image: Image) -> Callable[[np.ndarray], Any]:
    """Give a PIL image where PIL has a mode for it, and otherwise an array with channels last."""
    header = image.header

    def like_input(stack: np.ndarray) -> Any:
        if header.planes > 1:
            planes = stack.reshape(*(axis.length for axis in header.axes), *stack.shape[1:])
            return planes[..., 0] if stack.shape[-1] == 1 else planes
        (pixels,) = stack
        has_alpha = isinstance(image, HeldImage) and image.raster.alpha is not None
        is_picture = pixels.dtype == np.uint8 and pixels.shape[2] - has_alpha in (1, 3)
        is_deep_grey = pixels.shape[2] == 1 and pixels.dtype.name in ("uint16", "int32", "float32")
        return to_pillow(pixels) if is_picture or is_deep_grey else pixels

    return like_input


def _with_coordinates(result: Any, input: Any, axes: str, keeps_bands: bool) -> Any:
    """Make an xarray. Enlarged axes get coordinates in between, and other bands lose theirs."""
    dims = [*input.dims, "channel"][: result.ndim]
    lengths = dict(zip(dims, result.shape, strict=True))
    changed = {name for name in input.dims if lengths[name] != input.sizes[name]}
    bands = set() if keeps_bands or "C" not in axes else {input.dims[axes.index("C")]}
    coords = {k: x for k, x in input.coords.items() if not (changed | bands) & {*x.dims}}
    for name in changed - bands:
        if name in input.coords and input.sizes[name] > 1:
            old, times = input[name].values, lengths[name] / input.sizes[name]
            places = (np.arange(lengths[name]) + 0.5) / times - 0.5
            step = (old[-1] - old[0]) / (len(old) - 1)
            coords[name] = (name, old[0] + step * places, input[name].attrs)
    attributes = input.attrs if keeps_bands else None
    return type(input)(result, coords, dims, input.name, attributes)


def _refuse(cause: str, **keywords: object) -> None:
    for name, value in keywords.items():
        if value is not None:
            raise PonomsError(Phrase(cause + ", so drop {" + name + "}."))
