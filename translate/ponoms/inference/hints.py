"""Warnings about inputs that are unlike the training data, each given once."""

import logging

import numpy as np

from ponoms.data.domain import Domain
from ponoms.media.picture import Picture, Size
from ponoms.media.placement import length_text
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

FAR_SCALE = 1.4
CROPS_IN_A_SCENE = 4  # a slide or a map that is wider than that is of no use when shrunk


class Hints:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def give(self, kind: str, message: str) -> None:
        if kind not in self._given:
            self._given.add(kind)
            log.warning("%s", message)

    def check_scale(
        self, sample: Picture, size: Size, resize: int | None, spec: ModelSpec, source: Domain
    ) -> None:
        """By the pixels' true size where both are known, else by the image's."""
        own, trained = sample.placement.metres_per_pixel, source.metres_per_pixel
        if own and trained:
            seen = own * min(size) / (resize or min(size))
            level = "a --level, or " if sample.placement.pyramid and own < trained else ""
            if _is_far(seen / trained):
                self.give(
                    "scale",
                    f"An input's pixels are {length_text(seen)} wide, but the model was trained on "
                    f"{length_text(trained)}. If the result looks wrong, try {level}"
                    f"--resize {max(round(min(size) * own / trained), 1)}.",
                )
        elif spec.crop == "resize" and not resize and _is_far(min(size) / spec.size):
            is_scene = sample.placement.pyramid and min(size) > CROPS_IN_A_SCENE * spec.size
            remedy = "train with --crop native" if is_scene else f"try --resize {spec.size}"
            self.give(
                "scale",
                f"An input is {size[1]}×{size[0]}, but the model was trained on images of about "
                f"{spec.size} px. If the result looks wrong, {remedy}.",
            )

    def check_range(self, sample: Picture, source: Domain, may_be_dim: bool) -> None:
        steps = [length // 64 + 1 for length in sample.size]
        values = sample.pixels[:: steps[0], :: steps[1]].astype(np.float32)
        low, high = min(source.low), max(source.high)
        margin = (high - low) / 10
        clipped = ((values < low - margin) | (values > high + margin)).mean() > 0.05
        if clipped or (not may_be_dim and (values < low + margin).all()):
            self.give(
                "range",
                f"An input's values are far from the range that the model expects, {low:g} to "
                f"{high:g}. State their own with --input-range LOW HIGH.",
            )


def _is_far(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > FAR_SCALE
