"""What a method is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.data.batches import Batch
from ponoms.data.domain import Domain
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.step_tools import Losses, StepTools, total
from ponoms.networks.architecture import Architecture, Generator
from ponoms.networks.generators import GENERATORS
from ponoms.networks.initialise import draw_weights
from ponoms.settings.choices import PredictionName, Sides
from ponoms.settings.recipe import Recipe
from ponoms.weights.model_file import ModelSpec


@dataclass(frozen=True)
class Group:
    """Parameters with an optimiser of their own."""

    parameters: list[nn.Parameter]
    rate_factor: float = 1.0
    clip: float | None = None
    adam_only: Sequence[nn.Parameter] = ()  # those of them that Muon must leave alone
    adam_factor: float = 1.0  # on the rate of all that Muon leaves to Adam


class Method(nn.Module):
    """Networks, losses and one step.

    A step must be fit for a CUDA graph: fixed shapes, no value read back to Python, random numbers
    from torch on the device, and all state in parameters and buffers that are changed in place.
    """

    progress: Tensor  # the share of the run that is done

    sides: ClassVar[Sides]
    two_way: ClassVar[bool]  # whether it also learns to go back
    generator: ClassVar[str | None] = None  # where the method has networks of its own
    contents: ClassVar[tuple[str, ...]] = ("none",)  # the values of --content that it takes
    weight_decay: ClassVar[float] = 0.0
    batches_per_step: ClassVar[int] = 1
    shaping_recipes: ClassVar[tuple[str, ...]] = ("quick",)  # which shape the initial weights
    recipes: ClassVar[dict[str, dict[str, Any]]]  # the settings that each recipe changes

    def __init__(self, spec: ModelSpec, recipe: Recipe, frozen: FrozenNetworks) -> None:
        super().__init__()
        self.recipe, self.frozen = recipe, frozen
        self.generators = spec.make_generators()
        self.register_buffer("progress", torch.zeros(()), persistent=False)

    @classmethod
    def defaults(cls, given: Recipe) -> dict[str, Any]:
        """Give the settings that follow from those that were given."""
        settings = cls.recipes[given.recipe]
        stated = "generator" in given.model_fields_set
        generator = given.generator if stated else settings.get("generator", given.generator)
        # The published recipes download nothing.
        offline = {"encoder": "scratch"} if given.recipe == "paper" else {}
        return GENERATORS[generator].defaults | settings | offline

    @classmethod
    def conflicts(cls, recipe: Recipe) -> Iterator[Phrase]:
        """Say why it cannot train with these settings, each as the end of a sentence."""
        if recipe.perceptual != "none" and cls.sides is not Sides.PAIRS:
            yield Phrase("does not use paired data, which {perceptual} needs")
        if recipe.content not in cls.contents:
            yield Phrase("takes {content} {}", " or ".join(cls.contents))
        if recipe.generator == "restorer" and cls.prediction(Domain()) == "image":
            yield Phrase("cannot train {generator}", generator="restorer")
        if recipe.encoder == "imagenet" and recipe.generator != "light":
            yield Phrase(
                "takes {encoder} only with {generator}", encoder="imagenet", generator="light"
            )

    @classmethod
    def unused_settings(cls, recipe: Recipe) -> set[str]:
        """Name the settings that change nothing, given the others."""
        is_unused = {
            ("perceptual",): cls.sides is not Sides.PAIRS,
            ("content",): cls.contents == ("none",),
            ("generator",): cls.generator is not None,
            ("encoder",): recipe.generator != "light",
            ("blocks",): recipe.generator == "unet",
            ("head_rate", "muon_discriminators"): recipe.optimizer != "muon",
            ("repeats",): True,
            ("denoise_first",): not recipe.denoise_first,
            ("critic_taps",): not recipe.critic,
            ("dino_size", "dino_blocks"): "dino" not in recipe.trained_against,
        }
        return {name for names, unused in is_unused.items() if unused for name in names}

    @classmethod
    def idle_terms(cls, recipe: Recipe, target: Domain) -> set[str]:
        """Name those of the default weights' terms that a step will not have."""
        return set() if recipe.critic else {"critic"}

    @classmethod
    def architecture(cls, recipe: Recipe) -> Architecture:
        generator = cls.generator or recipe.generator
        return Architecture(
            generator=generator,
            shortcut=recipe.shortcut,
            norm=recipe.norm,
            width=recipe.width,
            blocks=recipe.blocks,
            levels=int(math.log2(math.gcd(recipe.size, 256))),
            dropout=recipe.dropout,
            encoder=recipe.encoder,
            denoises_first=recipe.denoise_first,
            adds_input=GENERATORS[generator].can_add_input and cls.sides is Sides.TWO_SETS,
        )

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        """Give the weight of each of the generators' loss terms."""
        raise NotImplementedError

    @classmethod
    def prediction(cls, target: Domain) -> PredictionName:
        return "image"

    def start_from(self, batches: Iterator[Batch]) -> None:
        """Set what a new run can take straight from its data, before the first step."""

    def go_on_from(self, batches: Iterator[Batch]) -> None:
        """Likewise, where the generators have the weights of another model."""

    def begin_step(self, step: int, steps: int) -> None:
        """Set what varies with the step, in tensors, since a CUDA graph must see it change."""
        self.progress.fill_(step / steps)

    def initialise(self, seed: int) -> None:
        for name, network in self.named_children():
            if network is not self.generators:
                draw_weights(network, seed, name)
        for way, generator in self.generators.items():
            self.initialise_generator(generator, seed, way)

    def initialise_generator(self, generator: Generator, seed: int, way: str) -> None:
        generator.initialise(seed, f"generators.{way}")
        if self.recipe.recipe in self.shaping_recipes:
            with torch.no_grad():
                generator.shape_initial_weights(self.recipe.optimizer)
        if self.frozen.encoder_weights is not None:
            generator.get_submodule("encoder").load_state_dict(self.frozen.encoder_weights)

    def generator_side(self) -> list[nn.Module]:
        """List the networks that the generators' loss trains."""
        return [self.generators]

    def judging_networks(self) -> dict[str, nn.Module]:
        """List all that is trained besides the generators, by its name in a save."""
        return {}

    def groups(self) -> dict[str, Group]:
        trained = [
            p for part in self.generator_side() for p in part.parameters() if p.requires_grad
        ]
        heads = [p for generator in self.generators.values() for p in generator.adam_parameters()]
        return {"generators": Group(trained, adam_only=heads, adam_factor=self.recipe.head_rate)}

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        """Update every group, and return the unweighted loss terms."""
        raise NotImplementedError

    def weighted(self, terms: Losses) -> Tensor:
        """Sum the terms that the run lists, each by its weight."""
        weights = self.recipe.loss_weights
        return total({name: weights.get(name, 0) * term for name, term in terms.items()})
