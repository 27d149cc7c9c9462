"""CUT (Park, Efros, Zhang and Zhu, 2020): unpaired, with one generator and no cycle."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ponoms.methods.adversarial import FAST, QUICK, AdversarialMethod
from ponoms.methods.adversary import Adversary, adversarial_weights, least_squares
from ponoms.methods.content import self_similarity_weights
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.patch_nce import PatchNCE
from ponoms.methods.step_tools import Losses, StepTools, total
from ponoms.networks.colour import with_bands
from ponoms.networks.discriminators import PatchGAN
from ponoms.settings.choices import Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec


class Cut(AdversarialMethod):
    sides = Sides.TWO_SETS
    two_way = False
    contents = ("nce", "self_similarity")
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"content": "nce", "epochs": 400},
        "fast": FAST | {"content": "nce", "batch_size": 2, "lr": 3e-4},
        "quick": QUICK | {"content": "self_similarity"},
    }

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__(spec, recipe, frozen)
        arch = spec.architecture
        patches = PatchGAN(spec.b.channels, arch.width, arch.norm, spec.size)
        self.adversaries["b"] = Adversary(patches, least_squares, recipe, frozen)
        self.nce = PatchNCE(self._content_widths(spec)) if recipe.content == "nce" else None

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        content = {"nce": 0.5, "identity_nce": 0.5}
        return adversarial_weights(recipe) | (
            content if recipe.content == "nce" else self_similarity_weights(recipe)
        )

    def generator_side(self) -> list[nn.Module]:
        return [self.generators] if self.nce is None else [self.generators, self.nce]

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        generator, adversary = self.generators["a_to_b"], self.adversaries["b"]
        if self.nce is None:
            fake_b = generator(real_a)
            view = adversary.look(real_b, fake_b, source=real_a)
            terms = self.holding_losses("b", real_a, fake_b, view)
        else:
            fake_b, terms = self._translate_with_nce(real_a, real_b, tools)
            view = adversary.look(real_b, fake_b)

        discriminator_terms = adversary.discriminator_losses(view, tools)
        tools.update("discriminators", total(discriminator_terms))

        terms |= adversary.generator_losses(view)
        tools.update("generators", self.weighted(terms))
        return terms | discriminator_terms

    def _translate_with_nce(
        self, real_a: Tensor, real_b: Tensor, tools: StepTools
    ) -> tuple[Tensor, Losses]:
        assert self.nce is not None
        generator, bands = self.generators["a_to_b"], real_a.shape[1]
        inputs = {"nce": real_a}
        if self.recipe.loss_weights["identity_nce"] > 0:
            inputs["identity_nce"] = with_bands(real_b, bands)
        outputs = tools.each(generator, *inputs.values())
        with torch.no_grad():
            keys = tools.each(generator.content_maps, *inputs.values())
        queries = tools.each(generator.content_maps, *(with_bands(x, bands) for x in outputs))
        return outputs[0], dict(zip(inputs, map(self.nce, keys, queries), strict=True))

    @torch.no_grad()
    def _content_widths(self, spec: ModelSpec) -> list[int]:
        generator = self.generators["a_to_b"]
        probe = torch.zeros(1, spec.a.channels, spec.size, spec.size)
        maps = generator.eval().content_maps(probe)  # or batch norms would remember the probe
        generator.train()
        return [features.shape[1] for features in maps]


METHOD = Cut
