"""Scores of two images, each channels × height × width in [-1, 1]. They are taken on [0, 1]."""

import math

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

HIGHEST_PSNR = 100.0  # equal images would give infinity, which no mean or JSON can hold
WEAKEST_CORRELATION = 0.1  # of any use: it explains a hundredth of the variance
SSIM_WINDOW = 11
SMALLEST_SIDE = SSIM_WINDOW + 1


def pixel_score(
    name: str, output: np.ndarray, other: np.ndarray, mask: np.ndarray | None = None
) -> float:
    """Only where it is valid. NaN where it has no meaning."""
    mask = np.ones(output.shape[1:], bool) if mask is None else mask
    if name in ("ssim", "structure"):
        # The windows that lie inside the image and touch no gap, if there are any.
        whole = ndimage.minimum_filter(mask, SSIM_WINDOW, mode="constant")
        return float(similarity_map(name, output, other)[whole if whole.any() else mask].mean())
    output, other = (_unit(image[:, mask]) for image in (output, other))
    if name == "l1":
        return float(np.abs(output - other).mean())
    if name == "psnr":
        return -10 * math.log10(max(np.square(output - other).mean(), 10 ** (-HIGHEST_PSNR / 10)))
    return correlation(output, other)


def similarity_map(name: str, output: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With Wang's settings. `structure` is on the bands' mean, and a huge K1 drops brightness."""
    pair = [_unit(x.mean(0, keepdims=True) if name == "structure" else x) for x in (output, other)]
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    k1 = 1e4 if name == "structure" else 0.01
    found = structural_similarity(*pair, data_range=1, channel_axis=0, full=True, K1=k1, **window)
    return found[1].mean(0)


def correlation(output: np.ndarray, target: np.ndarray) -> float:
    """Pearson's, averaged over the bands in which the target varies. A flat output scores 0."""
    values = [
        np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] if np.ptp(ours) else 0.0
        for ours, theirs in zip(output, target, strict=True)
        if np.ptp(theirs)
    ]
    return float(np.mean(values)) if values else math.nan


def _unit(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float64) + 1) / 2
