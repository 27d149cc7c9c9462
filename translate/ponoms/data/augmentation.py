"""albumentations, seeded per sample, so that no result depends on which thread did the work."""

import threading
from collections.abc import Callable

import albumentations
import numpy as np

from ponoms.settings.choices import Flips

Transforms = list[albumentations.BasicTransform]

NAMES = ("image", "second", "third", "fourth")
MOST_GAIN, MOST_GAMMA = 1.15, 1.5


class Augmenter:
    def __init__(self, transforms: Callable[[], Transforms]) -> None:
        self.transforms = transforms
        self._per_thread = threading.local()  # transforms hold their random state

    def __call__(self, seed: int, position: int, *images: np.ndarray) -> list[np.ndarray]:
        """Change one image, or up to four alike."""
        if not hasattr(self._per_thread, "pipeline"):
            targets = dict.fromkeys(NAMES[1:], "image")
            self._per_thread.pipeline = albumentations.Compose(
                self.transforms(), additional_targets=targets
            )
        self._per_thread.pipeline.set_random_seed(seed * 2**40 + position)
        result = self._per_thread.pipeline(**dict(zip(NAMES, images, strict=False)))
        return [np.atleast_3d(image) for image in result.values()]


def crop_and_flip(size: int, flips: Flips) -> Transforms:
    turns = {
        "none": [],
        "horizontal": [albumentations.HorizontalFlip()],
        "all": [albumentations.SquareSymmetry()],
    }
    return [albumentations.RandomCrop(size, size), *turns[flips]]


def with_other_contrast(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Vary the gain and gamma of values in [-1, 1], as scans differ even after percentiles."""
    gain, gamma = np.power([MOST_GAIN, MOST_GAMMA], random.uniform(-1, 1, 2)).tolist()
    above = (values + 1) / 2
    return 2 * gain * np.where(above > 0, np.abs(above) ** gamma, above) - 1
