"""Trained heads that score each token of the frozen DINOv2."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.networks.dino import FEATURES, TAPS


def _head() -> list[nn.Module]:
    return [nn.Linear(FEATURES, 256), nn.LeakyReLU(0.2), nn.Linear(256, 1)]


class LastTokenCritic(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(*_head())

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, -1])


class LayeredCritic(nn.Module):
    """A head on each of the deepest taps. The shallower ones judge texture."""

    def __init__(self, taps: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Sequential(*_head()) for _ in range(taps))

    def forward(self, tokens: Tensor) -> Tensor:
        taps = functional.layer_norm(tokens[:, TAPS - len(self.heads) : TAPS], (FEATURES,))
        return torch.stack(
            [head(tap) for head, tap in zip(self.heads, taps.unbind(1), strict=True)]
        )


def make_critic(taps: int) -> nn.Module:
    return LastTokenCritic() if taps == 1 else LayeredCritic(taps)
