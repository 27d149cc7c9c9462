"""Training batches as a pure function of the seed and the sample's position in the run."""

import logging
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import PonomsError
from ponoms.data.augmenter import Augmenter, crop_and_flip
from ponoms.data.picture import centre_crop, resize_shorter_side
from ponoms.data.reading import UnreadableImage
from ponoms.data.survey import Dataset
from ponoms.settings.choices import Flips

log = logging.getLogger(__name__)

MOST_LOST_IN_A_ROW = 50


class Batches:
    def __init__(self, data: Dataset, size: int, flips: Flips, seed: int, pin: bool) -> None:
        self.data, self.size, self.seed, self.pin = data, size, seed, pin
        self.geometry = Augmenter(lambda: crop_and_flip(size, flips))
        self._lost: set[str] = set()

    def take(self, first: int, count: int) -> tuple[Tensor, Tensor]:
        """The samples from position `first` on, as one tensor for each side."""
        a, b = (
            torch.empty(count, domain.channels, self.size, self.size, pin_memory=self.pin)
            for domain in (self.data.a, self.data.b)
        )
        for position, (row_a, row_b) in enumerate(zip(a.numpy(), b.numpy(), strict=True), first):
            row_a[:], row_b[:] = self._sample(position)
        return a, b

    def _sample(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        data = self.data
        a, b = self._images(position)
        if data.paired:
            a, b = self._augment([a, b], 2 * position)
        else:
            (a,), (b,) = self._augment([a], 2 * position), self._augment([b], 2 * position + 1)
        return data.a.encode(a), data.b.encode(b)

    def _images(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The next ones stand in for any that has gone or been damaged since the start."""
        data = self.data
        for later in range(position, position + MOST_LOST_IN_A_ROW):
            a, b = (
                side[_index(self.seed, stream, len(side), later)]
                for stream, side in ((0, data.train.a), (int(not data.paired), data.train.b))
            )
            try:
                return data.cache.pair(a, b)
            except UnreadableImage as error:
                last = error
                if str(error) not in self._lost:
                    self._lost.add(str(error))
                    log.warning("Left out %s", error)
        raise PonomsError(f"The training images can no longer be read, such as {last}.")

    def _augment(self, images: list[np.ndarray], position: int) -> list[np.ndarray]:
        """One crop and flip for all the images."""
        # Resized partners can differ by a pixel of rounding.
        height, width = (min(image.shape[axis] for image in images) for axis in (0, 1))
        fitted = [_at_least(image[:height, :width], self.size) for image in images]
        return self.geometry(self.seed, position, *fitted)


def preview_images(data: Dataset, size: int, count: int) -> tuple[Tensor, Tensor]:
    """A fixed choice of held-out images of each side, at the training size."""
    sides = []
    for side, domain in ((data.held_out.a, data.a), (data.held_out.b, data.b)):
        rows = min(count, len(data.held_out.a), len(data.held_out.b))
        shorter = size if data.cache.shorter_side else None
        images = [data.cache.pixels(side[row * len(side) // rows]) for row in range(rows)]
        crops = [centre_crop(resize_shorter_side(image, shorter), size) for image in images]
        sides.append(torch.from_numpy(np.stack([domain.encode(_at_least(c, size)) for c in crops])))
    return sides[0], sides[1]


def _at_least(pixels: np.ndarray, size: int) -> np.ndarray:
    if min(pixels.shape[:2]) >= size:
        return pixels
    missing = [(0, max(size - length, 0)) for length in pixels.shape[:2]]
    return np.pad(pixels, [*missing, (0, 0)], "symmetric")


def _index(seed: int, stream: int, length: int, position: int) -> int:
    epoch, offset = divmod(position, length)
    return int(_order(seed, stream, length, epoch)[offset])


@lru_cache(8)
def _order(seed: int, stream: int, length: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(length)
