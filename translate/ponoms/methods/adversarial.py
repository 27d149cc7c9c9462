"""What the methods with an adversary share."""

from typing import Any

import torch
from torch import Tensor, nn

from ponoms.methods.adversary import Adversary, View
from ponoms.methods.base import Group, Method
from ponoms.methods.change_limit import ChangeLimit
from ponoms.methods.changed_area import area_price
from ponoms.methods.content import self_similarity_losses
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses
from ponoms.networks.by_name import ByName
from ponoms.settings.choices import Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

FAST = {"ema": 0.998, "diff_augment": True, "critic": True, "steps": 10_000}
QUICK = {
    "generator": "light",
    "size": 128,
    "minutes": 10,
    "batch_size": 2,
    "optimizer": "muon",
    "lr": 1e-3,
    "muon_discriminators": False,
    "discriminator_rate": 0.4,
    "ema": 0.99,
    "diff_augment": True,
    "critic": True,
    "critic_taps": 3,
    "dino_blocks": 9,
    "cpu_bf16": True,
}
# At the full rate, the ResNet's wide last conv drives its tanh into white patches that never heal.
QUICK_RESNET = {"width": 24, "blocks": 3, "head_rate": 0.15}
COPYING = {"copying_steps": 300, "batch_size": 1}


class AdversarialMethod(Method):
    area_price: Tensor

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        self.adversaries: ByName[Adversary] = ByName()
        limited = self.generators.items() if "stray_change" in recipe.loss_weights else ()
        self.change_limits = ByName[ChangeLimit]({way: ChangeLimit(x) for way, x in limited})
        self.register_buffer("area_price", torch.zeros(()), persistent=False)

    def begin_step(self, step: int, steps: int) -> None:
        super().begin_step(step, steps)
        self.area_price.fill_(area_price(step, steps))

    @classmethod
    def defaults(cls, given: Recipe) -> dict[str, Any]:
        settings = super().defaults(given)
        is_stated = "generator" in given.model_fields_set and cls.generator is None
        if given.recipe == "quick" and is_stated and given.generator == "resnet":
            settings |= QUICK_RESNET | ({} if cls.sides is Sides.PAIRS else COPYING)
        return settings

    def judging_networks(self) -> dict[str, nn.Module]:
        networks = {name: net for name, net in self.named_children() if not isinstance(net, ByName)}
        for side, adversary in self.adversaries.items():
            parts = {"discriminator": adversary.discriminator, "critic": adversary.critic}
            networks |= {
                f"adversaries.{side}.{k}": net for k, net in parts.items() if net is not None
            }
        return networks

    def judged(
        self, side: str, judge: Adversary, source: Tensor, real: Tensor, fake: Tensor
    ) -> tuple[Losses, View]:
        """The generator's terms for an unpaired `fake` of `source`, and what the adversary saw."""
        is_held = self.recipe.content == "self_similarity"
        view = judge.look(real, fake, source=source if is_held else None)
        terms = self.holding_losses(side, source, fake, view) if is_held else {}
        return terms | judge.generator_losses(view), view

    def holding_losses(self, side: str, source: Tensor, fake: Tensor, view: View) -> Losses:
        """The terms of `--content self_similarity`, for a `fake` of that side."""
        terms = self_similarity_losses(source, fake, view, self.area_price)
        way = "a_to_b" if side == "b" else "b_to_a"
        if way in self.change_limits:
            terms["stray_change"] = self.change_limits[way](self.generators[way], source, fake)
        return terms

    def groups(self) -> dict[str, Group]:
        discriminators = self.judging_group([*self.adversaries.parameters()])
        return super().groups() | {"discriminators": discriminators}

    def judging_group(
        self, parameters: list[nn.Parameter], rate_factor: float = 1.0, clip: float | None = None
    ) -> Group:
        adam_only = () if self.recipe.muon_discriminators else parameters
        return Group(parameters, rate_factor * self.recipe.discriminator_rate, clip, adam_only)
