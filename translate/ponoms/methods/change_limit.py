"""Holding an unpaired model to the places that it changes, however long it trains.

Two sets differ in more than is meant: photos of horses show more sky than those of zebras. A
generator learns the main difference first. Left to go on, it comes to afford any price on change,
and paints grass over the sky.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.methods.changed_area import FAINT_CHANGE, MOST_FREE_STEPS, patch_changes
from ponoms.networks.architecture import Generator
from ponoms.networks.averaging import move_towards
from ponoms.networks.colour import with_bands

SETTLING_BEGINS = 2 * MOST_FREE_STEPS  # when change has its full price
SETTLED_AT = SETTLING_BEGINS + 200
REACH = 1 / 16  # of the image's side


def allowed_change(settled_change: Tensor) -> Tensor:
    """A bold change may double and spread a little, but a faint tint may not grow."""
    reach = max(round(REACH * settled_change.shape[-1]), 1)
    nearby = functional.max_pool2d(settled_change, 2 * reach + 1, 1, reach)
    return nearby + (nearby - FAINT_CHANGE).relu()


class ChangeLimit(nn.Module):
    """Keeps the generator as it was when it had settled, to say where each image may change."""

    steps: Tensor  # that the generator has taken on these images

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.settled = copy.deepcopy(generator).requires_grad_(False).eval()
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, generator: Generator, source: Tensor, fake: Tensor) -> Tensor:
        """Count a step, and give the mean change beyond the limit: zero until it has settled."""
        self._follow(generator)
        with torch.no_grad():
            as_settled = self.settled(source)
        source = with_bands(source, fake.shape[1])
        allowed = allowed_change(patch_changes(source, as_settled))
        return (self.steps > SETTLED_AT) * (patch_changes(source, fake) - allowed).relu().mean()

    def _follow(self, generator: Generator) -> None:
        """Take the mean of the weights while they settle, since those of one step jitter."""
        self.steps += 1
        rate = (self.steps <= SETTLED_AT) / (self.steps - SETTLING_BEGINS).clamp(min=1)
        move_towards(self.settled.parameters(), generator.parameters(), rate)
