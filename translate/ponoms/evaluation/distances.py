"""Distances between sets of features."""

import numpy as np
import torch
from torch import Tensor

GROUPS = 20  # of images, for the jackknife
ROWS_AT_ONCE = 1024


def frechet_distance(fake: Tensor, real: Tensor) -> float:
    """With each covariance as RᵀR, the root of their product has the trace ‖R₁R₂ᵀ‖*, the sum of
    singular values. That needs no matrix root, and is exact with fewer images than features."""
    means = [x.double().mean(0) for x in (fake, real)]
    first, second = (
        torch.linalg.qr((x.double() - mean) / (len(x) - 1) ** 0.5, mode="r").R
        for x, mean in zip((fake, real), means, strict=True)
    )
    squares = sum(part.square().sum() for part in (means[0] - means[1], first, second))
    return max(float(squares - 2 * torch.linalg.svdvals(first @ second.T).sum()), 0.0)


class KernelDistance:
    """The unbiased squared MMD with KID's cubic kernel, over all images. In paired sets, an output
    and its own target are no independent draws, so those terms are left out too."""

    def __init__(self, fake: Tensor, real: Tensor, paired: bool) -> None:
        self.parts = [
            (1, *_sums_by_group(fake, fake, without_matching=True)),
            (1, *_sums_by_group(real, real, without_matching=True)),
            (-2, *_sums_by_group(fake, real, without_matching=paired)),
        ]

    def value(self, without_group: int | None = None) -> float:
        kept = np.ix_(*[np.arange(GROUPS) != without_group] * 2)
        return float(
            sum(w * sums[kept].sum() / counts[kept].sum() for w, sums, counts in self.parts)
        )


def _sums_by_group(x: Tensor, y: Tensor, without_matching: bool) -> tuple[np.ndarray, np.ndarray]:
    """Of the kernel's values, and their counts. Image n is in group n % GROUPS."""
    x, y = x.double(), y.double()
    of_x, of_y = (torch.eye(GROUPS).double()[torch.arange(len(z)) % GROUPS] for z in (x, y))
    sums, counts = torch.zeros(GROUPS, GROUPS).double(), of_x.sum(0).outer(of_y.sum(0))
    for start in range(0, len(x), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        kernel = (x[rows] @ y.T / x.shape[1] + 1) ** 3
        if without_matching:
            kernel.diagonal(start).zero_()
        sums += of_x[rows].T @ kernel @ of_y
    return sums.numpy(), (counts - without_matching * of_x.sum(0).diag()).numpy()
