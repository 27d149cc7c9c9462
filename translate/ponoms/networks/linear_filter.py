"""The best linear filter from inputs to targets, so that a network learns only the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

FILTER_SIZE = 9
STRIDE = 3  # between the pixels that it is fitted on
SPARSE = 0.125  # with targets at a smaller share of the pixels, all of those count
MOST_TAPS = 1500  # with many bands, each gets a smaller neighbourhood
RIDGE = 1e-4  # as a share of the inputs' variance


class LinearFilter(nn.Conv2d):
    """It is fitted once, and stays in float32, so the input keeps its precision through it."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2, padding_mode="replicate")
        self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())

    @torch.no_grad()
    def fit(self, batches: Iterable[tuple[Tensor, Tensor, Tensor | None]]) -> None:
        """By least squares, for as many of its first outputs as the targets have channels."""
        full, inputs = self.kernel_size[0], self.in_channels
        size = next((n for n in range(full, 1, -2) if inputs * n * n <= MOST_TAPS), 1)
        products = torch.zeros((), dtype=torch.float64)
        for batch in batches:
            rows = _rows(*batch, size)
            products = products + rows.T @ rows
        means = products[-1] / products[-1, -1].clamp(min=1)
        covariance = products / products[-1, -1].clamp(min=1) - means[:, None] * means
        taps = inputs * size * size
        ridge = RIDGE * covariance.diagonal()[:taps].mean() + 1e-12
        system = covariance[:taps, :taps] + ridge * torch.eye(taps)
        weights = torch.linalg.solve(system, covariance[:taps, taps:-1]).T
        kernels = functional.pad(weights.reshape(-1, inputs, size, size), [(full - size) // 2] * 4)
        assert self.bias is not None
        self.weight[: len(weights)] = kernels
        self.bias[: len(weights)] = means[taps:-1] - weights @ means[:taps]


def _rows(source: Tensor, target: Tensor, mask: Tensor | None, size: int) -> Tensor:
    """List for some pixels with a target: their neighbourhood, their target, and 1."""
    stride = STRIDE if mask is None or mask.mean() > SPARSE else 1
    windows = source.unfold(2, size, stride).unfold(3, size, stride).permute(0, 2, 3, 1, 4, 5)
    rows, columns = (slice(size // 2, n - size // 2, stride) for n in source.shape[2:])
    targets = target[:, :, rows, columns].permute(0, 2, 3, 1)
    known = torch.ones_like(targets[..., 0]) if mask is None else mask[:, 0, rows, columns]
    neighbours = windows[known > 0].flatten(1)
    return torch.cat([neighbours, targets[known > 0], torch.ones(len(neighbours), 1)], 1).double()
