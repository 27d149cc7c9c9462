"""Holding the share of an image that an unpaired model changes, however long it trains."""

import math

import torch
from torch import Tensor, nn

from ponoms.networks.resampling import block_means

FAINT_CHANGE = 0.06  # 8 grey levels: a change of that much counts half
PATCH = 4
# Change is free at first, or nothing would ever change. Its price then rises for as long.
FREE_SHARE, MOST_FREE_STEPS = 0.2, 200
SETTLING_STEPS = 200
SURCHARGE_RATE = 0.02  # a step, for an area of twice the limit
HIGHEST_FACTOR = 6


def changed_area(source: Tensor, fake: Tensor) -> Tensor:
    """Roughly the share of each image that changed, by whatever amount. So a place is either left
    as it is or changed in earnest, and a slight tint does not pay."""
    change = block_means((fake.float() - source).abs().mean(1, keepdim=True), PATCH)
    return (change / (change + FAINT_CHANGE)).mean((1, 2, 3))


class AreaPrice(nn.Module):
    """A generator that grows stronger comes to afford any fixed price. So the area that it settles
    at under the plain price becomes a limit, and the price rises while that is exceeded."""

    share: Tensor  # of the plain price that is due, until the area has settled
    settling_steps: Tensor
    limit: Tensor
    log_surcharge: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("share", torch.zeros(()), persistent=False)
        for name in ("settling_steps", "limit", "log_surcharge"):
            self.register_buffer(name, torch.zeros(()))

    def begin_step(self, step: int, steps: int) -> None:
        free_steps = min(FREE_SHARE * steps, MOST_FREE_STEPS)
        self.share.fill_(min(max(step / free_steps - 1, 0), 1))

    def forward(self, area: Tensor) -> Tensor:
        """Give the area itself, for the log, with a gradient that is scaled by the price."""
        measured = area.detach()
        is_settled = self.settling_steps >= SETTLING_STEPS
        price = torch.where(is_settled, self.log_surcharge.exp(), self.share)
        self._follow(measured, is_settled)
        return measured + price * (area - measured)

    def _follow(self, area: Tensor, is_settled: Tensor) -> None:
        is_settling = (self.share >= 1) & ~is_settled
        self.settling_steps += is_settling
        self.limit += is_settling * (area - self.limit) / self.settling_steps.clamp(min=1)
        excess = area / self.limit.clamp(min=1e-3) - 1
        self.log_surcharge += is_settled * SURCHARGE_RATE * excess
        self.log_surcharge.clamp_(0, math.log(HIGHEST_FACTOR))
