"""Letting a paired loss find each crop's shift."""

import torch
from torch import Tensor

from ponoms.layers.alignment import best_corners, windows_at

UNALIGNED_SHARE = 0.15  # of a run: first the output has to look like its target at all


def aligned(target: Tensor, output: Tensor, progress: Tensor, mask: Tensor | None) -> Tensor:
    """The window of a target with a margin that fits the output best."""
    height, width = output.shape[2:]
    margin = (target.shape[2] - height) // 2
    if not margin:
        return target
    corners = torch.where(progress < UNALIGNED_SHARE, margin, best_corners(output, target))
    window = windows_at(target, corners, height, width)
    return window if mask is None else window * mask
