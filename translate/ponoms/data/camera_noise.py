"""A family of the noise that cameras and scanners add. Values are in 255ths of the range."""

import numpy as np
from scipy import ndimage

from ponoms.settings.degradation import Span

# How often an image has each. Some have no noise, so that a model learns to leave those alone.
KINDS = {"none": 0.12, "read": 0.31, "photon": 0.52, "speckle": 0.05}
CORRELATED, STRIPED, WITH_HOT_PIXELS = 0.4, 0.08, 0.05

READ_SIGMA: Span = (1, 55)
LEVELS_A_PHOTON: Span = (0.1, 100)
LOOKS: Span = (1, 100)  # of speckle, whose variance is the squared signal over this
CORRELATION_SIGMA: Span = (0.35, 1)  # in pixels
STRONGEST_CORRELATED = 20  # stronger noise of that kind cannot be told from grass or gravel
HOT_SHARE: Span = (1e-4, 3e-3)


def with_camera_noise(clean: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add one member of the family to channels × height × width. Nothing is clipped."""
    kind = random.choice([*KINDS], p=[*KINDS.values()])
    if kind == "none":
        return clean
    noise = {"read": _read, "photon": _photon, "speckle": _speckle}[kind](clean, random)
    strength = float(noise.std())
    if random.random() < CORRELATED and strength < STRONGEST_CORRELATED:
        floor = random.uniform(0, 0.4) * random.standard_normal(noise.shape, np.float32)
        noise = _correlated(noise, random) + strength * floor
    if random.random() < STRIPED:
        noise += strength * random.uniform(0.1, 0.8) * _stripes(noise.shape, random)
    if random.random() < WITH_HOT_PIXELS:
        is_hot = random.random(noise.shape, np.float32) < _log_uniform(HOT_SHARE, random)
        noise[is_hot] += strength * random.uniform(5, 30, is_hot.sum())
    return (clean + noise).astype(np.float32)


def _read(clean: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.uniform(*np.sqrt(READ_SIGMA)) ** 2 * random.standard_normal(clean.shape)


def _photon(clean: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Counts, with read noise of up to two photons. Half the time there is next to none."""
    low, high = np.log(LEVELS_A_PHOTON)
    gain = np.exp(random.triangular(low, (low + high) / 2, high))
    photons = clean.clip(0) / gain
    read = max(random.uniform(-2, 2), 0.02) * random.standard_normal(clean.shape, np.float32)
    return gain * (random.poisson(photons) - photons + read)


def _speckle(clean: np.ndarray, random: np.random.Generator) -> np.ndarray:
    looks = _log_uniform(LOOKS, random)
    return clean.clip(0) * (random.gamma(looks, 1 / looks, clean.shape) - 1)


def _correlated(noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blur it, at the same strength. A scanner's noise is blurred along its lines alone."""
    sigmas = np.full(2, random.uniform(*CORRELATION_SIGMA))
    if random.random() < 0.25:
        sigmas[random.integers(2)] = 0
    blurred = ndimage.gaussian_filter(noise, sigmas, axes=(1, 2))
    return blurred * (noise.std() / max(blurred.std(), 1e-12))


def _stripes(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    channels, height, width = shape
    along_rows = random.random() < 0.5
    return random.standard_normal((channels, height, 1) if along_rows else (channels, 1, width))


def _log_uniform(span: Span, random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(span))))
