"""CycleGAN (Zhu, Park, Isola and Efros, 2017)."""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn.functional import l1_loss

from ponoms.methods.adversarial import FAST, QUICK
from ponoms.methods.adversary import Adversary, View, adversarial_weights, least_squares
from ponoms.methods.content import self_similarity_weights
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.pool import ImagePool
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.methods.two_way import TwoWayMethod
from ponoms.networks.discriminators import PatchGAN
from ponoms.settings.choices import Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec


class CycleGAN(TwoWayMethod):
    sides = Sides.TWO_SETS
    contents = ("none", "self_similarity")
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"epochs": 200},
        "fast": FAST | {"batch_size": 2, "lr": 3e-4},
        "quick": QUICK | {"content": "self_similarity"},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        arch = spec.architecture
        for side, domain in (("a", spec.a), ("b", spec.b)):
            patches = PatchGAN(domain.channels, arch.width, arch.norm, spec.size)
            pool = ImagePool(recipe.batch_size, domain.channels, spec.size)
            self.adversaries[side] = Adversary(patches, least_squares, recipe, frozen, pool=pool)
        self.keeps_identity = (
            spec.a.channels == spec.b.channels and recipe.loss_weights["identity"] > 0
        )

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        weights = {"cycle": 10.0, "identity": 5.0}
        if recipe.recipe == "quick":
            weights = {"cycle": 2.0 if recipe.generator == "light" else 5.0, "identity": 0.0}
        return adversarial_weights(recipe) | weights | self_similarity_weights(recipe)

    def one_way(
        self, a: str, b: str, real_a: Tensor, real_b: Tensor, tools: StepTools
    ) -> tuple[Losses, View]:
        there, back = self.generators[f"{a}_to_{b}"], self.generators[f"{b}_to_{a}"]
        terms = {}
        if self.keeps_identity:
            fake_b, same_b = tools.each(there, real_a, real_b)
            terms["identity"] = l1_loss(same_b, real_b)
        else:
            fake_b = there(real_a)
        rec_a = back(fake_b)
        terms["cycle"] = l1_loss(rec_a, real_a)
        judged, view = self.judged(b, self.adversaries[b], real_a, real_b, fake_b)
        return terms | judged, view


METHOD = CycleGAN
