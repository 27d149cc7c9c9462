"""Differentiable augmentation for discriminators (Zhao, Liu, Lin, Zhu and Han, 2020)."""

from typing import Any

import torch
from torch import Tensor


def diff_augment(first: Tensor, *others: Tensor | None) -> list[Any]:
    """Brightness ±0.25, contrast 0.75–1.25 and shifts of up to an eighth, filled with grey.

    The nth image of every batch changes alike, so pairs stay aligned. None stays None.
    """
    count, _, height, width = first.shape
    device = first.device
    brightness, contrast = (torch.rand(2, count, 1, 1, 1, device=device) - 0.5) / 2
    rows, columns = (
        torch.arange(length, device=device).view(shape)
        + torch.randint(-(length // 8), length // 8 + 1, (count, 1, 1, 1), device=device)
        for length, shape in ((height, (-1, 1)), (width, (1, -1)))
    )
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    origin = (rows.clamp(0, height - 1) * width + columns.clamp(0, width - 1)).flatten(2)

    def change(x: Tensor) -> Tensor:
        x = x + (x - x.mean((1, 2, 3), keepdim=True)) * contrast + brightness
        return x.flatten(2).gather(2, origin.expand(-1, x.shape[1], -1)).view(x.shape) * inside

    return [None if batch is None else change(batch) for batch in (first, *others)]
