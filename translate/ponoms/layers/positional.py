"""Positional Normalization (Li, Wu, Weinberger and Belongie, 2019)."""

from torch import Tensor, nn

from ponoms.layers.precision import at_least_float32


def pono(x: Tensor, eps: float = 1e-5) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise each position of N×C×H×W over its channels; return that, the mean and the std.

    The variance is unbiased, as in the authors' PyTorch listing. The moments are N×1×H×W, in at
    least float32.
    """
    precise = at_least_float32(x)
    mean = precise.mean(1, keepdim=True)
    centred = precise - mean
    # Several times quicker than var_mean on the CPU. One channel has no spread, rather than NaN.
    variance = centred.square().sum(1, keepdim=True) / max(x.shape[1] - 1, 1)
    std = (variance + eps).sqrt()
    return (centred / std).to(x.dtype), mean, std


class PONO(nn.Module):
    """`pono` as a module."""

    def __init__(self, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return pono(x, self.eps)
