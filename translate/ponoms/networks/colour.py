"""Showing images of any band count to networks that were trained on photographs."""

import torch
from torch import Tensor, nn


def as_three_channels(x: Tensor) -> Tensor:
    """Repeat grey, and average many bands in three runs of neighbours."""
    bands = x.shape[1]
    if bands == 3:
        return x
    runs = [x[:, i * bands // 3 : -(-(i + 1) * bands // 3)] for i in range(3)]
    return torch.stack([run.mean(1) for run in runs], 1)


class ImageNetInput(nn.Module):
    """From any number of bands in [-1, 1] to standardised RGB."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in (("mean", [0.485, 0.456, 0.406]), ("std", [0.229, 0.224, 0.225])):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return ((as_three_channels(x) + 1) / 2 - self.mean) / self.std
