"""Checking and measuring every file once, and leaving out those that cannot be trained on."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError, Text
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.cache import ImageCache
from ponoms.data.domain import Domain, bands_text
from ponoms.data.grids import at_usual_scale, on_one_grid
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample
from ponoms.data.splits import ContentHashes, Readings, Split
from ponoms.data.statistics import ImageFacts, usual_bands
from ponoms.settings.choices import Sides

log = logging.getLogger(__name__)

Facts = dict[Sample, ImageFacts]
Faults = dict[Path, Text]
EMPTY_SLICES_APART = 20
ANY = Domain()


class UnusableData(PonomsError):
    """Nothing in it can be trained on."""


@dataclass(frozen=True)
class Inventory:
    """The usable samples, with the input side as `a`, and what was measured of each."""

    train: Split
    offered: Split  # for holding out; it may be empty
    facts: Facts
    hashes: ContentHashes
    cache: ImageCache
    readings: Readings

    def facts_of(self, samples: list[Sample]) -> list[ImageFacts]:
        return [self.facts[replace(sample, portion=None, repeats=())] for sample in samples]


def take_inventory(
    train: Split,
    offered: Split | None,
    cache: ImageCache,
    sides: Sides,
    domains: tuple[Domain, Domain] = (ANY, ANY),
    enlargement: int = 1,
) -> Inventory:
    """Read each file into the cache, and name those that are left out."""
    readings = domains[0].measuring, domains[1].measuring
    splits = [train, offered or Split([], [], "")]
    if sides is Sides.PAIRS:
        splits = [on_one_grid(x.pairs_naming_orphans(), readings, enlargement) for x in splits]
        if not splits[0].a:
            raise UnusableData(*train.mismatch())
    splits = [
        at_usual_scale(split, domains).in_planes(readings, cache.shorter_side) for split in splits
    ]
    facts: Facts = {}
    faults: Faults = {}
    for side, reading in zip("ab", readings, strict=True):
        trained, others = (getattr(split, side) for split in splits)
        _inspect(trained + others, cache, reading, facts, faults)
        usual = usual_bands([facts[sample] for sample in trained if sample in facts])
        faults |= _band_faults(trained + others, facts, usual)
    faults |= _joining_faults(splits, facts)
    for split in (split for split in splits if split.in_step):
        faults |= _shape_faults(split, facts, native=cache.shorter_side is None)
    for path, cause in sorted(faults.items()):
        log.warning(Phrase("Left out {}: {}", path, cause))
    usable, held_out = (_usable(split.without(faults), facts) for split in splits)
    if not usable.a or not usable.b:
        raise UnusableData(f"No usable training images are left in {train.place}.")
    return Inventory(usable, held_out, facts, content_hashes(splits, facts), cache, readings)


def _usable(split: Split, facts: Facts) -> Split:
    """Drop the planes that are all no-data, most of a volume's empty ones, and empty bands."""

    def is_usable(sample: Sample) -> bool:
        is_empty = facts[sample].is_volume and not facts[sample].content_hash
        is_kept = not is_empty or (sample.plane or 0) % EMPTY_SLICES_APART == 0
        is_flat_band = bool(sample.band) and not facts[sample].content_hash
        return facts[sample].data_share > 0 and is_kept and not is_flat_band

    of_a, of_b = [*map(is_usable, split.a)], [*map(is_usable, split.b)]
    if split.in_step:  # a target may rightly be empty
        of_a = of_b = [x and facts[b].data_share > 0 for x, b in zip(of_a, split.b, strict=True)]
    return split.where(of_a, of_b)


def content_hashes(splits: list[Split], facts: Facts) -> ContentHashes:
    """List the hashes that tell copies. Two inputs can well have the same simple mask."""
    targets = {sample for split in splits if split.in_step for sample in split.b}
    return {
        x: found.content_hash
        for x, found in facts.items()
        if x not in targets or found.values is None
    }


def _inspect(
    samples: list[Sample], cache: ImageCache, reading: Reading, facts: Facts, faults: Faults
) -> None:
    def inspect(sample: Sample) -> ImageFacts | Text:
        try:
            found = cache.facts(sample, reading)
        except FileError as error:
            return error.problem if error.path == sample.path else Phrase("{}", error.cause)
        if found.data_share or sample.plane is not None:
            return found
        return "it does not overlap its input" if sample.reference_grid else "all of it is no-data"

    with progress_bar(len(samples), "Checking files", "image", leave=False) as bar:
        for sample, result in zip(samples, prefetched(inspect, samples), strict=True):
            if isinstance(result, ImageFacts):
                facts[sample] = result
            else:
                faults[sample.path] = result
            bar.update()


def _band_faults(side: list[Sample], facts: Facts, usual: Domain) -> Faults:
    found = {sample.path: facts[sample] for sample in side if sample in facts}
    return {
        path: f"it has {bands_text(image.bands)}, but the others on its side have {usual.channels}"
        for path, image in found.items()
        if not usual.takes(image.bands, image.is_rgb or image.grey)
    }


def _joining_faults(splits: list[Split], facts: Facts) -> Faults:
    """Find single pictures among joined images: they are half as wide as the rest."""
    halves = [(s, facts[s]) for split in splits if split.joined for s in split.a if s in facts]
    shapes = Counter(round(image.width / image.height, 1) for _, image in halves)
    usual, count = shapes.most_common(1)[0] if shapes else (0, 0)
    return {
        sample.path: f"at {2 * image.width}×{image.height} it is not joined as the others are"
        for sample, image in halves
        if 2 * count > len(halves) and image.width / image.height < 0.6 * usual
    }


def _shape_faults(split: Split, facts: Facts, native: bool) -> Faults:
    """Find partners that differ in size, or in shape if they are to be resized."""
    faults: Faults = {}
    for first, second in zip(split.a, split.b, strict=True):
        if first in facts and second in facts:
            a, b = facts[first], facts[second]
            stretch = a.width * b.height / (a.height * b.width)
            if abs(stretch - 1) > 0.02 or (native and (a.width, a.height) != (b.width, b.height)):
                faults[first.path] = (
                    f"it is {a.width}×{a.height}, but {second.path} is {b.width}×{b.height}"
                )
    return faults
