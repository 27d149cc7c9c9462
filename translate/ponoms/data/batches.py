"""Cropping and encoding the images at a position of a run into a batch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.data.augmentation import Augmenter, crop_and_flip, with_other_contrast
from ponoms.data.dataset import Dataset
from ponoms.data.foreground import shows_something
from ponoms.data.sampling import BLANKS_KEPT, MOST_TRIES, Drawn, Sampler
from ponoms.media.raster import Raster, at_least, common_mask
from ponoms.settings.choices import Flips

STAND_IN_EVERY = 8  # crops, so that the model can take stacks of wider spacing
LEAST_FOREGROUND = 0.1  # of a crop, where the plan seeks the foreground


class Batch(NamedTuple):
    a: Tensor
    b: Tensor  # with a margin, where pairs are out of line
    # N×1×H×W, 0 where either side has no data, as `b` is. None if all data is there.
    mask: Tensor | None = None


class Batches:
    def __init__(
        self, data: Dataset, size: int, flips: Flips, seed: int, pin: bool, margin: int = 0
    ) -> None:
        self.data, self.seed, self.pin, self.margin = data, seed, pin, margin
        self.size = size + 2 * margin
        self.sampler = Sampler(data, seed, self.size)
        self.geometry = Augmenter(lambda: crop_and_flip(self.size, flips))

    def take(self, first: int, count: int) -> Batch:
        """Make a batch of the samples from position `first` on."""
        a, b, mask = (
            torch.empty(count, channels, self.size, self.size, pin_memory=self.pin)
            for channels in (self.data.a.channels, self.data.b.channels, int(self.data.has_no_data))
        )
        for row, position in enumerate(range(first, first + count)):
            (of_a, source), (of_b, target) = self._crops(position)
            known = replace(of_a, mask=common_mask(of_a, of_b)).full_mask
            random = np.random.default_rng([self.seed, position, 4])
            input = self._varied(self.data.treatment.input_of(of_a, source, random), position)
            # An unpaired input is also a real image of its side, which an adversary sees.
            a.numpy()[row] = input if self.data.train.in_step else input * known
            b.numpy()[row] = target.encode_target(of_b.pixels) * known
            mask.numpy()[row] = known
        if margin := self.margin:
            a, mask = (x[:, :, margin:-margin, margin:-margin].contiguous() for x in (a, mask))
        return Batch(a, b, mask if self.data.has_no_data else None)

    def _varied(self, input: np.ndarray, position: int) -> np.ndarray:
        """Vary a scan's contrast, and now and then let a slice stand in for its neighbours."""
        if self.data.treatment.varies_contrast:
            input = with_other_contrast(input, np.random.default_rng([self.seed, position, 2]))
        if self.data.a.slice_distance and position % STAND_IN_EVERY == STAND_IN_EVERY - 1:
            input = np.broadcast_to(self.data.a.without_neighbours(input), input.shape)
        return input

    def _crops(self, position: int) -> list[Drawn]:
        """Crop each side. Where the plan seeks the foreground, most empty crops are drawn again."""
        random = np.random.default_rng([self.seed, position, 1])
        for place in range(position, position + MOST_TRIES * 2**30, 2**30):
            drawn = enumerate(self.sampler.draw(place))
            groups = [self._cropped(group, 2 * place + number) for number, group in drawn]
            if not self.data.treatment.seeks_foreground or random.random() < BLANKS_KEPT:
                break
            leading = (shows_something(x.encode(crop.pixels), x) for (crop, x), *_ in groups)
            if all(shown.mean() > LEAST_FOREGROUND for shown in leading):
                break
        return [crop for group in groups for crop in group]

    def _cropped(self, group: list[Drawn], position: int) -> list[Drawn]:
        """Give all the images of a group, and their masks, one crop and flip."""
        # Resized partners can differ by a pixel of rounding.
        height, width = (min(x.raster.size[axis] for x in group) for axis in (0, 1))
        arrays = [x for raster, _ in group for x in (raster.pixels, raster.mask) if x is not None]
        fitted = [at_least(np.atleast_3d(x)[:height, :width], self.size) for x in arrays]
        if self.data.treatment.is_mosaic:
            room = np.subtract(fitted[0].shape[:2], self.size + self.margin % 2).clip(0) // 2
            starts = 2 * np.random.default_rng([self.seed, position, 3]).integers(room + 1)
            top, left = np.minimum(
                starts + self.margin % 2, np.subtract(fitted[0].shape[:2], self.size)
            )
            fitted = [x[top : top + self.size, left : left + self.size] for x in fitted]
        crops = iter(self.geometry(self.seed, position, *fitted))
        return [
            Drawn(Raster(next(crops), mask=None if x.mask is None else next(crops)[..., 0]), domain)
            for x, domain in group
        ]
