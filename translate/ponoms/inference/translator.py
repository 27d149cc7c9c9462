"""The object that `ponoms.load` returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.folders import Report, translate_folder
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.media.array import as_pixels
from ponoms.media.colour import from_pillow, to_pillow, with_strokes_shown
from ponoms.media.grid import length_text
from ponoms.media.image import HeldImage, ReadOptions
from ponoms.media.no_data import with_no_data_marked, with_no_data_masked
from ponoms.media.raster import Raster
from ponoms.media.registry import read_image
from ponoms.runs.models import SavedModel, choose_model
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import Model

AnyImage = str | os.PathLike[str] | PIL.Image.Image | np.ndarray
Returned = PIL.Image.Image | np.ndarray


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
        bands = domain.channels // domain.slices
        return Side(bands, domain.dtype, per_band[:bands], domain.labels, domain.metres_per_pixel)


class Translator:
    """`translate`, `input`, `output`, `scale` and `two_way` are public."""

    def __init__(self, model: Model, device: torch.device, saved: SavedModel | None = None) -> None:
        self.model, self.device, self.saved = model, device, saved
        self.input, self.output = map(Side.of, model.domains())
        self.scale, self.two_way = model.spec.training_scale, model.spec.two_way
        self._networks: dict[bool, Network] = {}
        self._notices = Notices()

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

    def translate_folder(self, input: Path, out: Path, settings: TranslationSettings) -> Report:
        assert self.saved is not None
        pipeline = Pipeline(self.network(settings.reverse), settings)
        return translate_folder(pipeline, self.saved, input, out)

    def translate(
        self,
        image: AnyImage | list[AnyImage] | tuple[AnyImage, ...],
        *,
        style_image: AnyImage | None = None,
        **flags: Any,
    ) -> Any:
        """Translate one image, or a list. A result has its size and alpha, and the number type of
        the model's targets if they have units, else its own.

        An array (height × width, or height × width × channels) gives an array. A path or a PIL
        image gives a PIL image, or an array where PIL has no mode for the result, as for 16-bit
        colour. With `styles=N` the result is a list of N, and with `uncertainty=True` it is
        the image and an array of half-widths. The flags are `ponoms translate`'s.
        """
        settings = TranslationSettings.checked(flags)
        network = self.network(settings.reverse)
        example = None
        if style_image is not None:
            example = _held(style_image, network.target, network.target.reading.options())
        pipeline = Pipeline(network, settings, self._notices, example)

        def translated(one: AnyImage) -> Any:
            takes_any = settings.each_band or network.source.takes_any_image
            domain = None if takes_any else network.source
            held = _held(one, domain, pipeline.read_options())
            outputs = pipeline.translate(pipeline.on_output_grid(held))
            results = [_like(one, x) for key, x in outputs.items() if key.name == IMAGE]
            if settings.uncertainty:
                widths = _like(np.asarray(results[0]), outputs[Output(UNCERTAINTY)])
                return results[0], widths
            return results if settings.styles else results[0]

        return [*map(translated, image)] if isinstance(image, list | tuple) else translated(image)


def _held(image: AnyImage, domain: Domain | None, options: ReadOptions) -> HeldImage:
    if isinstance(image, PIL.Image.Image):
        return HeldImage.of(from_pillow(image), "tiff")  # which holds any result
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image), options)
    if not isinstance(image, np.ndarray):
        raise PonomsError(f"Give a path, a PIL image or a NumPy array, not {type(image).__name__}.")
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "uif":
        raise PonomsError(
            "An array must hold numbers, as height × width or height × width × channels; "
            f"this one is {image.dtype} of shape {image.shape}. For several images, give a list."
        )
    if (
        domain
        and image.ndim == 3
        and not _fits(image.shape[2], domain)
        and _fits(image.shape[0], domain)
    ):
        raise PonomsError(
            f"An array of shape {image.shape} seems to have its channels first. Give height × "
            "width × channels, as with array.transpose(1, 2, 0)."
        )
    raster = Raster(as_pixels(image))
    if (
        domain
        and domain.channels in (1, 3)
        and domain.slices == 1
        and raster.channels in {2, 4} - {domain.file_bands}
    ):
        raster = Raster(raster.pixels[..., :-1], alpha=raster.pixels[..., -1])
    return HeldImage.of(with_strokes_shown(with_no_data_masked(raster)), "npy")


def _fits(bands: int, domain: Domain) -> bool:
    is_picture = domain.channels in (1, 3) and bands <= 4
    return is_picture or bands in (
        domain.channels // domain.slices,
        domain.channels,
        domain.file_bands,
    )


def _like(image: AnyImage, output: HeldImage) -> Returned:
    marker = None if output.header.calibration else output.header.no_data  # these are values
    pixels = with_no_data_marked(output.raster, marker).with_alpha_as_channel()
    grey = pixels.shape[2] == 1
    if isinstance(image, np.ndarray):
        return pixels[..., 0] if grey and image.ndim == 2 else pixels
    colour = pixels.dtype == np.uint8 and output.header.channels in (1, 3)
    deep_grey = grey and pixels.dtype.name in ("uint16", "int32", "float32")
    return to_pillow(pixels) if colour or deep_grey else pixels
