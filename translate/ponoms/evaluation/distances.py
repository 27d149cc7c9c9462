"""Scores of image pairs and of feature sets, all through torchmetrics."""

import warnings

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torchmetrics.functional import mean_absolute_error
from torchmetrics.functional.image import (
    peak_signal_noise_ratio,
    structural_similarity_index_measure,
)
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

HIGHEST_PSNR = 100.0  # equal images would give infinity, which no mean or JSON can hold
SSIM_WINDOW = 11
SMALLEST_SIDE = SSIM_WINDOW + 1


def pixel_score(name: str, output: Tensor, other: Tensor, valid: np.ndarray | None = None) -> float:
    """For one image and its target or input, each 1×C×H×W in [-1, 1]; scored on [0, 1], and only
    where it is valid."""
    # SSIM's variances are small differences of large sums, which a GPU's TF32 convs would drown.
    output, other = ((image.cpu().double() + 1) / 2 for image in (output, other))
    if name in ("l1", "psnr"):
        output, other = (
            x.flatten() if valid is None else x[..., torch.from_numpy(valid)].flatten()
            for x in (output, other)
        )
    if name == "l1":
        return float(mean_absolute_error(output, other))
    if name == "psnr":
        return min(float(peak_signal_noise_ratio(output, other, data_range=1.0)), HIGHEST_PSNR)
    if name == "structure":  # SSIM without its brightness term, on the mean of the bands
        output, other = output.mean(1, keepdim=True), other.mean(1, keepdim=True)
    if valid is not None:
        return _ssim_where_valid(output, other, valid, brightness=name == "ssim")
    ssim, structure = structural_similarity_index_measure(
        output, other, data_range=1.0, return_contrast_sensitivity=True
    )
    return float(structure if name == "structure" else ssim)


def _ssim_where_valid(output: Tensor, other: Tensor, valid: np.ndarray, brightness: bool) -> float:
    """Over the windows that touch no gap, if any. A huge k1 makes the brightness term 1."""
    _, similarity = structural_similarity_index_measure(
        output, other, data_range=1.0, return_full_image=True, k1=0.01 if brightness else 1e4
    )
    whole = ndimage.minimum_filter(valid, SSIM_WINDOW)
    return float(similarity[..., torch.from_numpy(whole if whole.any() else valid)].mean())


class _Given(nn.Identity):
    """Hands torchmetrics features that are computed already."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features


def frechet_distance(fake: Tensor, real: Tensor) -> float:
    fake, real = fake.double(), real.double()
    both = torch.cat([fake, real])
    if len(both) < both.shape[1]:
        # A rotation changes no distance, and few images span few dimensions: far quicker.
        basis = torch.linalg.qr(both.T).Q
        fake, real = fake @ basis, real @ basis
    metric = FrechetInceptionDistance(_Given(fake.shape[1]))
    metric.update(fake, real=False)
    metric.update(real, real=True)
    return max(float(metric.compute()), 0.0)


def kernel_distance(fake: Tensor, real: Tensor) -> float:
    size = min(len(fake), len(real), 1000)
    subsets = 1 if len(fake) == len(real) == size else 50
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        metric = KernelInceptionDistance(_Given(fake.shape[1]), subsets, size)
        metric.update(fake.double(), real=False)
        metric.update(real.double(), real=True)
        return float(metric.compute()[0])
