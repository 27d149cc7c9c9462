"""Batch Channel Normalization (Khaled, Li, Ning and He, 2023)."""

import torch
from torch import Tensor, nn

from ponoms.layers.image_norms import GroupNorm, WholeImageNorm


class BatchChannelNorm2d(WholeImageNorm):
    """`gamma * (iota * bn(x) + (1 - iota) * ln(x)) + beta`, over (N,H,W) and over (C,H,W)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.batch = nn.BatchNorm2d(channels, affine=False)
        self.layer = GroupNorm(1, channels, affine=False)
        self.iota = nn.Parameter(torch.ones(channels))
        self.gamma = nn.Parameter(torch.ones(channels))
        self.beta = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        return self._mix(self.batch(x), self.layer(x))

    def given(self, tile: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        return self._mix(self.batch(tile), self.layer.given(tile, mean, variance))

    def _mix(self, by_batch: Tensor, by_layer: Tensor) -> Tensor:
        iota, gamma, beta = (p.view(-1, 1, 1) for p in (self.iota, self.gamma, self.beta))
        return (gamma * iota) * by_batch + (gamma * (1 - iota)) * by_layer + beta
