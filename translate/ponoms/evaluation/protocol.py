"""Scoring as papers on denoising and enlarging do: on Y, less a border, at full scale."""

from dataclasses import replace

import numpy as np

from ponoms.data.domain import Domain
from ponoms.evaluation.test_sets import Case
from ponoms.media.raster import full_scale

# ITU-R BT.601, from 16 to 235, as MATLAB's rgb2ycbcr has it.
LUMA, BLACK = np.array([65.481, 128.553, 24.966]) / 255, 16 / 255
PROTOCOL_METRICS = ["psnr", "ssim"]


def border_for(enlargement: int) -> int:
    return enlargement if enlargement > 1 else 0


def as_published(
    case: Case, output: np.ndarray, target: Domain, enlargement: int
) -> tuple[Case, np.ndarray]:
    """Give the case and the output as the protocol sees them."""
    border = border_for(enlargement)
    rows, columns = (slice(border, length - border) for length in case.size)

    def seen(values: np.ndarray) -> np.ndarray:
        shares = (values[:, rows, columns] + 1) / 2
        if target.dtype in ("uint8", "uint16"):
            shares = target.in_units(values[:, rows, columns]) / full_scale(target.dtype)[1]
        if target.channels == 3 and target.colour:
            shares = np.tensordot(LUMA, shares, 1)[None] + BLACK
        return (2 * shares - 1).astype(np.float32)

    assert case.target is not None
    mask = None if case.mask is None else case.mask[rows, columns]
    input = case.input[:, rows, columns]
    return replace(case, input=input, target=seen(case.target), mask=mask), seen(output)
