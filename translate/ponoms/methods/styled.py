"""What MUNIT and DRIT share: generators of their own, their limits, how they start, and quick."""

from collections.abc import Iterator
from typing import Any, ClassVar

from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.methods.adversarial import COPYING, FAST, QUICK, AdversarialMethod
from ponoms.networks.architecture import Generator
from ponoms.networks.by_name import ByName
from ponoms.networks.discriminators import MultiScaleDiscriminator, PatchGAN
from ponoms.networks.resampling import block_means
from ponoms.networks.styled import StyledGenerator
from ponoms.settings.choices import Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec

STYLE_GAP = 0.2  # 25 grey levels, for each unit between two styles' numbers
STYLE_PATCH = 8


def sameness(first: Tensor, second: Tensor, style_step: Tensor) -> Tensor:
    """How far two outputs of one content fall short of the gap that their styles call for. It looks
    at patches, since noise would be the cheapest way to differ."""
    gap = block_means(first.float() - second, STYLE_PATCH).abs().mean((1, 2, 3))
    return (STYLE_GAP * style_step.abs().mean(1) - gap).relu().mean()


class StyledMethod(AdversarialMethod):
    generators: ByName[StyledGenerator]
    sides = Sides.TWO_SETS
    two_way = True
    contents = ("none", "self_similarity")
    weight_decay = 1e-4
    shaping_recipes = ("fast", "quick")
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"blocks": 4, "lr": 1e-4, "epochs": 200},
        "fast": FAST | {"blocks": 4, "lr": 3e-4, "batch_size": 2},
        "quick": {name: value for name, value in QUICK.items() if name != "generator"}
        | COPYING
        | {"width": 16, "blocks": 2, "content": "self_similarity"}
        | {"lr": 3e-3, "head_rate": 0.1, "discriminator_rate": 0.15},
    }

    @classmethod
    def conflicts(cls, recipe: Recipe) -> Iterator[Phrase]:
        yield from super().conflicts(recipe)
        if recipe.generator != "resnet":
            yield Phrase("has its own generator; drop {generator}")
        if recipe.size < 64:
            yield Phrase("needs {size} or more for its three discriminator scales", size=64)

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        weights = {"gan": 1.0, "critic": 0.5, "sameness": 0.0}
        if recipe.recipe == "quick":
            weights = {"gan": 0.5, "critic": 2.0, "sameness": 5.0}
        if recipe.content == "self_similarity":  # a style may repaint everything
            weights |= {"self_similarity": 10.0, "pixel": 0.35, "changed_area": 0.0}
        return weights

    def new_discriminator(self, spec: ModelSpec, bands: int) -> nn.Module:
        """The published one has no norm, and learns next to nothing in a few hundred steps."""
        arch = spec.architecture
        if self.recipe.recipe == "quick":
            return PatchGAN(bands, arch.width, arch.norm, spec.size)
        return MultiScaleDiscriminator(bands, arch.width)

    def initialise_generator(self, generator: Generator, seed: int, way: str) -> None:
        # Both domains start from one content space. Unrelated ones often settle on negatives of
        # each other, which no loss of MUNIT or DRIT objects to.
        super().initialise_generator(generator, seed, "a_to_b")
