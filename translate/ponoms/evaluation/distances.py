"""Scores of image pairs and of feature sets, all through torchmetrics."""

import warnings

import torch
from torch import Tensor, nn
from torchmetrics.functional import mean_absolute_error
from torchmetrics.functional.image import (
    peak_signal_noise_ratio,
    structural_similarity_index_measure,
)
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

HIGHEST_PSNR = 100.0  # equal images would give infinity, which no mean or JSON can hold
SMALLEST_SIDE = 12  # SSIM's window has to fit


def pixel_score(name: str, output: Tensor, other: Tensor) -> float:
    """For one image and its target or input, each 1×C×H×W in [-1, 1]; scored on [0, 1]."""
    # SSIM's variances are small differences of large sums, which a GPU's TF32 convs would drown.
    output, other = ((image.cpu().double() + 1) / 2 for image in (output, other))
    if name == "l1":
        return float(mean_absolute_error(output.flatten(), other.flatten()))
    if name == "psnr":
        return min(float(peak_signal_noise_ratio(output, other, data_range=1.0)), HIGHEST_PSNR)
    if name == "structure":  # SSIM without its brightness term, on the mean of the bands
        output, other = output.mean(1, keepdim=True), other.mean(1, keepdim=True)
    ssim, structure = structural_similarity_index_measure(
        output, other, data_range=1.0, return_contrast_sensitivity=True
    )
    return float(structure if name == "structure" else ssim)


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
