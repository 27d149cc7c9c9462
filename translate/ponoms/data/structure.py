"""Telling whether a difference of two images is noise alone, which may be blurred or striped."""

import numpy as np
from scipy import ndimage

BLOCK, MOST_BLEACHED = 16, 1.5
SCALES = (1, 2, 4)  # of the details, as sigmas in pixels
LAGS = ((4, 0), (0, 4), (3, 3), (3, -3))  # beyond the reach of a camera's noise


def share_following(difference: np.ndarray, image: np.ndarray) -> float:
    """Give the share of its variance that follows the image's details, as a blur or drift does."""
    smooth = [ndimage.gaussian_filter(image.astype(np.float32), sigma) for sigma in SCALES]
    details = [*np.diff(smooth, axis=0), *(np.gradient(smooth[0]) if min(image.shape) > 1 else ())]
    rows = np.reshape([*details, difference], (len(details) + 1, -1)).astype(float)
    products = np.cov(rows, bias=True)
    weights = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1])[0]
    return float(weights @ products[:-1, -1] / products[-1, -1]) if products[-1, -1] else 0.0


def far_correlation(difference: np.ndarray) -> float:
    """Give its largest correlation over a few pixels, as where things move each their own way."""
    difference = difference - difference.mean(0)
    difference = difference - difference.mean(1, keepdims=True)
    products = [np.mean(difference * np.roll(difference, lag, (0, 1))) for lag in LAGS]
    return float(max(products) / (difference.var() or 1))


def brightness_of(image: np.ndarray) -> tuple[float, float]:
    """Give its mean, and the spread of its blocks' means, which noise hardly touches."""
    rows, columns = (max(length // BLOCK, 1) for length in image.shape)
    side = min(BLOCK, *image.shape)
    blocks = (
        image[: rows * side, : columns * side]
        .reshape(rows, side, columns, side)
        .mean((1, 3), float)
    )
    return float(blocks.mean()), float(blocks.std())


def gain_and_offset(own: tuple[float, float], wanted: tuple[float, float]) -> tuple[float, float]:
    """Map one brightness to another, as far as bleaching or flicker can explain it."""
    gain = min(max(wanted[1] / own[1], 1 / MOST_BLEACHED), MOST_BLEACHED) if own[1] else 1
    return gain, wanted[0] - gain * own[0]
