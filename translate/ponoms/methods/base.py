"""What a method is, and what the loop offers to its step."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

from torch import Tensor, nn

from ponoms.methods.judges import Judges
from ponoms.methods.recipe import Recipe
from ponoms.networks.architecture import Architecture, Generator
from ponoms.networks.initialise import draw_weights
from ponoms.weights.model_file import ModelSpec

Losses = dict[str, Tensor]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Group:
    """Parameters with an optimiser of their own."""

    parameters: list[nn.Parameter]
    rate_factor: float = 1.0
    clip: float | None = None


class StepTools(Protocol):
    """How a step runs is the loop's business; none of these changes what it computes."""

    def update(self, group: str, loss: Tensor) -> None:
        """Take one optimiser step of that group down the loss."""

    def each(self, network: Callable[[Tensor], Any], *inputs: Tensor) -> list[Any]:
        """`[network(x) for x in inputs]`, perhaps as one batch."""

    def both(
        self, first: Callable[[], Result], second: Callable[[], Result]
    ) -> tuple[Result, Result]:
        """`first(), second()`, perhaps at the same time."""


class Method(nn.Module):
    """Networks, losses and one step.

    A step must be fit for a CUDA graph: fixed shapes, no value read back to Python, random numbers
    from torch on the device, and all state in parameters and buffers that are changed in place.
    """

    paired: ClassVar[bool]  # whether it trains on partners that show the same scene
    two_way: ClassVar[bool]  # whether it also learns to go back
    generator: ClassVar[str | None] = None  # where the method has networks of its own
    weight_decay: ClassVar[float] = 0.0
    batches_per_step: ClassVar[int] = 1
    recipes: ClassVar[dict[str, dict[str, Any]]]  # the settings that each recipe changes

    def __init__(self, spec: ModelSpec, recipe: Recipe, judges: Judges) -> None:
        super().__init__()
        self.recipe, self.judges = recipe, judges
        # Typed as Any, because a ModuleDict's items would lose their own methods.
        self.generators: Any = spec.make_generators()
        self.adversaries: Any = nn.ModuleDict()

    @classmethod
    def defaults(cls, given: Recipe) -> dict[str, Any]:
        """The settings that follow from those that were given."""
        return cls.recipes[given.recipe]

    @classmethod
    def misfits(cls, recipe: Recipe) -> Iterator[str]:
        """Why it cannot train with these settings, each as the end of a sentence."""
        if recipe.perceptual != "none" and not cls.paired:
            yield "does not use paired data, which --perceptual needs"

    @classmethod
    def architecture(cls, recipe: Recipe) -> Architecture:
        return Architecture(
            generator=cls.generator or recipe.generator,
            shortcut=recipe.shortcut,
            norm=recipe.norm,
            width=recipe.width,
            blocks=recipe.blocks,
            levels=int(math.log2(math.gcd(recipe.size, 256))),
            dropout=recipe.dropout,
        )

    @classmethod
    def default_weights(cls, recipe: Recipe) -> dict[str, float]:
        """The weight of each of the generators' loss terms."""
        raise NotImplementedError

    def initialise(self, seed: int) -> None:
        for name, network in self.named_children():
            if network is not self.generators:
                draw_weights(network, seed, name)
        for way, generator in self.generators.items():
            self.initialise_generator(generator, seed, way)

    def initialise_generator(self, generator: Generator, seed: int, way: str) -> None:
        generator.initialise(seed, f"generators.{way}")

    def groups(self) -> dict[str, Group]:
        return {
            "generators": Group([*self.generators.parameters()]),
            "discriminators": Group([*self.adversaries.parameters()]),
        }

    def step(self, real_a: Tensor, real_b: Tensor, tools: StepTools) -> Losses:
        """Update every group, and return the unweighted loss terms."""
        raise NotImplementedError

    def weighted(self, terms: Losses) -> Tensor:
        return total({name: self.recipe.loss_weights[name] * term for name, term in terms.items()})


def total(terms: Losses) -> Tensor:
    first, *rest = terms.values()
    return sum(rest, first)


def merged(*parts: Losses) -> Losses:
    """Add up terms of the same name, as from two directions."""
    terms: Losses = {}
    for part in parts:
        for name, term in part.items():
            terms[name] = terms[name] + term if name in terms else term
    return terms


FAST = {"ema": 0.998, "diff_augment": True, "critic": True, "steps": 10_000}
