"""Which images lie at a position of a run: a pure function of the seed, while all can be read."""

import logging
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.data.dataset import Dataset
from ponoms.data.domain import Domain
from ponoms.data.foreground import blank_colour
from ponoms.data.samples import Sample
from ponoms.media.raster import Raster, Window, at_even_start

log = logging.getLogger(__name__)

MOST_LOST_IN_A_ROW = 50
MOST_TRIES = 20
BLANKS_KEPT = 0.05  # some, so that the model learns what becomes of glass or air


class Drawn(NamedTuple):
    raster: Raster
    domain: Domain  # in which to read it


class Sampler:
    def __init__(self, data: Dataset, seed: int, window_side: int) -> None:
        self.data, self.seed, self.window_side = data, seed, window_side

    def draw(self, position: int) -> list[list[Drawn]]:
        """Draw each group of sides. The next images stand in for any that can no longer be read."""
        for later in range(position, position + MOST_LOST_IN_A_ROW):
            random = np.random.default_rng([self.seed, position])
            try:
                groups = enumerate(self.data.sides.value)
                return [self._group(sides, stream, later, random) for stream, sides in groups]
            except FileError as error:
                last = error
                log.warning(Phrase("Left out {}", error))
        raise PonomsError(f"The training images can no longer be read, such as {last}.")

    def _group(
        self, sides: str, stream: int, position: int, random: np.random.Generator
    ) -> list[Drawn]:
        data, lists = self.data, [getattr(self.data.train, side) for side in sides]
        epoch, offset = divmod(position, len(lists[0]))
        samples = [x[_order(self.seed, stream, len(x), epoch)[offset]] for x in lists]
        domains = [
            data.cache.domain_for(sample, getattr(data, side))
            for sample, side in zip(samples, sides, strict=True)
        ]
        if any(sample.large_size or sample.repeats for sample in samples):
            return self._windows(samples, domains, random)
        return [*map(Drawn, data.cache.rasters(samples, [x.reading for x in domains]), domains)]

    def _windows(
        self, samples: list[Sample], domains: list[Domain], random: np.random.Generator
    ) -> list[Drawn]:
        """Read one window, where a whole image is costly. It is seldom blank, or no-data alone."""
        (facts,) = self.data.inventory.facts_of(samples[:1])
        size = next((x.large_size for x in samples if x.large_size), (facts.height, facts.width))
        for _ in range(MOST_TRIES):
            window = _random_window(samples[0].window_in(size), self.window_side, random)
            if self.data.treatment.is_mosaic:
                window = at_even_start(window)
            drawn = [
                Drawn(self.data.cache.raster(replace(sample, window=window), x.reading), x)
                for sample, x in zip(samples, domains, strict=True)
            ]
            if any(x.raster.is_all_no_data for x in drawn):
                continue
            if any(blank_colour(*x) is None for x in drawn) or random.random() < BLANKS_KEPT:
                break
        return drawn


def _random_window(within: Window, side: int, random: np.random.Generator) -> Window:
    rows, columns = (
        span[random.integers(max(len(span) - side, 0) + 1) :][:side] for span in within
    )
    return rows, columns


@lru_cache(8)
def _order(seed: int, stream: int, length: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(length)
