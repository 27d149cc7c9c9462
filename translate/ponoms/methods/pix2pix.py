"""pix2pix (Isola, Zhu, Zhou and Efros, 2017)."""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn.functional import l1_loss

from ponoms.methods.adversarial import FAST, QUICK, AdversarialMethod
from ponoms.methods.adversary import Adversary, adversarial_weights, cross_entropy
from ponoms.methods.aligning import UNALIGNED_SHARE, aligned
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools, total
from ponoms.methods.tint import tint_energy
from ponoms.networks.dino import token_distance
from ponoms.networks.discriminators import PatchGAN
from ponoms.settings.choices import Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

RECONSTRUCTION_WEIGHTS = {
    "none": {"l1": 100.0},
    "dino": {"l1": 20.0, "dino": 10.0},
    "lpips": {"l1": 10.0, "lpips": 20.0},
}


class Pix2Pix(AdversarialMethod):
    sides = Sides.PAIRS
    two_way = False
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"epochs": 200},
        "fast": FAST | {"batch_size": 4, "lr": 4e-4, "perceptual": "dino"},
        "quick": QUICK | {"perceptual": "dino"},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        arch = spec.architecture
        patches = PatchGAN(spec.a.channels + spec.b.channels, arch.width, arch.norm, spec.size)
        self.adversaries["b"] = Adversary(patches, cross_entropy, recipe, frozen)

    @classmethod
    def defaults(cls, given: Recipe) -> dict[str, Any]:
        return super().defaults(given) | {"dropout": given.generator == "unet"}

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        return (
            adversarial_weights(recipe)
            | {"gan": 1.0, "tint": 0.0}
            | RECONSTRUCTION_WEIGHTS[recipe.perceptual]
        )

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        adversary = self.adversaries["b"]
        fake_b = self.generators["a_to_b"](real_a)
        real_b = aligned(real_b, fake_b, tools.mask, self.progress < UNALIGNED_SHARE)
        view = adversary.look(real_b, fake_b, condition=real_a)

        discriminator_terms = adversary.discriminator_losses(view, tools)
        tools.update("discriminators", total(discriminator_terms))

        terms = adversary.generator_losses(view) | {"l1": l1_loss(fake_b, real_b)}
        if self.recipe.perceptual == "dino":  # both are augmented alike, so their tokens line up
            assert view.fake_tokens is not None and view.real_tokens is not None
            terms["dino"] = token_distance(view.fake_tokens, view.real_tokens).mean()
        if self.recipe.loss_weights.get("tint"):
            terms["tint"] = tint_energy(fake_b, real_b)
        if self.frozen.lpips is not None:
            terms["lpips"] = self.frozen.lpips(fake_b, real_b).mean()
        tools.update("generators", self.weighted(terms))
        return terms | discriminator_terms


METHOD = Pix2Pix
