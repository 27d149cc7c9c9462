"""How a run scores itself unasked: on a few fixed held-out crops, with the networks that it has."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ponoms.data.dataset import Dataset
from ponoms.evaluation.distances import GROUPS, KernelDistance
from ponoms.evaluation.intervals import FEWEST_IMAGES, jackknife_margin
from ponoms.evaluation.pixel_scores import (
    label_score,
    pixel_score,
    pixel_sums,
    pooled_psnr,
    unit_scale,
)
from ponoms.layers.alignment import moved_to_fit
from ponoms.methods.changed_area import changed_area
from ponoms.networks.colour import with_bands
from ponoms.networks.dino import FEATURES, TAPS, Dino, token_distance
from ponoms.networks.styles import random_styles
from ponoms.runs.log import OF_INPUT
from ponoms.settings.training import TrainConfig
from ponoms.training.previews import Shown, preview_images, preview_output
from ponoms.weights.model_file import Model, ModelSpec

CROPS = GROUPS  # so the jackknife leaves out one at a time
MOST_SCORINGS = 10
# Scoring a crop takes up to half as long as training on one, so this is 5% of the time.
SCORED_PER_TRAINED = 0.1
STEP_MULTIPLE = 50  # every device logs at these steps


def scoring_interval(steps: int, batch_size: int) -> int:
    """Count the steps between scorings. It goes by work, not by the clock, so that runs repeat."""
    affordable = SCORED_PER_TRAINED * steps * batch_size // CROPS - 1  # one is of the inputs
    scorings = min(max(affordable, 1), MOST_SCORINGS)
    return math.ceil(steps / scorings / STEP_MULTIPLE) * STEP_MULTIPLE


@dataclass(frozen=True)
class Estimate:
    """A score for which higher is better."""

    value: float
    without_each: np.ndarray  # of the crops

    @staticmethod
    def of(score: Callable[[np.ndarray], float], count: int) -> "Estimate":
        """`score` takes a mask of the crops that count."""
        others = [score(~x) for x in np.eye(count, dtype=bool) if count > FEWEST_IMAGES]
        return Estimate(score(np.ones(count, bool)), np.array(others))

    @staticmethod
    def mean_of(values: np.ndarray) -> "Estimate":
        return Estimate.of(lambda kept: float(values[kept].mean()), len(values))

    def clearly_exceeds(self, other: "Estimate") -> bool:
        leads = self.without_each - other.without_each
        return len(leads) > 0 and self.value - other.value > jackknife_margin(leads)


@dataclass(frozen=True)
class CropScores:
    criteria: dict[str, Estimate]  # the first ranks the saves; with none, no save is picked
    others: dict[str, float]

    @property
    def logged(self) -> dict[str, float]:
        return {name: x.value for name, x in self.criteria.items()} | self.others


class CropScorer:
    def __init__(
        self, config: TrainConfig, data: Dataset, dino: Dino | None, device: torch.device
    ) -> None:
        self.config, self.data, self.dino, self.device = config, data, dino, device
        self._of_input: dict[str, Estimate] | None = None

    @cached_property
    def crops(self) -> tuple[Shown, Shown]:
        return preview_images(self.data, self.config.size, CROPS)

    @torch.no_grad()
    def __call__(self, model: Model) -> CropScores:
        # DINOv2 may be compiled for the step's shapes and type.
        with torch.compiler.set_stance("force_eager"):
            if model.spec.paired:
                return self._of_pairs(model)
            return self._of_sets(model) if self.dino else CropScores({}, {})

    def _of_pairs(self, model: Model) -> CropScores:
        spec = model.spec
        output = self._outputs(model, reverse=False)
        by_pixels = pixel_estimates(output, self.crops[1], spec)
        others = {name + OF_INPUT: x.value for name, x in self._input_estimates(spec).items()}
        if spec.predicts != "image" or spec.b.labels:
            return CropScores(by_pixels, others)
        # Pixel scores would pick the blurriest save of a model that invents texture.
        others |= {name: x.value for name, x in by_pixels.items()}
        if self.dino is None:
            return CropScores({}, others)
        distances = token_distance(self._tokens(output), self._target_tokens)
        return CropScores({"similarity": Estimate.mean_of(1 - distances.numpy())}, others)

    def _input_estimates(self, spec: ModelSpec) -> dict[str, Estimate]:
        if self._of_input is None:
            source, target = self.crops
            own = np.stack([*map(spec.a.without_neighbours, source.blanked.numpy())])
            untranslated = with_bands(torch.from_numpy(own), spec.b.channels)
            self._of_input = pixel_estimates(untranslated, target, spec)
        return self._of_input

    @cached_property
    def _target_tokens(self) -> Tensor:
        return self._tokens(self.crops[1].blanked)

    def _of_sets(self, model: Model) -> CropScores:
        if len(self.crops[0].images) <= FEWEST_IMAGES:
            return CropScores({}, {})
        ways = [self._of_way(model, reverse) for reverse in (False, True)[: 1 + model.spec.two_way]]
        merit = Estimate(
            float(np.mean([likeness.value * kept.value for likeness, kept in ways])),
            np.mean([likeness.without_each * kept.without_each for likeness, kept in ways], 0),
        )
        likeness, kept = np.mean([[x.value for x in way] for way in ways], 0).tolist()
        return CropScores({"merit": merit}, {"likeness": likeness, "kept": kept})

    def _of_way(self, model: Model, reverse: bool) -> tuple[Estimate, Estimate]:
        output, source = self._outputs(model, reverse), self.crops[reverse]
        inputs, reals = self._real_looks[:: -1 if reverse else 1]
        return likeness_of(self._looks(output), inputs, reals), kept_of(output, source)

    def _outputs(self, model: Model, reverse: bool) -> Tensor:
        """Each is in a style of its own."""
        generator, source = model.generator(reverse).to(self.device), self.crops[reverse]
        size, styles, outputs = self.config.batch_size, random_styles(generator), []
        for images, mask in zip(source.images.split(size), source.mask.split(size), strict=True):
            drawn = [style for style in islice(styles, len(images)) if style is not None]
            style = torch.cat(drawn) if drawn else None
            outputs.append(preview_output(model.spec, generator, Shown(images, mask), style))
        return torch.cat(outputs)

    @cached_property
    def _real_looks(self) -> list[Tensor]:
        return [self._looks(side.blanked) for side in self.crops]

    def _looks(self, images: Tensor) -> Tensor:
        """Give each image's mean token at each depth, from texture to objects."""
        tokens = functional.layer_norm(self._tokens(images)[:, :TAPS, 1:], (FEATURES,))
        return tokens.mean(2).flatten(1)

    def _tokens(self, images: Tensor) -> Tensor:
        assert self.dino is not None
        return self.dino(images.to(self.device)).cpu()


def pixel_estimates(output: Tensor, target: Shown, spec: ModelSpec) -> dict[str, Estimate]:
    rows = []
    for ours, theirs, (mask,) in zip(output.numpy(), *(x.numpy() for x in target), strict=True):
        if spec.max_shift:  # or blur would win
            theirs, mask = moved_to_fit(theirs, mask, ours, spec.max_shift, spec.size)
        rows += [(ours, theirs, mask)] if mask.any() else []
    if not rows:
        return {}
    if spec.b.labels:
        return {"iou": Estimate.mean_of(np.array([label_score("iou", *x, spec.b) for x in rows]))}
    sums = np.array([pixel_sums(unit_scale(x[:, m]), unit_scale(y[:, m])) for x, y, m in rows])
    # Where the targets' gain is off, plain PSNR alone would pick whichever save happens to fit it.
    return {
        "psnr": Estimate.of(lambda kept: pooled_psnr("psnr", sums[kept].sum(0)), len(sums)),
        "psnr_fitted": Estimate.of(
            lambda kept: pooled_psnr("psnr_fitted", sums[kept].sum(0)), len(sums)
        ),
    }


def likeness_of(outputs: Tensor, inputs: Tensor, reals: Tensor) -> Estimate:
    """Give the share of the inputs' kernel distance from real images that the outputs have shed."""
    after, before = (KernelDistance(x, reals, paired=False) for x in (outputs, inputs))

    def share(kept: np.ndarray) -> float:
        left_out = None if kept.all() else int(kept.argmin())
        whole = before.value(left_out)
        return float(np.clip(1 - after.value(left_out) / whole, 0, 1)) if whole > 0 else 0.0

    return Estimate.of(share, len(outputs))


def kept_of(output: Tensor, source: Shown) -> Estimate:
    """Give the mean of the area that was left alone, and of `structure`."""
    inputs = with_bands(source.blanked, output.shape[1])
    pairs = zip(output.numpy(), inputs.numpy(), strict=True)
    structure = np.array([pixel_score("structure", *pair) for pair in pairs])
    return Estimate.mean_of((1 - changed_area(inputs, output).numpy() + structure) / 2)
