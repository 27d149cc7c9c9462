"""Training batches as a pure function of the seed and the sample's position in the run."""

import logging
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.data.augmentation import Augmenter, crop_and_flip, with_other_contrast
from ponoms.data.dataset import Dataset
from ponoms.data.domain import Domain
from ponoms.data.foreground import shows_something
from ponoms.data.samples import Sample
from ponoms.media.raster import Raster, Window, at_least, common_mask
from ponoms.settings.choices import Flips

log = logging.getLogger(__name__)

MOST_LOST_IN_A_ROW = 50
MOST_TRIES = 20
LEAST_FOREGROUND = 0.1  # of a volume's crop
BLANKS_KEPT = 0.05  # some, so that the model learns what becomes of glass or air


class Batch(NamedTuple):
    a: Tensor
    b: Tensor  # with a margin, where pairs are out of line
    # N×1×H×W, 0 where either side has no data, as both images are. None if all data is there.
    mask: Tensor | None = None


class Batches:
    def __init__(
        self, data: Dataset, size: int, flips: Flips, seed: int, pin: bool, margin: int = 0
    ) -> None:
        self.data, self.seed, self.pin, self.margin = data, seed, pin, margin
        self.size = size + 2 * margin
        self.geometry = Augmenter(lambda: crop_and_flip(self.size, flips))
        self._lost: set[str] = set()

    def take(self, first: int, count: int) -> Batch:
        """The samples from position `first` on."""
        a, b, mask = (
            torch.empty(count, channels, self.size, self.size, pin_memory=self.pin)
            for channels in (self.data.a.channels, self.data.b.channels, int(self.data.has_no_data))
        )
        blanks_input = self.data.b.ignored is None  # an unlabelled pixel is still context
        for row, position in enumerate(range(first, first + count)):
            source, (of_a, of_b) = self._crops(position)
            common = common_mask(of_a, of_b)
            known = common if blanks_input else of_a.mask
            a.numpy()[row] = source.encode(of_a.pixels, known)
            if self.data.is_volumes and source.normalise == "file":
                random = np.random.default_rng([self.seed, position, 2])
                varied = with_other_contrast(a.numpy()[row], random)
                a.numpy()[row] = varied if known is None else varied * known.astype(bool)
            b.numpy()[row] = self.data.b.encode(of_b.pixels, common)
            mask.numpy()[row] = 1 if common is None else common
        if margin := self.margin:
            a, mask = (x[:, :, margin:-margin, margin:-margin].contiguous() for x in (a, mask))
        return Batch(a, b, mask if self.data.has_no_data else None)

    def _crops(self, position: int) -> tuple[Domain, list[Raster]]:
        """And the domain in which to read the input."""
        random = np.random.default_rng([self.seed, position, 1]) if self.data.is_volumes else None
        for attempt in range(MOST_TRIES):
            place = position + attempt * 2**30
            source, a, b = self._images(place)
            if self.data.paired:
                crops = self._augment([a, b], 2 * place)
            else:
                crops = self._augment([a], 2 * place) + self._augment([b], 2 * place + 1)
            if random is None or random.random() < BLANKS_KEPT:
                break
            sides = zip(crops, (source, self.data.b), strict=True)
            shares = [
                shows_something(domain.encode(x.pixels), domain).mean() for x, domain in sides
            ]
            if (shares[0] if self.data.paired else min(shares)) > LEAST_FOREGROUND:
                break
        return source, crops

    def _images(self, position: int) -> tuple[Domain, Raster, Raster]:
        """The next ones stand in for any that has gone or been damaged since the start."""
        data = self.data
        for later in range(position, position + MOST_LOST_IN_A_ROW):
            a, b = (
                side[_index(self.seed, stream, len(side), later)]
                for stream, side in ((0, data.train.a), (int(not data.paired), data.train.b))
            )
            try:
                source = data.cache.domain_for(a, data.a)
                if not (a.large_size or b.large_size):
                    return source, *data.cache.pair(a, b, (data.a.reading, data.b.reading))
                sides = [(a, source), (b, data.b)]
                random = np.random.default_rng([self.seed, position])
                groups = [sides] if data.paired else [sides[:1], sides[1:]]
                of_a, of_b = (x for group in groups for x in self._windows(group, random))
                return source, of_a, of_b
            except FileError as error:
                last = error
                if str(error) not in self._lost:
                    self._lost.add(str(error))
                    log.warning(Phrase("Left out {}", error))
        raise PonomsError(f"The training images can no longer be read, such as {last}.")

    def _windows(
        self, group: list[tuple[Sample, Domain]], random: np.random.Generator
    ) -> list[Raster]:
        """One crop of slides or large maps. It is seldom of empty glass, or of no-data alone."""
        size = next((sample.large_size for sample, _ in group if sample.large_size), None)
        for _ in range(MOST_TRIES):
            window = size and _random_window(group[0][0].window_in(size), self.size, random)
            crops = [self.data.cache.raster(replace(x, window=window), d.reading) for x, d in group]
            if size is None:
                break
            blank = all(
                d.blank_colour(x) is not None for x, (_, d) in zip(crops, group, strict=True)
            )
            if not any(x.is_all_no_data for x in crops) and (
                not blank or random.random() < BLANKS_KEPT
            ):
                break
        return crops

    def _augment(self, rasters: list[Raster], position: int) -> list[Raster]:
        """One crop and flip for all the rasters and their masks."""
        # Resized partners can differ by a pixel of rounding.
        height, width = (min(raster.size[axis] for raster in rasters) for axis in (0, 1))
        arrays = [x for raster in rasters for x in (raster.pixels, raster.mask) if x is not None]
        fitted = [at_least(np.atleast_3d(x)[:height, :width], self.size) for x in arrays]
        crops = iter(self.geometry(self.seed, position, *fitted))
        return [
            Raster(next(crops), mask=None if raster.mask is None else next(crops)[..., 0])
            for raster in rasters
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
