"""Warnings about inputs that are unlike the training data, and about what outputs lose."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError, Message, Phrase, Text
from ponoms.data.domain import Domain
from ponoms.data.familiarity import unfamiliar
from ponoms.data.joined import has_seam, is_twice_as_wide
from ponoms.inference.scaling import training_zoom
from ponoms.media.format import Format
from ponoms.media.grid import length_text, neighbour_step, pixel_text
from ponoms.media.image import Header
from ponoms.media.raster import Raster, Size
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

CROPS_IN_A_SCENE = 4  # a slide or a map that is wider than that is of no use when shrunk


class OfSize(Message):
    """It tells of an input's scale."""


class OrdinaryRescaling(OfSize):
    """That of a photo, which is no warning."""


def logged(message: Message) -> None:
    log.log(logging.INFO if isinstance(message, OrdinaryRescaling) else logging.WARNING, message)


class Notices:
    def __init__(self, report: Callable[[Message], object] = logged) -> None:
        self.report, self._given = report, set[str]()
        self._named: set[Path] = set()  # as unlike the training inputs

    def for_another_call(self) -> "Notices":
        """What holds for the model is not said again, but an unlike input is named."""
        notices = Notices(self.report)
        notices._given = self._given
        return notices

    def tell(self, message: Message, kind: str | None = None) -> None:
        """Once for each kind."""
        if kind is None or kind not in self._given:
            self._given.add(kind or "")
            self.report(message)

    def give(self, kind: str, cause: Text, remedy: Text | None = None) -> None:
        self.tell(Message(cause, remedy), kind)

    def units_are_lost(self, dtype: str, target: Domain) -> None:
        cause = f"Outputs are {dtype}, so they lose the units of the {target.dtype} targets."
        self.give("depth", cause, Phrase("To keep them, use {format}.", format="tiff"))

    def fractions_are_lost(self, format: Format) -> None:
        cause = (
            f"An input has so few levels that {format.name.upper()}'s whole numbers stay grainy."
        )
        self.give("fractions", cause, Phrase("{format} keeps fractions.", format="tiff"))

    def labels_are_blurred(self, format: Format) -> None:
        remedy = Phrase("{format} keeps them.", format="png")
        self.give("labels", f"{format.name.upper()} blurs label maps.", remedy)

    def results_are_approximate(self) -> None:
        cause = "The norms' statistics come from a sample of tiles, so results are approximate."
        self.give("approximate", cause)

    def intervals_are_uncalibrated(self) -> None:
        cause = "The intervals are not calibrated, which takes a finished run with held-out images."
        self.give("interval", cause)

    def check_joined(self, header: Header, sample: Raster) -> None:
        if not header.grid.volume and is_twice_as_wide(sample) and has_seam(sample):
            self.give(
                "joined",
                "An input looks like a joined A|B pair, and both its halves are being translated.",
                Phrase("{joined} takes only the model's input half.", joined=True),
            )

    def check_scale(
        self,
        header: Header,
        working: Size,
        spec: ModelSpec,
        source: Domain,
        settings: TranslationSettings,
    ) -> None:
        """Says so if the scale is changed unasked, or if it is left far from that of training."""
        zoom, side = training_zoom(header, spec, source), min(header.size)
        own, trained = header.grid.pixel_metres, source.metres_per_pixel
        if own and trained:
            usual = pixel_text((source.pixel_aspect or 1) * trained, trained)
            sizes = (
                f"An input's pixels are {pixel_text(*own)}, and the model was trained on {usual}"
            )
        else:
            sizes = f"An input is {header.size[1]}×{header.size[0]}, and the model was trained on "
            sizes += f"images of about {spec.size} px"
        if settings.resize or settings.own_size or zoom is None:
            return
        if working != header.size:
            kind = OfSize if own and trained else OrdinaryRescaling
            message = kind(
                f"{sizes}. Such inputs are translated at that scale (this one at "
                f"{working[1]}×{working[0]}), and keep their size.",
                Phrase("{own_size} turns that off.", own_size=True),
            )
            self.tell(message, "scaled")
            return
        is_scene = header.is_scene and side > CROPS_IN_A_SCENE * spec.size
        remedy = "train with {crop}" if is_scene else "try {resize}"
        wording = f"If the result looks wrong, {remedy}."
        advice = Phrase(wording, crop="native", resize=round(side * min(zoom)))
        self.tell(OfSize(f"{sizes}.", advice), "scale")

    def check_slices(self, header: Header, source: Domain) -> None:
        own, trained = header.grid.slice_metres, source.slice_distance
        if own and trained and neighbour_step(own, trained) == 0:
            spacings = (
                f"{length_text(own)} apart, and the model was trained on {length_text(trained)}"
            )
            self.give(
                "slices", f"An input's slices are {spacings}. Each stands in for its neighbours."
            )

    def check_range(
        self, path: Path, sample: Raster, source: Domain, trained: Domain, may_be_dim: bool
    ) -> None:
        """`source` is the trained domain in the file's dtype. Every such file is named."""
        steps = [length // 64 + 1 for length in sample.size]
        values = sample.pixels[:: steps[0], :: steps[1]].astype(np.float32)
        low, high = min(source.low), max(source.high)
        margin = (high - low) / 10
        is_beyond = ((values < low - margin) | (values > high + margin)).mean() > 0.05
        if is_beyond or (not may_be_dim and (values < low + margin).all()):
            limits = f"{min(trained.low):g} to {max(trained.high):g}"
            problem = (
                f"its values ({values.min():g} to {values.max():g} in {source.dtype}) are far from "
                f"the model's range ({limits} in {trained.dtype})"
            )
            remedy = Phrase("State their lowest and highest with {input_range}.")
            self._name(FileError(path, problem, remedy), path)

    def pass_on(self, path: Path, header: Header) -> None:
        """What its reader has to say, for the first file of each kind."""
        for kind, note in header.notes.items():
            self.tell(FileError(path, note.cause, note.remedy), kind)

    def check_familiar(self, path: Path, raster: Raster, source: Domain) -> None:
        """Every such file is named."""
        if path not in self._named and (ways := unfamiliar(raster, source)):
            problem = (
                f"it is unlike the training inputs ({', '.join(ways)}), so its result may be wrong"
            )
            self._name(FileError(path, problem), path)

    def _name(self, message: Message, path: Path) -> None:
        if path not in self._named:
            self._named.add(path)
            self.report(message)
