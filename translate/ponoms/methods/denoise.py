"""Denoising from noisy images alone, starting from a trained denoiser."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, ClassVar

import torch
from torch import Tensor

from ponoms.basics.errors import Phrase
from ponoms.data.batches import Batch
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.made_noise import noise_like
from ponoms.methods.regression import Regression
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.networks.architecture import Generator
from ponoms.networks.predictions import image_and_log_scale
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

RESTORER = {"generator": "restorer", "flips": "all"}
ADDED = 0.5  # how much more noise an input gets, as a share of its own
TRUST = 0.25  # in the measured noise; the harm of a wrong one goes with its square


class Denoise(Regression):
    """With repeats, it is regression on the mean of the other shots (Lehtinen and others, 2018).

    A single image gets noise like its own added for an input, and subtracted for a target, which
    makes the two independent (Pang and others, 2021). That target is mixed with what the starting
    model gives for a turned and moved input. The mean of those is better than any one of them.
    """

    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": RESTORER | {"steps": 10_000},
        "fast": RESTORER | {"steps": 10_000},
        "quick": RESTORER | {"minutes": 2},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        generator = self.generators["a_to_b"]
        self.teacher = None if recipe.repeats else deepcopy(generator).requires_grad_(False)

    @classmethod
    def conflicts(cls, recipe: Recipe) -> Iterator[Phrase]:
        yield from super().conflicts(recipe)
        if recipe.generator != "restorer":
            yield Phrase("needs {generator}", generator="restorer")

    @classmethod
    def unused_settings(cls, recipe: Recipe) -> set[str]:
        return super().unused_settings(recipe) - {"repeats"}

    def go_on_from(self, batches: Iterator[Batch]) -> None:
        if self.teacher is not None:
            self.teacher.load_state_dict(self.generators["a_to_b"].state_dict())

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        if (teacher := self.teacher) is None:
            return super().step(real_a, real_b, tools)
        with torch.no_grad():
            # The other crops stay as they are, since those are what the model will be given.
            some, others = real_a.tensor_split([(len(real_a) + 1) // 2])
            noise = noise_like(some, lambda x: teacher(x)[:, :1])
            inputs = torch.cat([some + ADDED * noise, others])
            targets, log_scale = image_and_log_scale(in_random_pose(teacher, inputs))
            targets[: len(some)].lerp_(some - noise / ADDED, TRUST)
        return self.step_towards(inputs, targets, tools, log_scale.exp())


def in_random_pose(generator: Generator, x: Tensor) -> Tensor:
    """Run it on square crops that are mirrored, turned and moved, and undo that."""
    side, room = x.shape[2], generator.size_multiple
    is_transposed, *are_mirrored = torch.rand(3, device=x.device) < 0.5
    shifts = torch.randint(room, (2,), device=x.device)

    def transposed(images: Tensor) -> Tensor:
        return torch.where(is_transposed, images.mT, images)

    def mirrored(images: Tensor) -> Tensor:
        for axis, is_mirrored in enumerate(are_mirrored, 2):
            images = torch.where(is_mirrored, images.flip(axis), images)
        return images

    for axis, shift in enumerate(shifts, 2):
        places = (torch.arange(side + room, device=x.device) - shift).abs()
        x = x.index_select(axis, torch.minimum(places, 2 * side - 2 - places).clamp(min=0))
    values = mirrored(transposed(generator(transposed(mirrored(x)))))
    for axis, shift in enumerate(shifts, 2):
        values = values.index_select(axis, torch.arange(side, device=x.device) + shift)
    return values


METHOD = Denoise
