"""Measuring an image's noise with a denoiser, and making more of the same kind."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

WINDOW = 9  # pixels a side, over which the strength is measured
PROBE = 0.2  # of the noise, to see how much of it the denoiser lets through
PUT_BACK = 0.8  # of that; a half would be right to first order, where it lets little through


def noise_like(noisy: Tensor, denoise: Callable[[Tensor], Tensor]) -> Tensor:
    """Draw noise with the strength at each place, and the spectrum, of what is removed.

    So it follows the brightness, and has the same blur and stripes. What the denoiser lets through
    is missing from that, and is put back.
    """
    denoised = denoise(noisy)
    removed = noisy - denoised
    squares = functional.pad(removed.square(), [WINDOW // 2] * 4, "replicate")
    strength = (functional.avg_pool2d(squares, WINDOW, 1) + 1e-20).sqrt()
    white = torch.fft.rfft2(torch.randn_like(noisy))
    spectrum = white * (torch.fft.rfft2(removed / strength).abs() / white.abs().clamp(min=1e-9))
    noise = strength * torch.fft.irfft2(spectrum, noisy.shape[2:])
    return noise + PUT_BACK / PROBE * (denoise(noisy + PROBE * noise) - denoised)
