"""What the methods with an adversary share."""

from torch import nn

from ponoms.methods.adversary import Adversary
from ponoms.methods.base import Group, Method
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.networks.by_name import ByName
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


class AdversarialMethod(Method):
    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        self.adversaries: ByName[Adversary] = ByName()

    def judging_networks(self) -> dict[str, nn.Module]:
        networks = {name: net for name, net in self.named_children() if not isinstance(net, ByName)}
        for side, adversary in self.adversaries.items():
            parts = {"discriminator": adversary.discriminator, "critic": adversary.critic}
            networks |= {
                f"adversaries.{side}.{k}": net for k, net in parts.items() if net is not None
            }
        return networks

    def groups(self) -> dict[str, Group]:
        discriminators = self.judging_group([*self.adversaries.parameters()])
        return super().groups() | {"discriminators": discriminators}

    def judging_group(
        self, parameters: list[nn.Parameter], rate_factor: float = 1.0, clip: float | None = None
    ) -> Group:
        adam_only = () if self.recipe.muon_discriminators else parameters
        return Group(parameters, rate_factor * self.recipe.discriminator_rate, clip, adam_only)
