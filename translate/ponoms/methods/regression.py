"""Regression: the expected target and its error, with no adversary to make up texture."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from ponoms.basics.errors import Phrase, setting
from ponoms.data.batches import Batch
from ponoms.data.domain import Domain
from ponoms.methods.aligning import UNALIGNED_SHARE, aligned, in_line
from ponoms.methods.base import Method
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.networks import predictions
from ponoms.networks.architecture import Architecture, Generator
from ponoms.networks.linear_filter import FILTER_SIZE, LinearFilter
from ponoms.networks.restorer import Restorer
from ponoms.runs.starting_model import shipped_denoiser
from ponoms.settings.choices import PredictionName, Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

MOST_GAIN = 2.0  # or the noise of an empty crop would count as much as a cell
LEAST_SCALE = 1e-3
FITTED_CROPS = 64
LIGHT = {"generator": "light", "optimizer": "muon", "lr": 1e-3, "flips": "all"}
RESTORER = {
    "size": 96,
    "batch_size": 8,
    "optimizer": "muon",
    "lr": 2e-3,
    "head_rate": 0.5,
    "cpu_bf16": True,
}
LEAST_CROP_ERROR = 0.01  # as a share of the targets' spread; less counts as none


class Regression(Method):
    sides = Sides.PAIRS
    two_way = False
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"epochs": 200},
        "fast": LIGHT | {"batch_size": 8, "steps": 10_000},
        "quick": LIGHT | {"size": 96, "width": 24, "blocks": 1, "batch_size": 4, "minutes": 10},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        self.classes: Tensor | None
        self.register_buffer("classes", spec.classes(), persistent=False)
        self.starts_fitted = spec.architecture.filter_size > 0 and self.classes is None
        self.is_relative = spec.a.is_relative

    @classmethod
    def defaults(cls, given: Recipe) -> dict[str, Any]:
        settings = super().defaults(given)
        is_stated = "generator" in given.model_fields_set
        if (given.generator if is_stated else settings.get("generator")) != "restorer":
            return settings
        larger = {"size": 192, "batch_size": 16} if given.recipe == "fast" else {}
        return settings | Restorer.defaults | RESTORER | larger

    @classmethod
    def conflicts(cls, recipe: Recipe) -> Iterator[Phrase]:
        yield from super().conflicts(recipe)
        for name in ("critic", "diff_augment"):
            if getattr(recipe, name):
                yield Phrase("has no adversary; drop {}", setting(name))
        if recipe.perceptual != "none":
            yield Phrase("has no perceptual loss; drop {perceptual}")
        if recipe.copying_steps:
            yield Phrase("predicts errors or labels, which no input shows; drop {copying_steps}")

    @classmethod
    def unused_settings(cls, recipe: Recipe) -> set[str]:
        unused = {"critic", "diff_augment", "muon_discriminators", "discriminator_rate"}
        unused |= {"perceptual", "copying_steps"} | (
            {"norm"} if recipe.generator in ("light", "restorer") else set()
        )
        return super().unused_settings(recipe) | unused

    @classmethod
    def idle_terms(cls, recipe: Recipe, target: Domain) -> set[str]:
        of_classes = {"cross_entropy", "dice"}
        return cls.default_weights(recipe).keys() - of_classes if target.labels else of_classes

    @classmethod
    def architecture(cls, recipe: Recipe) -> Architecture:
        size = {"light": FILTER_SIZE, "restorer": 1}.get(recipe.generator, 0)
        return (
            super()
            .architecture(recipe)
            .model_copy(update={"filter_size": size, "is_bounded": False})
        )

    @classmethod
    def prediction(cls, target: Domain) -> PredictionName:
        return "classes" if target.labels else "image and error"

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        of_values = {"l2": 1.0, "fitted_l2": 0.0, "l1": 0.0, "likelihood": 0.01}
        return of_values | {"cross_entropy": 1.0, "dice": 1.0}

    def initialise_generator(self, generator: Generator, seed: int, way: str) -> None:
        super().initialise_generator(generator, seed, way)
        if self.recipe.denoise_first:
            generator.get_submodule("denoiser").load_state_dict(shipped_denoiser().state_dict())

    def start_from(self, batches: Iterator[Batch]) -> None:
        """Partners that are out of line would make the filter a smear. Brought in line with the
        inputs, they also tie the outputs to the inputs' place."""
        if not self.starts_fitted:
            return
        generator = deepcopy(self.generators["a_to_b"]).cpu()
        linear = self.generators["a_to_b"].get_submodule("filter")
        assert isinstance(linear, LinearFilter)
        with torch.no_grad():
            taken = islice(batches, -(-FITTED_CROPS // self.recipe.batch_size))
            crops = [batch._replace(a=generator.before_filter(batch.a)) for batch in taken]
        linear.fit(map(in_line, crops))
        if crops[0][0].shape[2:] != crops[0][1].shape[2:]:  # its outputs say more than edges
            on_cpu, bands = deepcopy(linear).cpu(), crops[0][1].shape[1]
            linear.fit(in_line(batch, on_cpu(batch[0])[:, :bands]) for batch in crops)

    def go_on_from(self, batches: Iterator[Batch]) -> None:
        if self.recipe.generator == "restorer":
            self.start_from(batches)

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        return self.step_towards(real_a, real_b, tools)

    def step_towards(
        self, input: Tensor, target: Tensor, tools: StepTools, expected_error: Tensor | None = None
    ) -> Losses:
        """The predicted error learns from `expected_error`, where the target cannot show it."""
        values = self.generators["a_to_b"](input).float()
        mask = torch.ones_like(values[:, :1]) if tools.mask is None else tools.mask
        with torch.autocast(values.device.type, enabled=False):
            if self.classes is None:
                terms = self._of_values(values, target, mask, expected_error)
            else:
                terms = self._of_classes(values, target, mask)
        tools.update("generators", self.weighted(terms))
        return terms

    def _is_early(self) -> Tensor:
        return self.progress < (0 if self.starts_fitted else UNALIGNED_SHARE)

    def _of_values(
        self, values: Tensor, target: Tensor, mask: Tensor, expected_error: Tensor | None
    ) -> Losses:
        output, log_scale = predictions.image_and_log_scale(values)
        target = aligned(target, output, mask, self._is_early())
        error = (output - target).abs()
        fitted = torch.where(self._is_early(), output, fitted_to(target, output, mask))
        scale, seen = log_scale.exp(), error.detach() if expected_error is None else expected_error
        if self.is_relative:
            least = LEAST_CROP_ERROR * _spread(target, mask)
            weight = _weight_of_crops(error.detach(), scale.detach(), least, mask)
            scale = scale + least
        else:
            # Quiet places count as much as noisy ones. That goes by the input alone, so the optimum
            # is still the mean; the actual error would favour targets without photons.
            weight = 0.5 / scale.detach().clamp(min=LEAST_SCALE)
        return {
            "l2": _overall(weight * error.square(), mask),
            "fitted_l2": _overall(weight * (fitted - target).square(), mask),
            "l1": _overall(error, mask),
            # Laplace's. It trains the scale alone, so that hard places are not given up.
            "likelihood": _overall(seen / scale + scale.log(), mask),
        }

    def _of_classes(self, values: Tensor, target: Tensor, mask: Tensor) -> Losses:
        assert self.classes is not None
        log_probabilities = functional.log_softmax(predictions.logits(values), 1)
        probabilities = log_probabilities.exp()
        target = aligned(
            target, predictions.mixed(probabilities, self.classes), mask, self._is_early()
        )
        truth = predictions.one_hot(target, self.classes)
        overlap, sizes = (
            (x * mask).sum((0, 2, 3)) for x in (probabilities * truth, probabilities + truth)
        )
        surprise = -(truth * log_probabilities).sum(1, keepdim=True)
        return {
            "cross_entropy": _overall(surprise, mask),
            "dice": 1 - ((2 * overlap + 1) / (sizes + 1)).mean(),  # so that a rare class counts
        }


def fitted_to(target: Tensor, output: Tensor, mask: Tensor) -> Tensor:
    """Give each crop the gain and offset that fit its target best.

    They come from a regression of the target on the output, which the target's noise does not bias.
    """
    ours, theirs = (x - _mean(x, mask) for x in (output, target))
    gain = (_mean(ours * theirs, mask) + 1e-8) / (_mean(ours.square(), mask) + 1e-8)
    return ours * gain.detach().clamp(1 / MOST_GAIN, MOST_GAIN) + _mean(target, mask)


def _weight_of_crops(error: Tensor, scale: Tensor, least: Tensor, mask: Tensor) -> Tensor:
    """Let each crop count by its PSNR, since their noise can differ a hundredfold.

    By the actual error alone, a model learns to leave blurred noise as it is. By the predicted one
    alone, it smooths clean textures.
    """
    actual, predicted = (_mean(x.square(), mask).sqrt() for x in (error, scale))
    return 0.1 / (actual * predicted + (4 * least).square())


def _spread(images: Tensor, mask: Tensor) -> Tensor:
    return _overall((images - _mean(images, mask)).square(), mask).sqrt() + 1e-6


def _overall(values: Tensor, mask: Tensor) -> Tensor:
    """Average over all the pixels with data."""
    return (values * mask).mean(1).sum() / mask.sum().clamp(min=1)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average each crop and channel over its pixels with data."""
    return (values * mask).sum((2, 3), keepdim=True) / mask.sum((2, 3), keepdim=True).clamp(min=1)


METHOD = Regression
