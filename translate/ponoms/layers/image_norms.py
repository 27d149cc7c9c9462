"""Norms that take statistics from the whole of each image, and can be told them instead."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.layers.precision import at_least_float32

EPS = 1e-5
POSITIONS_AT_ONCE = 2048  # keeps them in the processor's cache


class WholeImageNorm(nn.Module):
    """A norm whose result at one position depends on all others. Tiling has to know of these."""

    def given(self, tile: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        """Normalise a tile of an image whose channels have this mean and biased variance."""
        raise NotImplementedError


def channel_moments(flat: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and biased variance of positions × channels. A blank map's mean is exact: norm after
    norm would blow its rounding error up into a pattern."""
    rough, sums = flat.mean(0), []
    for part in flat.split(POSITIONS_AT_ONCE if flat.is_cpu else len(flat)):
        offsets = part - rough
        sums.append(torch.stack([offsets.sum(0), offsets.square_().sum(0)]))
    error, square = torch.stack(sums).sum(0) / len(flat)
    return rough + error, (square - error.square()).clamp(min=0)


def standardise_groups(tile: Tensor, mean: Tensor, variance: Tensor, groups: int) -> Tensor:
    """Standardise by groups of channels, pooling per-channel statistics (law of total variance)."""
    means, variances = mean.view(groups, -1), variance.view(groups, -1)
    group_mean = means.mean(1, keepdim=True)
    group_variance = (variances + (means - group_mean).square()).mean(1, keepdim=True)
    shift, scale = (
        statistic.expand_as(means).reshape(-1, 1, 1).to(tile)
        for statistic in (group_mean, (group_variance + EPS).rsqrt())
    )
    return (tile - shift).mul_(scale)


class GroupNorm(WholeImageNorm):
    """Group norm, which is layer norm with one group and instance norm with one per channel."""

    def __init__(self, groups: int, channels: int, affine: bool = True) -> None:
        super().__init__()
        self.groups, self.channels = groups, channels
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None

    def forward(self, x: Tensor) -> Tensor:
        # CUDA's kernel gives each group of an image one thread block: too few, with one group.
        if torch.compiler.is_compiling() or (x.is_cuda and self.groups == 1):
            return self._from_reductions(x)
        # torch's channels-last kernel sums squares in float32, which fails on large images.
        # On the CPU in bfloat16, it is also twenty times slower.
        x = x if self.training and not (x.is_cpu and x.dtype == torch.bfloat16) else x.contiguous()
        if x.is_cuda:  # autocast would widen the maps; the kernel sums in float32 by itself
            with torch.autocast("cuda", enabled=False):
                affine = [None if p is None else p.to(x.dtype) for p in (self.weight, self.bias)]
                return functional.group_norm(x, self.groups, affine[0], affine[1], EPS)
        return functional.group_norm(x, self.groups, self.weight, self.bias, EPS)

    def given(self, tile: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        return self._affine(standardise_groups(tile, mean, variance, self.groups))

    def _from_reductions(self, x: Tensor) -> Tensor:
        """Plain reductions fuse with their neighbours when compiled, and keep the memory layout."""
        grouped = at_least_float32(x).unflatten(1, (self.groups, -1))
        variance, mean = torch.var_mean(grouped, (2, 3, 4), correction=0, keepdim=True)
        standard = (grouped - mean) * (variance + EPS).rsqrt()
        return self._affine(standard.flatten(1, 2)).to(x.dtype)

    def _affine(self, x: Tensor) -> Tensor:
        if self.weight is None or self.bias is None:
            return x
        return x * self.weight.view(-1, 1, 1) + self.bias.view(-1, 1, 1)
