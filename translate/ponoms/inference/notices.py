"""Warnings about inputs that are unlike the training data, each given once."""

import logging
from collections.abc import Callable

import numpy as np

from ponoms.basics.errors import Message, Phrase, Text
from ponoms.data.domain import Domain
from ponoms.media.grid import length_text
from ponoms.media.image import Header
from ponoms.media.raster import Raster
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

FAR_SCALE = 1.4
CROPS_IN_A_SCENE = 4  # a slide or a map that is wider than that is of no use when shrunk


class Notices:
    def __init__(self, report: Callable[[Message], object] = log.warning) -> None:
        self.report, self._given = report, set[str]()

    def give(self, kind: str, cause: Text, remedy: Text | None = None) -> None:
        if kind not in self._given:
            self._given.add(kind)
            self.report(Message(cause, remedy))

    def check_scale(
        self, header: Header, resize: int | None, spec: ModelSpec, source: Domain
    ) -> None:
        """By the pixels' true size where both are known, else by the image's."""
        own, trained, side = header.grid.metres_per_pixel, source.metres_per_pixel, min(header.size)
        if own and trained:
            seen, fitting = own * side / (resize or side), max(round(side * own / trained), 1)
            flags = "a {level}, or {resize}" if header.is_scene and own < trained else "{resize}"
            if _is_far(seen / trained):
                self.give(
                    "scale",
                    f"An input's pixels are {length_text(seen)} wide, but the model was trained on "
                    f"{length_text(trained)}.",
                    Phrase(f"If the result looks wrong, try {flags}.", resize=fitting),
                )
        elif spec.crop == "resize" and not resize and _is_far(side / spec.size):
            is_scene = header.is_scene and side > CROPS_IN_A_SCENE * spec.size
            remedy = "train with {crop}" if is_scene else "try {resize}"
            self.give(
                "scale",
                f"An input is {header.size[1]}×{header.size[0]}, but the model was trained on "
                f"images of about {spec.size} px.",
                Phrase(f"If the result looks wrong, {remedy}.", crop="native", resize=spec.size),
            )

    def check_range(self, sample: Raster, source: Domain, may_be_dim: bool) -> None:
        steps = [length // 64 + 1 for length in sample.size]
        values = sample.pixels[:: steps[0], :: steps[1]].astype(np.float32)
        low, high = min(source.low), max(source.high)
        margin = (high - low) / 10
        clipped = ((values < low - margin) | (values > high + margin)).mean() > 0.05
        if clipped or (not may_be_dim and (values < low + margin).all()):
            self.give(
                "range",
                f"An input's values are far from the range that the model expects, {low:g} to "
                f"{high:g}.",
                Phrase("State their lowest and highest with {input_range}."),
            )


def _is_far(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > FAR_SCALE
