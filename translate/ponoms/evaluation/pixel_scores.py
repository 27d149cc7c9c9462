"""Scores of two images, each channels × height × width in [-1, 1]. They are taken on [0, 1]."""

import math

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

from ponoms.data.domain import Domain

HIGHEST_PSNR = 100.0  # equal images would give infinity, which no mean or JSON can hold
WEAKEST_CORRELATION = 0.1  # of any use: it explains a hundredth of the variance
POOLED = ("psnr", "psnr_fitted")  # over a stack's planes, before the logarithm
LEAST_VARIANCE = 1e-12
SSIM_WINDOW = 11
SMALLEST_SIDE = SSIM_WINDOW + 1


def pixel_score(
    name: str, output: np.ndarray, other: np.ndarray, mask: np.ndarray | None = None
) -> float:
    """Only within the mask. NaN where it has no meaning."""
    mask = np.ones(output.shape[1:], bool) if mask is None else mask
    if name in ("ssim", "structure"):
        # The windows that lie inside the image and touch no no-data, if there are any.
        whole = ndimage.minimum_filter(mask, SSIM_WINDOW, mode="constant")
        return float(similarity_map(name, output, other)[whole if whole.any() else mask].mean())
    output, other = (unit_scale(image[:, mask]) for image in (output, other))
    if name == "l1":
        return float(np.abs(output - other).mean())
    if name == "change":
        return float(np.median(np.abs(output - other).mean(0))) * 255
    if name in POOLED:
        return pooled_psnr(name, pixel_sums(output, other))
    return correlation(output, other)


def pixel_sums(output: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For channels × pixels in [0, 1]: each channel's sums of products of the two and 1. Those of
    a stack's planes add up."""
    rows = np.stack([output, target, np.ones_like(output)], 1)
    return rows @ rows.transpose(0, 2, 1)


def pooled_psnr(name: str, sums: np.ndarray) -> float:
    means = sums / sums[:, 2:, 2:]
    errors = means[:, 0, 0] - 2 * means[:, 0, 1] + means[:, 1, 1]
    if name == "psnr_fitted":
        moments = means - means[:, 2:] * means[:, :, 2:]
        errors = moments[:, 1, 1] - moments[:, 0, 1] ** 2 / moments[:, 0, 0].clip(LEAST_VARIANCE)
    return -10 * math.log10(max(errors.mean(), 10 ** (-HIGHEST_PSNR / 10)))


def pooled_correlation(sums: np.ndarray) -> float:
    means = sums / sums[:, 2:, 2:]
    moments = means - means[:, 2:] * means[:, :, 2:]
    moments = moments[moments[:, 1, 1] > LEAST_VARIANCE]
    spreads = np.sqrt(moments[:, 0, 0].clip(LEAST_VARIANCE) * moments[:, 1, 1])
    return float((moments[:, 0, 1] / spreads).mean()) if len(moments) else math.nan


def label_score(
    name: str, output: np.ndarray, target: np.ndarray, mask: np.ndarray, target_domain: Domain
) -> float:
    """IoU is averaged over the labels that either image has."""
    ours, theirs = (target_domain.label_numbers(image)[mask] for image in (output, target))
    if name == "accuracy":
        return float((ours == theirs).mean())
    both = np.bincount(ours[ours == theirs], minlength=256)
    either = np.bincount(ours, minlength=256) + np.bincount(theirs, minlength=256) - both
    return float((both[either > 0] / either[either > 0]).mean())


def similarity_map(name: str, output: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With Wang's settings. `structure` is on the bands' mean, and a huge K1 drops brightness."""
    pair = [
        unit_scale(x.mean(0, keepdims=True) if name == "structure" else x) for x in (output, other)
    ]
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


def unit_scale(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float64) + 1) / 2
