"""Running means of weights."""

from collections.abc import Iterable

import torch
from torch import Tensor


@torch.no_grad()
def move_towards(averages: Iterable[Tensor], currents: Iterable[Tensor], rate: Tensor) -> None:
    """The rate is a tensor, so that a CUDA graph sees it change."""
    averages = [*averages]
    moves = torch._foreach_sub([*currents], averages)
    torch._foreach_mul_(moves, rate)
    torch._foreach_add_(averages, moves)
