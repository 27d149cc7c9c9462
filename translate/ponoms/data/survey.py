"""Checking every file before training, and holding some out."""

import hashlib
import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ponoms.basics.errors import PonomsError, abridged
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.cache import ImageCache
from ponoms.data.domain import Domain, bands_fit
from ponoms.data.facts import ImageFacts, Range, domain_of, usual_bands
from ponoms.data.layouts import Layout, Source, Split
from ponoms.data.reading import UnreadableImage

log = logging.getLogger(__name__)

MOST_HELD_OUT = 8
Facts = dict[Source, ImageFacts]


@dataclass(frozen=True)
class Dataset:
    """Usable images only, with the input side as `a`."""

    train: Split
    held_out: Split
    paired: bool
    a: Domain
    b: Domain
    cache: ImageCache

    @property
    def epoch_length(self) -> int:
        return max(len(self.train.a), len(self.train.b))

    @cached_property
    def fingerprint(self) -> str:
        """Changes when training files come, go or change their size."""
        files = [(s.name, s.path.stat().st_size) for s in self.train.a + self.train.b]
        return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def survey(
    train: Split,
    held_out: Split | None,
    cache: ImageCache,
    paired: bool,
    ranges: tuple[Range, Range] = (None, None),
) -> Dataset:
    splits = [train, held_out or Split([], [], "")]
    if paired:
        splits = [pairs_naming_orphans(split) for split in splits]
        if not splits[0].a:
            raise PonomsError(
                f"No file names match between {train.place}, so there are no pairs. "
                "Give partners the same name, or use --method cyclegan."
            )
    facts, faults = _inspect(splits, cache)
    bands = [
        usual_bands([facts[s] for s in side if s in facts]) for side in (splits[0].a, splits[0].b)
    ]
    for split in splits:
        faults |= _band_faults(split.a, facts, bands[0]) | _band_faults(split.b, facts, bands[1])
        if paired:
            faults |= _shape_faults(split, facts, native=cache.shorter_side is None)
    for path, cause in sorted(faults.items()):
        log.warning("Left out %s: %s", path, cause)
    train, held_out = (_without(split, faults, paired) for split in splits)
    if not train.a or not train.b:
        raise PonomsError(f"No usable training images are left in {train.place}.")
    if train.joined and any(facts[s].width < 0.6 * facts[s].height for s in train.a[:1]):
        log.warning("These are taken as joined A|B images, but their halves are narrow.")
    if not held_out.a or not held_out.b:
        train, held_out = hold_out(train)
    a, b = (
        domain_of([facts[source] for source in side], count, given)
        for side, count, given in zip((train.a, train.b), bands, ranges, strict=True)
    )
    return Dataset(train, held_out, paired, a, b, cache)


def training_split(layout: Layout, root: Path) -> Split:
    if layout.train is None:
        raise PonomsError(f"{root} holds a val or test split but no train split.")
    return layout.train


def pairs_naming_orphans(split: Split) -> Split:
    pairs, orphans = split.paired()
    if orphans and pairs.a:
        log.warning("Left out %d without a partner: %s", len(orphans), abridged(orphans, 50))
    return pairs


def hold_out(split: Split) -> tuple[Split, Split]:
    """Set aside a few images, the same for every seed. A tiny set is previewed on itself."""
    if min(len(split.a), len(split.b)) < 5:
        return split, Split(split.a, split.b, "the training images (too few to hold any out)")
    kept, held = [], []
    for side in (split.a, split.b):
        count = min(MOST_HELD_OUT, max(len(side) // 10, 1))
        chosen = {(2 * index + 1) * len(side) // (2 * count) for index in range(count)}
        kept.append([source for index, source in enumerate(side) if index not in chosen])
        held.append([side[index] for index in sorted(chosen)])
    return (
        Split(kept[0], kept[1], split.place, split.joined),
        Split(held[0], held[1], "images set aside from training", split.joined),
    )


def _inspect(splits: list[Split], cache: ImageCache) -> tuple[Facts, dict[Path, str]]:
    def inspect(source: Source) -> ImageFacts | str:
        try:
            return cache.facts(source)
        except UnreadableImage as error:
            return error.cause

    sources = [source for split in splits for source in split.a + split.b]
    facts, faults = {}, {}
    with progress_bar(len(sources), "Checking", "image", leave=False) as bar:
        for source, result in zip(sources, prefetched(inspect, sources), strict=True):
            if isinstance(result, str):
                faults[source.path] = result
            else:
                facts[source] = result
            bar.update()
    return facts, faults


def _band_faults(side: list[Source], facts: Facts, usual: int) -> dict[Path, str]:
    found = {source.path: len(facts[source].low) for source in side if source in facts}
    return {
        path: f"it has {bands} bands, but the others on its side have {usual}"
        for path, bands in found.items()
        if not bands_fit(bands, usual)
    }


def _shape_faults(split: Split, facts: Facts, native: bool) -> dict[Path, str]:
    """Partners must show the same scene: equal in size, or at least in shape when resized."""
    faults = {}
    for first, second in zip(split.a, split.b, strict=True):
        if first in facts and second in facts:
            a, b = facts[first], facts[second]
            stretch = a.width * b.height / (a.height * b.width)
            if abs(stretch - 1) > 0.02 or (native and (a.width, a.height) != (b.width, b.height)):
                faults[first.path] = (
                    f"it is {a.width}×{a.height}, but {second.path} is {b.width}×{b.height}"
                )
    return faults


def _without(split: Split, faults: dict[Path, str], paired: bool) -> Split:
    a, b = ([s for s in side if s.path not in faults] for side in (split.a, split.b))
    usable = Split(a, b, split.place, split.joined)
    return usable.paired()[0] if paired else usable
