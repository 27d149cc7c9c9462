"""The object that `ponoms.load` returns."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.hints import Hints
from ponoms.inference.job import Job, Options
from ponoms.inference.large_image import Tiling
from ponoms.inference.network import Network
from ponoms.media.no_data import marked_pixels, with_gaps_found
from ponoms.media.picture import Picture
from ponoms.media.placement import length_text
from ponoms.media.reading import read_picture
from ponoms.media.stills import from_array, from_pillow
from ponoms.media.viewing import with_strokes_shown
from ponoms.media.writing import to_pillow
from ponoms.runs.models import SavedModel, choose_model
from ponoms.weights.model_file import Model

AnyImage = str | os.PathLike[str] | Image.Image | np.ndarray
Output = Image.Image | np.ndarray


@dataclass(frozen=True)
class Side:
    """What a model takes, or makes."""

    bands: int
    dtype: str
    range: tuple[tuple[float, float], ...]  # the lowest and highest value of each band
    labels: tuple[tuple[float, ...], ...] | None
    metres_per_pixel: float | None

    @staticmethod
    def of(domain: Domain) -> "Side":
        limits = tuple(zip(domain.low, domain.high, strict=True))
        per_band = limits * (domain.channels // len(limits))
        return Side(domain.channels, domain.depth, per_band, domain.labels, domain.metres_per_pixel)


class Translator:
    """`translate`, `input`, `output`, `scale` and `two_way` are public."""

    def __init__(self, model: Model, device: torch.device, saved: SavedModel | None = None) -> None:
        self.model, self.device, self.saved = model, device, saved
        self.input, self.output = map(Side.of, model.domains())
        self.scale, self.two_way = model.spec.training_scale, model.spec.two_way
        self._networks: dict[bool, Network] = {}
        self.hints = Hints()

    def __repr__(self) -> str:
        spec, arrow = self.model.spec, "↔" if self.two_way else "→"
        scale = "crops at their own scale" if self.scale is None else f"images of {self.scale} px"
        if metres := spec.a.metres_per_pixel:
            scale += f", {length_text(metres)} a pixel"
        return (
            f"<ponoms model on {self.device}: ({spec.a}) {arrow} ({spec.b}); {spec}; "
            f"trained on {scale}, for {spec.step or 'unknown'} steps>"
        )

    @staticmethod
    def open(name: str | os.PathLike[str], device: str = "auto") -> "Translator":
        saved = choose_model(name)
        return Translator(saved.model, choose_device(device), saved)

    def network(self, reverse: bool = False) -> Network:
        if reverse not in self._networks:
            self._networks[reverse] = Network(self.model, reverse, self.device)
        return self._networks[reverse]

    def translate(
        self,
        image: AnyImage | list[AnyImage] | tuple[AnyImage, ...],
        *,
        reverse: bool = False,
        resize: int | None = None,
        tile: int | None = None,
        input_range: tuple[float, float] | None = None,
        styles: int | None = None,
        style_image: AnyImage | None = None,
        seed: int = 0,
        depth: str | None = None,
        joined: bool = False,
    ) -> Any:
        """Translate one image, or a list. A result has its size and alpha, and the number type of
        the model's targets if they have units, else its own.

        An array (height × width, or height × width × channels) gives an array. A path or a PIL
        image gives a PIL image, or an array where PIL has no mode for the result, as for 16-bit
        colour. With `styles=N` the result is a list of N. The options are `ponoms translate`'s.
        """
        network = self.network(reverse)
        example = None if style_image is None else _picture(style_image, network.target)
        options = Options(
            resize=resize,
            tiling=Tiling(tile),
            input_range=input_range,
            styles=styles,
            style_image=example,
            seed=seed,
            depth=depth,
            joined=joined,
        )
        job = Job(network, options, self.hints)

        def translated(one: AnyImage) -> Output | list[Output]:
            results = [_like(one, x) for x in job.translate(_picture(one, network.source))]
            return results if styles else results[0]

        return [*map(translated, image)] if isinstance(image, list | tuple) else translated(image)


def _picture(image: AnyImage, domain: Domain) -> Picture:
    if isinstance(image, Image.Image):
        return from_pillow(image)
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image), stack=domain.stack)
    if not isinstance(image, np.ndarray):
        raise PonomsError(f"Give a path, a PIL image or a NumPy array, not {type(image).__name__}.")
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "uif":
        raise PonomsError(
            "An array must hold numbers, as height × width or height × width × channels; "
            f"this one is {image.dtype} of shape {image.shape}. For several images, give a list."
        )
    if image.ndim == 3 and not _fits(image.shape[2], domain) and _fits(image.shape[0], domain):
        raise PonomsError(
            f"An array of shape {image.shape} seems to have its channels first. Give height × "
            "width × channels, as with array.transpose(1, 2, 0)."
        )
    picture = from_array(image)
    if domain.channels in (1, 3) and picture.bands in {2, 4} - {domain.file_bands}:
        picture = replace(picture, pixels=picture.pixels[..., :-1], alpha=picture.pixels[..., -1])
    return with_strokes_shown(with_gaps_found(picture))


def _fits(bands: int, domain: Domain) -> bool:
    return bands in (domain.channels, domain.file_bands) or (
        domain.channels in (1, 3) and bands <= 4
    )


def _like(image: AnyImage, output: Picture) -> Output:
    pixels = marked_pixels(output)
    pixels = pixels if output.alpha is None else np.dstack([pixels, output.alpha])
    grey = pixels.shape[2] == 1
    if isinstance(image, np.ndarray):
        return pixels[..., 0] if grey and image.ndim == 2 else pixels
    colour = pixels.dtype == np.uint8 and output.pixels.shape[2] in (1, 3)
    deep_grey = grey and pixels.dtype.name in ("uint16", "int32", "float32")
    return to_pillow(pixels) if colour or deep_grey else pixels
