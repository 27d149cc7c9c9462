"""Labelled images, from class folders or from torchvision's sets."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError, Phrase, PonomsError, abridged, first_line
from ponoms.basics.files import cache_folder
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.domain import Domain
from ponoms.data.folder_names import HELD_OUT_SPLITS, child_folder
from ponoms.data.statistics import ImageFacts, measure, usual_bands
from ponoms.media.raster import Raster, resize_shorter_side
from ponoms.media.registry import find_images, read_image
from ponoms.networks.pretrained import downloading
from ponoms.planning.plan import domain_of

log = logging.getLogger(__name__)

NAMED_SETS = ("cifar10", "cifar100", "svhn")
MOST_BYTES_HELD = 2e9  # beyond this, files are read again in each epoch
LARGEST_SIZE = 224

Item = tuple[Path | np.ndarray, int]  # an image and its class


@dataclass(frozen=True)
class Labelled:
    train: list[Item]
    test: list[Item]
    classes: int
    domain: Domain
    size: int

    def pixels(self, item: Item) -> np.ndarray:
        return resize_shorter_side(_pixels(item), self.size)


def set_name(data: Path) -> str | None:
    """A real folder of that name comes first."""
    name = str(data).lower().replace("-", "")
    return name if name in NAMED_SETS and not data.is_dir() else None


def load_labelled(data: Path, per_class: int | None, size: int | None, smallest: int) -> Labelled:
    name = set_name(data)
    splits = [_first_of_each(s, per_class) for s in (_named(name) if name else _folders(data))]
    checked = [_readable(split) for split in splits]
    bands = usual_bands([facts for _, facts in checked[0]])
    for split in checked:
        if others := [item for item, facts in split if not bands.takes(facts.bands)]:
            log.warning(
                "Left out %d images that do not have %d bands.", len(others), bands.channels
            )
        split[:] = [(item, facts) for item, facts in split if bands.takes(facts.bands)]
    if not all(checked):
        raise PonomsError(f"{data} has no usable images in one of its splits.")
    facts = [facts for _, facts in checked[0]]
    own = int(np.median([min(image.height, image.width) for image in facts]))
    train, test = ([item for item, _ in split] for split in checked)
    classes = 1 + max(label for _, label in train + test)
    size = size or max(min(own, LARGEST_SIZE), smallest)
    return Labelled(train, test, classes, domain_of(facts), size)


def _pixels(item: Item) -> np.ndarray:
    return read_image(item[0]).raster.pixels if isinstance(item[0], Path) else item[0]


def _readable(split: list[Item]) -> list[tuple[Item, ImageFacts]]:
    def inspect(item: Item) -> tuple[np.ndarray, ImageFacts] | None:
        try:
            pixels = _pixels(item)
        except FileError as error:
            log.warning(Phrase("Left out {}", error))
            return None
        return pixels, measure(Raster(pixels))

    kept, held = [], 0
    with progress_bar(len(split), "Checking", "image", leave=False) as bar:
        for item, found in zip(split, prefetched(inspect, split), strict=True):
            bar.update()
            if found is not None:
                held += found[0].nbytes
                kept.append(((found[0], item[1]) if held < MOST_BYTES_HELD else item, found[1]))
    return kept


def _first_of_each(split: list[Item], most: int | None) -> list[Item]:
    seen: Counter[int] = Counter()
    kept = []
    for item in split:
        seen[item[1]] += 1
        if most is None or seen[item[1]] <= most:
            kept.append(item)
    return kept


def _folders(root: Path) -> list[list[Item]]:
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder, nor one of {', '.join(NAMED_SETS)}.")
    held_out = next(filter(None, (child_folder(root, name) for name in HELD_OUT_SPLITS)), None)
    train = child_folder(root, "train")
    if train is None or held_out is None:
        raise PonomsError(
            f"{root} should hold train/ and test/ (or val/), with a folder per class."
        )
    named = [
        [
            (path, path.relative_to(folder).parts[0])
            for path in find_images(folder)
            if path.parent != folder
        ]
        for folder in (train, held_out)
    ]
    labels = {name: label for label, name in enumerate(sorted({name for _, name in named[0]}))}
    if len(labels) < 2 or not named[1]:
        raise PonomsError(f"{train} and {held_out} each need a folder per class, for two or more.")
    if unknown := sorted({name for _, name in named[1]} - labels.keys()):
        raise PonomsError(f"{held_out} has classes that {train} lacks: {abridged(unknown)}.")
    return [[(path, labels[name]) for path, name in split] for split in named]


def _named(name: str) -> list[list[Item]]:
    from torchvision import datasets

    root = cache_folder("datasets")
    try:
        with downloading():
            if name == "svhn":
                sets = [datasets.SVHN(root, split, download=True) for split in ("train", "test")]
                arrays = [(s.data.transpose(0, 2, 3, 1), s.labels) for s in sets]
            else:
                kind = datasets.CIFAR10 if name == "cifar10" else datasets.CIFAR100
                sets = [kind(root, train, download=True) for train in (True, False)]
                arrays = [(s.data, s.targets) for s in sets]
    except (OSError, RuntimeError) as error:
        raise PonomsError(
            f"{name} could not be downloaded ({first_line(error)}). Put its publishers' files "
            f"in {root}, or give class folders."
        ) from error
    return [list(zip(images, map(int, labels), strict=True)) for images, labels in arrays]
