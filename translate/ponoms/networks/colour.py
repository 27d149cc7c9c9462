"""Showing images of any band count to networks that take another, such as three."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def with_bands(x: Tensor, count: int) -> Tensor:
    """Repeat bands to make more, and average runs of neighbours to make fewer."""
    bands = x.shape[1]
    if bands == count:
        return x
    runs = [x[:, i * bands // count : -(-(i + 1) * bands // count)] for i in range(count)]
    return torch.stack([run.mean(1) for run in runs], 1)


def array_with_bands(values: np.ndarray, count: int) -> np.ndarray:
    """Likewise, for one image of channels × height × width."""
    return with_bands(torch.from_numpy(values)[None], count)[0].numpy()


def as_three_channels(x: Tensor) -> Tensor:
    return with_bands(x, 3)


class ImageNetInput(nn.Module):
    """From any number of bands in [-1, 1] to standardised RGB."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = MEAN, std: Sequence[float] = STD) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return ((as_three_channels(x) + 1) / 2 - self.mean) / self.std
