"""The two sides of a split: pairing their files by name, and dividing them for holding out."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, takewhile
from pathlib import Path
from typing import Literal

from ponoms.basics.errors import PonomsError, abridged
from ponoms.data.groups import groups_of
from ponoms.data.reading import Reading
from ponoms.data.samples import Portion, Sample, fullest_windows, planes_of
from ponoms.media.formats.foreign import has_foreign_name
from ponoms.media.raster import Window
from ponoms.settings.choices import Direction, Names

log = logging.getLogger(__name__)

MOST_SET_ASIDE = 8
FEWEST_TO_DIVIDE = 5

Marks = dict[Sample, str]  # equal for copies
Readings = tuple[Reading, Reading]
# The data's val or test split; some of its training images; a part of each; or all of a tiny set.
Origin = Literal["offered", "set aside", "regions", "trained on"]


@dataclass(frozen=True)
class Split:
    a: list[Sample]
    b: list[Sample]
    place: str  # for messages
    joined: bool = False
    named_as_pairs: bool = False  # as input and target are
    in_step: bool = False  # paired already
    names: Names | None = None

    def directed(self, direction: Direction) -> "Split":
        """With the input side as `a`."""
        if direction == "AtoB":
            return self
        return replace(self, a=self.b, b=self.a, names=self.names and self.names[::-1])

    def thinned(self, most: int) -> "Split":
        """At most that many of each side, evenly spread. Pairs stay in step."""
        a, b = (side[:: max(-(-len(side) // most), 1)] for side in (self.a, self.b))
        return replace(self, a=a, b=b)

    def where(self, of_a: Sequence[bool], of_b: Sequence[bool]) -> "Split":
        return replace(self, a=[*compress(self.a, of_a)], b=[*compress(self.b, of_b)])

    def without(self, paths: Collection[Path]) -> "Split":
        """A pair goes if either of its files does."""
        a, b = ([sample.path not in paths for sample in side] for side in (self.a, self.b))
        if self.in_step:
            a = b = [x and y for x, y in zip(a, b, strict=True)]
        return self.where(a, b)

    def in_portion(self, portion: Portion) -> "Split":
        a, b = ([replace(sample, portion=portion) for sample in side] for side in (self.a, self.b))
        return replace(self, a=a, b=b)

    def in_planes(self, readings: Readings, shorter_side: int | None) -> "Split":
        """Planes keep their file's name, so no division parts them. Pairs stay in step."""
        a = [planes_of(sample, readings[0], shorter_side) for sample in self.a]
        b = [planes_of(sample, readings[1], shorter_side) for sample in self.b]
        for of_a, of_b in zip(a, b, strict=True) if self.in_step else ():
            if len(of_a) != len(of_b):
                log.warning(
                    "Left out %s: it has %d planes, but %s has %d or cannot be read.",
                    *(of_a[0].path, len(of_a), of_b[0].path, len(of_b)),
                )
                of_a[:] = of_b[:] = []
        return replace(self, a=[*chain(*a)], b=[*chain(*b)])

    def in_windows(self, readings: Readings) -> "Split":
        """For scores and previews, an image that is read by window gives its fullest few."""
        of_b = [fullest_windows(sample, readings[1]) for sample in self.b]
        if self.in_step:
            pairs = zip(self.a, of_b, strict=True)
            of_a = of_b = [found or fullest_windows(a, readings[0]) for a, found in pairs]
        else:
            of_a = [fullest_windows(sample, readings[0]) for sample in self.a]
        a, b = (
            [*chain(*map(_in_windows, side, windows))]
            for side, windows in ((self.a, of_a), (self.b, of_b))
        )
        return replace(self, a=a, b=b)

    def names_match(self, affixes: bool = False) -> bool:
        """Whether at least half of the larger side has a partner of the same name, or with
        `affixes` of the same name but for its side's constant prefix and suffix."""
        a, b = self._keys() if affixes else ([s.name for s in side] for side in (self.a, self.b))
        return len({*a} & {*b}) / max(len(self.a), len(self.b), 1) >= 0.5

    def looks_paired(self) -> bool:
        return self.joined or (self.named_as_pairs and self.names_match(affixes=True))

    def paired(self) -> tuple["Split", list[Path]]:
        """The pairs, in step on both sides, and the files without a partner."""
        if self.joined or self.in_step:
            return replace(self, in_step=True), []
        a, b = map(_by_key, self._keys(), (self.a, self.b))
        names = sorted(a.keys() & b.keys())
        pairs = replace(
            self, a=[a[name] for name in names], b=[b[name] for name in names], in_step=True
        )
        taken = {*pairs.a, *pairs.b}
        return pairs, [sample.path for sample in self.a + self.b if sample not in taken]

    def pairs_naming_orphans(self) -> "Split":
        pairs, orphans = self.paired()
        if orphans and pairs.a:
            log.warning("Left out %d without a partner: %s", len(orphans), abridged(orphans, 50))
        return pairs

    def _keys(self) -> tuple[list[str], list[str]]:
        whole = [sample.name for sample in self.a], [sample.name for sample in self.b]
        bare = _without_affixes(whole[0]), _without_affixes(whole[1])
        return max(whole, bare, key=lambda keys: len({*keys[0]} & {*keys[1]} - {""}))


@dataclass(frozen=True)
class Division:
    train: Split
    held_out: Split
    origin: Origin

    def directed(self, direction: Direction) -> "Division":
        return Division(
            self.train.directed(direction), self.held_out.directed(direction), self.origin
        )

    def in_regions(self) -> "Division":
        """For a few large images."""
        held = replace(
            self.train.in_portion("last quarter"), place="regions set aside from training"
        )
        return Division(self.train.in_portion("rest"), held, "regions")


def divide(train: Split, offered: Split | None, marks: Marks | None = None) -> Division:
    """Without a split of its own, a few groups of files are set aside, the same for every seed.
    Without marks, each file is a group."""
    if offered is not None and marks is not None:
        offered = without_copies(offered, train, marks)
    if offered is not None and offered.a and offered.b:
        return Division(train, offered, "offered")
    sides: list[list[tuple[Sample, ...]]] = (
        [[*zip(train.a, train.b, strict=True)]]
        if train.in_step
        else [[*zip(train.a)], [*zip(train.b)]]
    )
    groups = [_groups(side, marks) for side in sides]
    if min(len(train.a), len(train.b)) < FEWEST_TO_DIVIDE or min(map(len, groups)) < 2:
        place = "the training images (too few to hold any out)"
        return Division(train, replace(train, place=place), "trained on")
    is_held = []
    for side, found in zip(sides, groups, strict=True):
        count = min(MOST_SET_ASIDE, max(len(found) // 10, 1))
        names = {x for n in range(count) for x in found[(2 * n + 1) * len(found) // (2 * count)]}
        is_held.append([row[0].name in names for row in side])
    kept = train.where(*([not held for held in x] for x in (is_held[0], is_held[-1])))
    held = replace(train.where(is_held[0], is_held[-1]), place="images set aside from training")
    return Division(kept, held, "set aside")


def without_copies(held_out: Split, train: Split, marks: Marks) -> Split:
    """Names those that it leaves out."""
    seen = {marks.get(sample) for sample in train.a + train.b} - {None, ""}
    copies = {sample.path for sample in held_out.a + held_out.b if marks.get(sample) in seen}
    if copies:
        log.warning(
            "Left out of the held-out images, as copies of training images (perhaps mirrored or "
            "turned): %s",
            abridged(sorted(copies), 50),
        )
    return held_out.without(copies)


def _groups(rows: Sequence[tuple[Sample, ...]], marks: Marks | None) -> list[set[str]]:
    names = [*dict.fromkeys(row[0].name for row in rows)]
    if marks is None:
        return [{name} for name in names]
    return groups_of(names, ((row[0].name, marks.get(x, "")) for row in rows for x in row))


def _in_windows(sample: Sample, windows: list[Window]) -> list[Sample]:
    return [replace(sample, window=window) for window in windows] or [sample]


def _by_key(keys: list[str], side: list[Sample]) -> dict[str, Sample]:
    counts = Counter(
        key for key, sample in zip(keys, side, strict=True) if not has_foreign_name(sample.path)
    )
    if rivals := [sample.path for key, sample in zip(keys, side, strict=True) if counts[key] > 1]:
        raise PonomsError(
            f"These files differ only in their suffix, so they cannot be paired: "
            f"{abridged(rivals)}. Rename or remove one of each."
        )
    # A file that cannot be read gives way to a namesake that can.
    return dict(
        sorted(zip(keys, side, strict=True), key=lambda pair: not has_foreign_name(pair[1].path))
    )


def _without_affixes(names: list[str]) -> list[str]:
    """Whole words and whole numbers only: 101, 102 and 201, 202 are not the same files."""
    folders = [name.rpartition("/")[0] for name in names]
    stems = [name.rpartition("/")[2] for name in names]
    parts = [re.findall(r"\d+|[^\W\d_]+|[\W_]", stem) for stem in stems]
    if len(set(stems)) == 1:  # nothing varies, so the number is all there is to go by
        return [
            folder + "".join(filter(str.isdecimal, x))
            for folder, x in zip(folders, parts, strict=True)
        ]
    start = _shared_length(parts)
    end = _shared_length([part[start:][::-1] for part in parts])
    return [
        f"{folder}/{''.join(part[start : len(part) - end])}"
        for folder, part in zip(folders, parts, strict=True)
    ]


def _shared_length(parts: list[list[str]]) -> int:
    return len([*takewhile(lambda column: len(set(column)) == 1, zip(*parts, strict=False))])
