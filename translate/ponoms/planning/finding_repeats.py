"""Finding the images that are shots of one field, and differ by their noise alone."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from ponoms.basics.progress import progress_bar
from ponoms.data.grids import header_of
from ponoms.data.inventory import Inventory
from ponoms.data.samples import Sample
from ponoms.data.structure import brightness_of, far_correlation, gain_and_offset, share_following
from ponoms.media.raster import centre_crop, resize

MOST_SHOTS = 8  # of a field; the mean of more is hardly better, and a sample may drift
THUMBNAIL, LARGEST_SIDE = 24, 1024
LEAST_LIKENESS = 0.5  # of thumbnails, for a closer look
MOST_FOLLOWING, MOST_FAR_CORRELATION = 0.02, 0.15  # of the difference between two shots


def find_repeats(inventory: Inventory) -> list[list[Sample]]:
    """List the fields that have several shots. No shot is a copy of another."""
    reading = inventory.readings[0]

    @lru_cache(2)
    def middle(sample: Sample) -> np.ndarray:
        raster = inventory.cache.raster(sample, reading)
        raster = raster.mapped(lambda values: centre_crop(values, LARGEST_SIDE))
        return np.where(raster.full_mask, raster.pixels[..., 0], 0)

    def is_repeat(sample: Sample, of: list[Sample]) -> bool:
        own, *others = (facts.content_hash for facts in inventory.facts_of([sample, *of]))
        if own in others or any(_are_slices(sample, x, inventory) for x in of):
            return False
        first, second = middle(of[0]), middle(sample)
        gain, offset = gain_and_offset(brightness_of(second), brightness_of(first))
        second = gain * second + offset
        return (
            far_correlation(first - second) < MOST_FAR_CORRELATION
            and share_following(first - second, first + second) < MOST_FOLLOWING
        )

    fields = []
    with progress_bar(len(inventory.facts), "Looking for repeats", "image", leave=False) as bar:
        for samples in _comparable(inventory):
            thumbnails = np.array([_thumbnail(middle(sample)) for sample in samples])
            is_free = np.ones(len(samples), bool)
            for first in range(len(samples)):
                shots = [samples[first]] if is_free[first] else []
                is_free[first] = False
                likeness = np.where(is_free, thumbnails @ thumbnails[first], -1)
                for other in np.argsort(-likeness)[: MOST_SHOTS - 1] if shots else ():
                    if likeness[other] < LEAST_LIKENESS or not is_repeat(samples[other], shots):
                        break
                    shots.append(samples[other])
                    is_free[other] = False
                fields += [shots] if len(shots) > 1 else []
                bar.update()
    return fields


def _comparable(inventory: Inventory) -> list[list[Sample]]:
    """Group the samples of one split, band and size. Slides are never shot twice."""
    groups = defaultdict(list)
    for number, split in enumerate((inventory.train, inventory.offered)):
        for sample, facts in zip(split.a, inventory.facts_of(split.a), strict=True):
            if not sample.large_size and min(facts.height, facts.width) >= THUMBNAIL:
                groups[number, sample.band, facts.height, facts.width].append(sample)
    return [*groups.values()]


def _thumbnail(image: np.ndarray) -> np.ndarray:
    small = resize(image[..., None].astype(np.float32), THUMBNAIL, THUMBNAIL).ravel().astype(float)
    small -= small.mean()
    return small / (np.linalg.norm(small) or 1)


def _are_slices(first: Sample, second: Sample, inventory: Inventory) -> bool:
    """Tell if they lie at different depths of one file, however alike they look."""
    if first.path != second.path or first.plane is None or second.plane is None:
        return False
    header = header_of(first, inventory.readings[0])
    axes = dict(header.axes) if header else {}
    if "Z" not in axes:
        return False
    depths = np.unravel_index([first.plane, second.plane], [*axes.values()])[[*axes].index("Z")]
    return bool(depths[0] != depths[1])
