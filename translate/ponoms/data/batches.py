"""Training batches as a pure function of the seed and the sample's position in the run."""

import logging
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import PonomsError
from ponoms.data.augmenter import Augmenter, crop_and_flip
from ponoms.data.blank import blank_colour, is_all_gaps
from ponoms.data.domain import Domain
from ponoms.data.splits import Source
from ponoms.data.survey import Dataset
from ponoms.media.picture import Picture, Window, at_least, valid_in_all
from ponoms.media.source import UnreadableImage
from ponoms.settings.choices import Flips

log = logging.getLogger(__name__)

MOST_LOST_IN_A_ROW = 50
MOST_TRIES = 20
BLANKS_KEPT = 0.05  # some, so that the model learns what becomes of glass


class Batch(NamedTuple):
    a: Tensor
    b: Tensor
    # N×1×H×W, 0 where either side has no data, as both images are. None if the data has no gaps.
    valid: Tensor | None = None


class Batches:
    def __init__(self, data: Dataset, size: int, flips: Flips, seed: int, pin: bool) -> None:
        self.data, self.size, self.seed, self.pin = data, size, seed, pin
        self.geometry = Augmenter(lambda: crop_and_flip(size, flips))
        self._lost: set[str] = set()

    def take(self, first: int, count: int) -> Batch:
        """The samples from position `first` on."""
        a, b, valid = (
            torch.empty(count, channels, self.size, self.size, pin_memory=self.pin)
            for channels in (self.data.a.channels, self.data.b.channels, int(self.data.has_gaps))
        )
        for row, position in enumerate(range(first, first + count)):
            of_a, of_b = self._sample(position)
            mask = valid_in_all(of_a, of_b)
            a.numpy()[row] = self.data.a.encode(of_a.pixels, mask)
            b.numpy()[row] = self.data.b.encode(of_b.pixels, mask)
            valid.numpy()[row] = 1 if mask is None else mask
        return Batch(a, b, valid if self.data.has_gaps else None)

    def _sample(self, position: int) -> list[Picture]:
        a, b = self._images(position)
        if self.data.paired:
            return self._augment([a, b], 2 * position)
        return self._augment([a], 2 * position) + self._augment([b], 2 * position + 1)

    def _images(self, position: int) -> tuple[Picture, Picture]:
        """The next ones stand in for any that has gone or been damaged since the start."""
        data = self.data
        for later in range(position, position + MOST_LOST_IN_A_ROW):
            a, b = (
                side[_index(self.seed, stream, len(side), later)]
                for stream, side in ((0, data.train.a), (int(not data.paired), data.train.b))
            )
            try:
                if not (a.size_by_window or b.size_by_window):
                    return data.cache.pair(a, b, (data.a.reading, data.b.reading))
                sides, random = (
                    [(a, data.a), (b, data.b)],
                    np.random.default_rng([self.seed, position]),
                )
                groups = [sides] if data.paired else [sides[:1], sides[1:]]
                of_a, of_b = (x for group in groups for x in self._windows(group, random))
                return of_a, of_b
            except UnreadableImage as error:
                last = error
                if str(error) not in self._lost:
                    self._lost.add(str(error))
                    log.warning("Left out %s", error)
        raise PonomsError(f"The training images can no longer be read, such as {last}.")

    def _windows(
        self, group: list[tuple[Source, Domain]], random: np.random.Generator
    ) -> list[Picture]:
        """One crop of slides or large maps. It is seldom of empty glass, or of no-data alone."""
        size = next((source.size_by_window for source, _ in group if source.size_by_window), None)
        for _ in range(MOST_TRIES):
            window = size and _random_window(group[0][0].part_of(size), self.size, random)
            crops = [
                self.data.cache.picture(replace(x, window=window), d.reading) for x, d in group
            ]
            if size is None:
                break
            blank = all(
                blank_colour(x, d) is not None for x, (_, d) in zip(crops, group, strict=True)
            )
            if not any(map(is_all_gaps, crops)) and (not blank or random.random() < BLANKS_KEPT):
                break
        return crops

    def _augment(self, pictures: list[Picture], position: int) -> list[Picture]:
        """One crop and flip for all the pictures and their masks."""
        # Resized partners can differ by a pixel of rounding.
        height, width = (min(picture.size[axis] for picture in pictures) for axis in (0, 1))
        arrays = [
            x for picture in pictures for x in (picture.pixels, picture.valid) if x is not None
        ]
        fitted = [at_least(np.atleast_3d(x)[:height, :width], self.size) for x in arrays]
        crops = iter(self.geometry(self.seed, position, *fitted))
        return [
            Picture(next(crops), valid=None if picture.valid is None else next(crops)[..., 0])
            for picture in pictures
        ]


def _random_window(within: Window, side: int, random: np.random.Generator) -> Window:
    rows, columns = (
        span[random.integers(max(len(span) - side, 0) + 1) :][:side] for span in within
    )
    return rows, columns


def _index(seed: int, stream: int, length: int, position: int) -> int:
    epoch, offset = divmod(position, length)
    return int(_order(seed, stream, length, epoch)[offset])


@lru_cache(8)
def _order(seed: int, stream: int, length: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(length)
