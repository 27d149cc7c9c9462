"""What MUNIT and DRIT share: generators of their own, their limits and how they start."""

from collections.abc import Iterator

import torch

from ponoms.basics.errors import Phrase
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.networks.architecture import Generator
from ponoms.networks.by_name import ByName
from ponoms.networks.styled import StyledGenerator
from ponoms.settings.recipe import Recipe


class StyledMethod(AdversarialMethod):
    generators: ByName[StyledGenerator]
    paired = False
    two_way = True
    weight_decay = 1e-4

    @classmethod
    def conflicts(cls, recipe: Recipe) -> Iterator[Phrase]:
        yield from super().conflicts(recipe)
        if recipe.generator != "resnet":
            yield Phrase("has its own generator; drop {generator}")
        if recipe.size < 64:
            yield Phrase("needs {size} or more for its three discriminator scales", size=64)

    @torch.no_grad()
    def initialise_generator(self, generator: Generator, seed: int, way: str) -> None:
        assert isinstance(generator, StyledGenerator)
        # Both domains start from one content space. Unrelated ones often settle on negatives of
        # each other, which no loss of MUNIT or DRIT objects to.
        super().initialise_generator(generator, seed, "a_to_b")
        if self.recipe.recipe == "fast":
            generator.shape_initial_weights(self.recipe.optimizer)
