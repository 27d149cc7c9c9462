"""Telling a patient from the empty space around them."""

import numpy as np
from scipy import ndimage

EMPTY = -0.9  # the lowest twentieth of the range, which is 0 in MR and air in CT


def foreground(*images: np.ndarray) -> np.ndarray:
    """Height × width: where any of these, each channels × height × width in [-1, 1], shows
    something, and all that this encloses."""
    return ndimage.binary_fill_holes(np.any([(image > EMPTY).any(0) for image in images], 0))
