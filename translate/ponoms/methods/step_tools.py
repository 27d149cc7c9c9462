"""What the loop offers to a method's step, and the sums of its loss terms."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from torch import Tensor

Losses = dict[str, Tensor]
Result = TypeVar("Result")


class StepTools(Protocol):
    """How a step runs is the loop's business; none of these changes what it computes."""

    mask: Tensor | None  # of the batch: N×1×H×W, 0 at no-data

    def update(self, group: str, loss: Tensor) -> None:
        """Take one optimiser step of that group down the loss."""

    def each(self, network: Callable[[Tensor], Result], *inputs: Tensor) -> list[Result]:
        """`[network(x) for x in inputs]`, perhaps as one batch."""

    def both(
        self, first: Callable[[], Result], second: Callable[[], Result]
    ) -> tuple[Result, Result]:
        """`first(), second()`, perhaps at the same time."""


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
