"""Moment shortcuts: giving a decoder the moments that PONO took from the encoder."""

from typing import Any

import torch
from torch import Tensor, nn

from ponoms.layers.norms import make_norm
from ponoms.settings.choices import NormName


def moment_shortcut(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """The inverse of `pono`: `x * std + mean`."""
    return x * std + mean


class MomentShortcut(nn.Module):
    """`moment_shortcut` as a module."""

    def forward(self, x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
        return moment_shortcut(x, mean, std)


class DynamicMomentShortcut(nn.Module):
    """Predicts a shift and a scale per channel from the moments.

    `x` has `channels` channels and twice the height and width of `mean` and `std`.
    """

    def __init__(self, channels: int, norm: NormName = "instance") -> None:
        super().__init__()
        self.channels = channels
        self.predict: Any = nn.Sequential(
            nn.ConvTranspose2d(2, channels, 3, stride=2, padding=1, output_padding=1),
            make_norm(norm, channels),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, 3, padding=1),
            nn.ReLU(),
        )

    def forward(self, x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
        moments = torch.cat([mean, std], 1).type_as(self.predict[0].weight)
        predicted = self.predict(moments)
        return moment_shortcut(x, predicted[:, : self.channels], predicted[:, self.channels :])
