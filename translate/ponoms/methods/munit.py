"""MUNIT (Huang, Liu, Belongie and Kautz, 2018)."""

import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from ponoms.methods.adversary import Adversary, View, least_squares
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools
from ponoms.methods.styled import StyledMethod, sameness
from ponoms.methods.two_way import TwoWayMethod
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec


class Munit(StyledMethod, TwoWayMethod):
    generator = "munit"

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        for side, domain in (("a", spec.a), ("b", spec.b)):
            judge = self.new_discriminator(spec, domain.channels)
            self.adversaries[side] = Adversary(judge, least_squares, recipe, frozen, halved=False)

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        reconstruction = {"image": 10.0, "content": 1.0, "moments": 1.0, "style": 1.0}
        if recipe.recipe == "quick":  # self-similarity holds the layout instead
            reconstruction = {"image": 2.0, "content": 0.0, "moments": 0.0, "style": 0.3}
        return super().default_weights(recipe) | {"cycle": 0.0} | reconstruction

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
        if self.recipe.loss_weights.get("sameness"):
            with torch.no_grad():
                other_style = torch.randn_like(style_b)
                other = there.decode(content, other_style)
            terms["sameness"] = sameness(fake_b, other, style_b - other_style)
        judged, view = self.judged(b, self.adversaries[b], real_a, real_b, fake_b)
        return terms | judged, view


METHOD = Munit
