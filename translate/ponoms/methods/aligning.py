"""Letting a paired loss find each crop's shift."""

import torch
from torch import Tensor

from ponoms.data.batches import Batch
from ponoms.layers.alignment import best_corners, edges, windows_at

UNALIGNED_SHARE = 0.15  # of a run from random weights, whose outputs look like no target


def aligned(target: Tensor, output: Tensor, mask: Tensor | None, is_early: Tensor) -> Tensor:
    """The window of a target with a margin that fits the output best; at first, its middle."""
    height, width = output.shape[2:]
    margin = (target.shape[2] - height) // 2
    if not margin:
        return target
    corners = torch.where(is_early, margin, best_corners(output, target))
    window = windows_at(target, corners, height, width)
    return window if mask is None else window * mask


def in_line(batch: Batch, guesses: Tensor | None = None) -> Batch:
    """With the windows of its targets that fit the guesses best, or else the inputs' edges."""
    source, target, mask = batch
    if target.shape[2:] == source.shape[2:]:
        return batch
    pair = (edges(x.numpy()) for x in (source, target)) if guesses is None else (guesses, target)
    return Batch(source, windows_at(target, best_corners(*pair), *source.shape[2:]), mask)
