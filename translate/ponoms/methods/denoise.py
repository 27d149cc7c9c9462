"""Denoising from noisy images alone, starting from a trained denoiser."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, ClassVar

from torch import Tensor

from ponoms.basics.errors import Phrase
from ponoms.data.batches import Batch
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.regression import Regression
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

RESTORER = {"generator": "restorer", "optimizer": "muon", "flips": "all"}


class Denoise(Regression):
    """With repeats it is regression on the mean of the other shots (Lehtinen and others, 2018)."""

    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": RESTORER | {"steps": 10_000},
        "fast": RESTORER | {"steps": 10_000},
        "quick": RESTORER | {"minutes": 10},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        start = deepcopy(self.generators["a_to_b"]).requires_grad_(False)
        self.teacher = None if recipe.repeats else start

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
        return super().step(real_a, real_b, tools)


METHOD = Denoise
