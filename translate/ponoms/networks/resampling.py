"""Pooling and shrinking, in forms whose gradients are right on every device."""

import torch
from torch import Tensor
from torch.nn import functional


def block_means(x: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(_fit_to_pool(x), side)


def neighbour_mean(x: Tensor, stride: int = 1) -> Tensor:
    """The mean of each 3×3 neighbourhood, as far as it lies inside the map."""
    if not x.is_cuda:
        return functional.avg_pool2d(_fit_to_pool(x), 3, stride, 1, count_include_pad=False)
    # In torch 2.11, a channels-last pool that pads has wrong gradients on CUDA (pytorch 188344).
    sums, shares = (
        functional.avg_pool2d(functional.pad(values, [1] * 4), 3, stride)
        for values in (x, torch.ones_like(x[:1, :1]))
    )
    return sums / shares


def antialiased(images: Tensor, side: int) -> Tensor:
    """Bilinear resizing to a square."""
    if not images.requires_grad:
        return _resized(images, side, side)
    # In torch 2.11 that has no backward pass on MPS, so it only makes two matrices here.
    rows, columns = (
        _resized(torch.eye(length, device=images.device)[None, None], side, length)[0, 0]
        for length in images.shape[2:]
    )
    return rows.to(images.dtype) @ images @ columns.T.to(images.dtype)


def _fit_to_pool(x: Tensor) -> Tensor:
    """On MPS, a channels-last average pool's backward pass aborts or is wrong (pytorch 175190)."""
    return x.clone(memory_format=torch.contiguous_format) if x.is_mps and x.requires_grad else x


def _resized(images: Tensor, height: int, width: int) -> Tensor:
    return functional.interpolate(images, (height, width), mode="bilinear", antialias=True)
