"""A study's batches. Their order and augmentation depend on the seed and the epoch alone."""

from collections.abc import Iterator

import albumentations
import numpy as np
import torch
from torch import Tensor

from ponoms.basics.prefetch import IO_THREADS, prefetched
from ponoms.data.augmentation import Augmenter, Transforms, crop_and_flip
from ponoms.media.raster import centre_crop
from ponoms.settings.choices import Flips
from ponoms.study.labelled import Item, Labelled

TEST_BATCH = 100

Batch = tuple[list[Tensor], Tensor]  # one or two views, and the labels


class Feeder:
    def __init__(self, data: Labelled, flips: Flips, device: torch.device) -> None:
        self.data, self.flips, self.device = data, flips, device
        self.threads = 0 if device.type == "cpu" else IO_THREADS
        self.shift = Augmenter(lambda: crop_and_flip(data.size, flips))
        self.distort = Augmenter(self._byol_transforms)

    def steps(self, batch_size: int) -> int:
        """An epoch drops its last, incomplete batch."""
        return len(self.data.train) // batch_size

    def training(self, seed: int, epoch: int, batch_size: int, two_views: bool) -> Iterator[Batch]:
        items = self.data.train
        order = np.random.default_rng([seed, epoch]).permutation(len(items))

        def batch(indices: np.ndarray) -> Batch:
            views = [
                self._views(items[i], seed, epoch * len(items) + int(i), two_views) for i in indices
            ]
            return self._tensors(views, [items[i] for i in indices])

        whole = order[: self.steps(batch_size) * batch_size].reshape(-1, batch_size)
        return prefetched(batch, whole, self.threads)

    def testing(self) -> Iterator[Batch]:
        def batch(start: int) -> Batch:
            items = self.data.test[start : start + TEST_BATCH]
            crops = [centre_crop(self.data.pixels(item), self.data.size) for item in items]
            return self._tensors([[self.data.domain.encode(crop)] for crop in crops], items)

        return prefetched(batch, range(0, len(self.data.test), TEST_BATCH), self.threads)

    def _views(self, item: Item, seed: int, position: int, two_views: bool) -> list[np.ndarray]:
        pixels, domain = self.data.pixels(item), self.data.domain
        if not two_views:
            margin = self.data.size // 8  # CIFAR's usual four pixels
            padded = np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], "reflect")
            return [domain.encode(self.shift(seed, position, padded)[0])]
        unit = np.ascontiguousarray((domain.encode(pixels).transpose(1, 2, 0) + 1) / 2)
        views = [self.distort(seed, 2 * position + view, unit)[0] for view in (0, 1)]
        return [view.transpose(2, 0, 1) * 2 - 1 for view in views]

    def _byol_transforms(self) -> Transforms:
        size = self.data.size
        colour = [albumentations.RandomBrightnessContrast(0.4, 0.4, p=0.8)]
        if self.data.domain.channels == 3:
            jitter = albumentations.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8)
            colour = [jitter, albumentations.ToGray(p=0.2)]
        zoom = albumentations.RandomResizedCrop((size, size), scale=(0.2, 1.0))
        return [zoom, *crop_and_flip(size, self.flips), *colour]

    def _tensors(self, views: list[list[np.ndarray]], items: list[Item]) -> Batch:
        stacked = [
            torch.from_numpy(np.stack(view)).contiguous() for view in zip(*views, strict=True)
        ]
        return [x.to(self.device) for x in stacked], torch.tensor(
            [c for _, c in items], device=self.device
        )
