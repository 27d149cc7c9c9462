"""Checking every file before training."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import PonomsError, abridged
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.cache import ImageCache
from ponoms.data.division import Division, divide
from ponoms.data.domain import Domain, bands_fit
from ponoms.data.facts import ImageFacts, Range, domain_of, usual_bands
from ponoms.data.layouts import Layout, Source, Split
from ponoms.data.reading import UnreadableImage

log = logging.getLogger(__name__)

Facts = dict[Source, ImageFacts]


class UnusableData(PonomsError):
    """Nothing in it can be trained on."""


@dataclass(frozen=True)
class Dataset:
    """Usable images only, with the input side as `a`."""

    division: Division
    paired: bool
    a: Domain
    b: Domain
    cache: ImageCache
    fingerprint: str  # of the training files
    held_out_fingerprint: str

    @property
    def train(self) -> Split:
        return self.division.train

    @property
    def held_out(self) -> Split:
        return self.division.held_out

    @property
    def epoch_length(self) -> int:
        return max(len(self.train.a), len(self.train.b))


def fingerprint(split: Split) -> str:
    """Changes when files come, go or change their size."""
    files = [(source.name, source.path.stat().st_size) for source in split.a + split.b]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def survey(
    train: Split,
    held_out: Split | None,
    cache: ImageCache,
    paired: bool,
    ranges: tuple[Range, Range] = (None, None),
    divided: Callable[[Split, Split], Division] = divide,
) -> Dataset:
    splits = [train, held_out or Split([], [], "")]
    if paired:
        splits = [pairs_naming_orphans(split) for split in splits]
        if not splits[0].a:
            raise UnusableData(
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
    division = divided(train, held_out)
    train = division.train
    if not train.a or not train.b:
        raise UnusableData(f"No usable training images are left in {train.place}.")
    if train.joined and any(facts[s].width < 0.6 * facts[s].height for s in train.a[:1]):
        log.warning("These are taken as joined A|B images, but their halves are narrow.")
    a, b = (
        domain_of([facts[source] for source in side], count, given)
        for side, count, given in zip((train.a, train.b), bands, ranges, strict=True)
    )
    return Dataset(
        division, paired, a, b, cache, fingerprint(train), fingerprint(division.held_out)
    )


def training_split(layout: Layout, root: Path) -> Split:
    if layout.train is None:
        raise PonomsError(f"{root} holds a val or test split but no train split.")
    return layout.train


def pairs_naming_orphans(split: Split) -> Split:
    pairs, orphans = split.paired()
    if orphans and pairs.a:
        log.warning("Left out %d without a partner: %s", len(orphans), abridged(orphans, 50))
    return pairs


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
