"""From HDR video's signal to ordinary Rec. 709, by the formulas of ITU-R BT.2100."""

from functools import cache

import numpy as np

PQ, HLG = 16, 18  # FFmpeg's numbers for their transfer curves
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = 0.6  # of white; brighter light is eased into what is left
LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
TO_REC_709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def in_sdr(signal: np.ndarray, transfer: int) -> np.ndarray:
    """From height × width × 3 of 16 bits in Rec. 2020, to 8 bits."""
    light = _light(transfer)[signal]
    if transfer == HLG:  # its signal is the scene's light, to which a display adds contrast
        light *= HLG_PEAK_NITS * (light @ LUMINANCE)[..., None] ** 0.2
    light = (light @ TO_REC_709.T / WHITE_NITS).clip(min=0)
    peak = light.max(2, keepdims=True).clip(min=KNEE)
    eased = KNEE + (1 - KNEE) * (peak - KNEE) / (peak - KNEE + 1 - KNEE)
    return np.rint(255 * (light * eased / peak) ** (1 / 2.4)).astype(np.uint8)


@cache
def _light(transfer: int) -> np.ndarray:
    """For each value of the signal: nits for PQ, and a share of the peak for HLG."""
    x = np.linspace(0, 1, 2**16)
    if transfer == HLG:
        upper = (np.exp((x - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(x <= 0.5, x * x / 3, upper).astype(np.float32)
    root = x ** (1 / 78.84375)
    share = ((root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)) ** (
        1 / 0.1593017578125
    )
    return (10_000 * share).astype(np.float32)
