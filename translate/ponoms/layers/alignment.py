"""Finding where an image lies within a slightly larger one, in whole pixels."""

from itertools import pairwise, product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

LEAST_VARIANCE = 1e-12
CENTRE_BIAS = 1e-4  # for each pixel of shift, so that a flat image is not moved


def correlations(image: Tensor, wide: Tensor) -> Tensor:
    """Of N×C×H×W with each window of N×C×(H+2m)×(W+2m): N×(2m+1)×(2m+1), from -1 to 1."""
    image, wide = (x.float() - x.float().mean((2, 3), keepdim=True) for x in (image, wide))
    size, (height, width) = wide.shape[2:], image.shape[2:]

    def slid(values: Tensor, kernel: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(values) * torch.fft.rfft2(kernel, size).conj()
        return torch.fft.irfft2(spectrum, size)[..., : size[0] - height + 1, : size[1] - width + 1]

    ones = torch.ones_like(image[:1, :1])
    spread = slid(wide.square(), ones) - slid(wide, ones).square() / (height * width)
    variances = spread.sum(1).clamp(min=0) * image.square().sum((1, 2, 3))[:, None, None]
    return slid(wide, image).sum(1) / (variances + LEAST_VARIANCE).sqrt()


@torch.no_grad()
def best_corners(image: Tensor, wide: Tensor) -> Tensor:
    """N×2: the top and left of the window that correlates best."""
    scores = correlations(image, wide)
    side = scores.shape[2]
    distance = (torch.arange(side, device=scores.device) - side // 2).abs()
    best = (scores - CENTRE_BIAS * (distance[:, None] + distance)).flatten(1).argmax(1)
    return torch.stack([best // side, best % side], 1)


def edges(images: np.ndarray) -> Tensor:
    """Of N×C×H×W: N×1×H×W, their strength less its slow changes. Two kinds of image share them."""
    values = np.nan_to_num(images[:, :8].astype(np.float32), posinf=0, neginf=0)
    gradients = ndimage.gaussian_gradient_magnitude(values, 1.5, axes=(2, 3))
    strength = np.sqrt(gradients.mean(1, keepdims=True))
    return torch.from_numpy(strength - ndimage.gaussian_filter(strength, 4, axes=(2, 3)))


def windows_at(wide: Tensor, corners: Tensor, height: int, width: int) -> Tensor:
    rows = corners[:, 0, None] + torch.arange(height, device=wide.device)
    columns = corners[:, 1, None] + torch.arange(width, device=wide.device)
    wide = wide.gather(2, rows[:, None, :, None].expand(-1, wide.shape[1], -1, wide.shape[3]))
    return wide.gather(3, columns[:, None, None, :].expand(-1, wide.shape[1], height, -1))


def moved_to_fit(
    target: np.ndarray, mask: np.ndarray, output: np.ndarray, shift: int, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """A C×H×W target and its H×W mask, with each block of about `side` pixels moved by up to
    `shift`. What comes in from beyond the edge is masked."""
    wide = np.pad(target, [(0, 0), (shift, shift), (shift, shift)], "reflect")
    wide_mask, moved, known = np.pad(mask, shift), target.copy(), mask.copy()
    cuts = (np.linspace(0, n, max(n // side, 1) + 1).astype(int) for n in mask.shape)
    for (top, bottom), (left, right) in product(*map(pairwise, cuts)):
        block = np.s_[..., top:bottom, left:right]
        around = wide[:, top : bottom + 2 * shift, left : right + 2 * shift]
        pair = (torch.from_numpy(x.copy())[None] for x in (output[block], around))
        down, across = best_corners(*pair)[0].tolist()
        place = np.s_[..., top + down : bottom + down, left + across : right + across]
        moved[block], known[block] = wide[place], mask[block] & wide_mask[place]
    return moved, known
