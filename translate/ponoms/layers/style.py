"""Two ways for a style to act on a feature map."""

import torch
from torch import Tensor, nn

from ponoms.layers.norms import make_norm


class AdaptiveInstanceNorm(nn.Module):
    """AdaIN (Huang and Belongie, 2017): instance norm with each image's own scale and shift."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = make_norm("instance", channels)

    def forward(self, x: Tensor, affine: Tensor) -> Tensor:
        """`affine` is N×2×C: the scale, then the shift."""
        return self.norm(x) * affine[:, 0, :, None, None] + affine[:, 1, :, None, None]


class AppendStyle(nn.Module):
    """Adds a style's numbers as constant channels."""

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        planes = style[:, :, None, None].expand(-1, -1, x.shape[2], x.shape[3])
        return torch.cat([x, planes.to(x.dtype)], 1)
