"""BYOL (Grill et al., 2020), with the chosen norm in both networks and in their heads."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.layers import swap_norms
from ponoms.settings.choices import NormName

HIDDEN, PROJECTED = 1024, 128
FIRST_DECAY = 0.99


class Byol(nn.Module):
    def __init__(self, backbone: nn.Module, features: int, norm: NormName) -> None:
        super().__init__()
        self.online = nn.Sequential(backbone, _head(features, norm))
        self.predictor = _head(PROJECTED, norm)
        self.target = copy.deepcopy(self.online).requires_grad_(False)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Each view's prediction of the other's target: 2 − 2 cos, in both directions."""
        cosines = [
            functional.cosine_similarity(self.predictor(self.online(x)), self.target(y))
            for x, y in ((first, second), (second, first))
        ]
        return (2 - 2 * torch.stack(cosines)).sum(0).mean()

    @torch.no_grad()
    def update_target(self, progress: float) -> None:
        rate = (1 - FIRST_DECAY) * (math.cos(math.pi * progress) + 1) / 2
        torch._foreach_lerp_([*self.target.parameters()], [*self.online.parameters()], rate)


def _head(inputs: int, norm: NormName) -> nn.Module:
    layers = [
        nn.Linear(inputs, HIDDEN),
        nn.BatchNorm1d(HIDDEN),
        nn.ReLU(),
        nn.Linear(HIDDEN, PROJECTED),
    ]
    return swap_norms(nn.Sequential(*layers), norm)
