"""MUNIT (Huang, Liu, Belongie and Kautz, 2018)."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from ponoms.methods.adversarial import FAST
from ponoms.methods.adversary import Adversary, View, least_squares
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.methods.styled import StyledMethod
from ponoms.methods.two_way import TwoWayMethod
from ponoms.networks.discriminators import MultiScaleDiscriminator
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec


class Munit(StyledMethod, TwoWayMethod):
    generator = "munit"
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"blocks": 4, "lr": 1e-4, "epochs": 200},
        "fast": FAST | {"blocks": 4, "lr": 3e-4, "batch_size": 2},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        for side, domain in (("a", spec.a), ("b", spec.b)):
            scales = MultiScaleDiscriminator(domain.channels, spec.architecture.width)
            self.adversaries[side] = Adversary(scales, least_squares, recipe, frozen, halved=False)

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        reconstruction = {"image": 10.0, "content": 1.0, "moments": 1.0, "style": 1.0}
        return {"gan": 1.0, "critic": 0.5, "cycle": 0.0} | reconstruction

    def one_way(
        self, a: str, b: str, real_a: Tensor, real_b: Tensor, tools: StepTools
    ) -> tuple[Losses, View]:
        there, back = self.generators[f"{a}_to_{b}"], self.generators[f"{b}_to_{a}"]
        content, style_a = there.content(real_a), back.style(real_a)
        style_b = torch.randn(style_a.shape, device=real_a.device)
        fake_b = there.decode(content, style_b)
        recovered = back.content(fake_b)
        terms = {
            "image": l1_loss(back.decode(content, style_a), real_a),
            "content": l1_loss(recovered.code, content.code),
            "style": l1_loss(there.style(fake_b), style_b),
        }
        if moments := content.moment_maps():
            pairs = zip(recovered.moment_maps(), moments, strict=True)
            terms["moments"] = torch.stack([l1_loss(*pair) for pair in pairs]).sum()
        if self.recipe.loss_weights["cycle"] > 0:
            terms["cycle"] = l1_loss(back.decode(recovered, style_a), real_a)
        view = self.adversaries[b].look(real_b, fake_b)
        return terms | self.adversaries[b].generator_losses(view), view


METHOD = Munit
