"""The object that `ponoms.load` returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.basics.progress import Callback, Progress, counting
from ponoms.data.domain import Domain
from ponoms.inference.arrays import translated, translated_lazily
from ponoms.inference.folders import Report, translate_folder
from ponoms.inference.given import opened
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.media.given_arrays import GivenSize
from ponoms.media.grid import length_text
from ponoms.runs.models import SavedModel, choose_model
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import Model

# These concern files that are written, or are settled when the model is loaded.
NOT_IN_MEMORY = {
    **dict.fromkeys(("format", "overwrite", "shard", "cluster"), "ponoms.translate"),
    "device": "ponoms.load",
}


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
    """`translate`, `input`, `output`, `scale`, `two_way` and `has_uncertainty` are public."""

    def __init__(self, model: Model, device: torch.device, saved: SavedModel | None = None) -> None:
        self.model, self.device, self.saved = model, device, saved
        self.input, self.output = map(Side.of, model.domains())
        self.scale, self.two_way = model.spec.training_scale, model.spec.two_way
        self.has_uncertainty = model.spec.has_uncertainty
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

    def translate_folder(
        self,
        input: Path,
        out: Path,
        settings: TranslationSettings,
        progress: Callback | None = None,
    ) -> Report:
        assert self.saved is not None
        pipeline = Pipeline(self.network(settings.reverse), settings)
        return translate_folder(pipeline, self.saved, input, out, progress)

    def translate(
        self,
        image: Any,
        *,
        style_image: Any = None,
        pixel_size: GivenSize | None = None,
        progress: Progress = False,
        **flags: Any,
    ) -> Any:
        """Translate an array, a path or a PIL image, or a list of them, as its file would be.

        An array gives an array with the same `axes`, such as "TZYX"; an xarray gives an xarray, and
        a Dask or Zarr array a lazy Dask array. `pixel_size` is in micrometres, or a text such as
        "30 m". A path or a PIL image gives a PIL image where PIL can hold it, and else an array.
        With `styles=N` the result is a list of N, and with `uncertainty=True` it is the image and
        an array of half-widths. `progress` is True for a bar, or a function of the planes done and
        their total, which cancels by returning False. The flags are `ponoms translate`'s.
        """
        for name in flags.keys() & NOT_IN_MEMORY:
            raise PonomsError(Phrase("{} belongs to {}.", setting(name), NOT_IN_MEMORY[name]))
        settings = TranslationSettings.checked(flags)
        network, example = self.network(settings.reverse), None
        if style_image is not None:
            options = network.target.reading.options()
            with opened(style_image, network.target, options, TranslationSettings()).image as held:
                example = held.loaded()
        pipeline = Pipeline(network, settings, self._notices.for_another_call(), example)
        if not isinstance(image, list | tuple):
            return _translated(image, pipeline, pixel_size, progress)
        with counting(len(image), "Translating", "image", progress) as count:
            results = []
            for one in image:
                results.append(_translated(one, pipeline, pixel_size, False))
                count(1)
        return results


def _translated(
    one: Any, pipeline: Pipeline, pixel_size: GivenSize | None, progress: Progress
) -> Any:
    settings, source = pipeline.settings, pipeline.network.source
    given = opened(one, source, pipeline.read_options(), settings, pixel_size)
    if given.is_lazy and progress:
        raise PonomsError(Phrase("A lazy result is computed later, so drop {progress}."))
    with given.image as image:
        image = pipeline.on_output_grid(image)
        stacks = (
            translated_lazily(pipeline, image)
            if given.is_lazy
            else translated(pipeline, image, progress)
        )
    results = [given.like_input(x) for key, x in stacks.items() if key.name == IMAGE]
    if settings.uncertainty:
        widths = given.like_input(stacks[Output(UNCERTAINTY)])
        return results[0], np.asarray(widths) if isinstance(widths, PIL.Image.Image) else widths
    return results if settings.styles else results[0]
