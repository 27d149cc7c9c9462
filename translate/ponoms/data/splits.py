"""The two sides of a split, and their pairs."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import Literal

from ponoms.basics.errors import Phrase, PonomsError, abridged
from ponoms.data.partners import ENOUGH_MATCHED, partner_keys, share_matched
from ponoms.data.reading import Reading
from ponoms.data.samples import Portion, Sample, fullest_windows, planes_of
from ponoms.media.formats.foreign import has_foreign_name
from ponoms.media.raster import Window
from ponoms.settings.choices import Direction, Names

log = logging.getLogger(__name__)

NUMBERED_CHANNEL = r"_(000\d)$"  # as nnU-Net names them

ContentHashes = dict[Sample, str]  # equal for copies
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
    has_same_files: bool = False  # on both sides
    is_one_set: bool = False  # on purpose: each image is its own partner

    def directed(self, direction: Direction) -> "Split":
        """Put the input side first, as `a`."""
        if direction == "AtoB":
            return self
        return replace(self, a=self.b, b=self.a, names=self.names and self.names[::-1])

    def thinned(self, most: int) -> "Split":
        """Keep at most that many of each side, evenly spread. Pairs stay in step."""
        a, b = (side[:: max(-(-len(side) // most), 1)] for side in (self.a, self.b))
        return replace(self, a=a, b=b)

    def where(self, of_a: Sequence[bool], of_b: Sequence[bool]) -> "Split":
        return replace(self, a=[*compress(self.a, of_a)], b=[*compress(self.b, of_b)])

    def without(self, paths: Collection[Path]) -> "Split":
        """Leave out those files. A pair goes if either of its files does."""
        a, b = ([sample.path not in paths for sample in side] for side in (self.a, self.b))
        if self.in_step:
            a = b = [x and y for x, y in zip(a, b, strict=True)]
        return self.where(a, b)

    def in_portion(self, portion: Portion) -> "Split":
        a, b = ([replace(sample, portion=portion) for sample in side] for side in (self.a, self.b))
        return replace(self, a=a, b=b)

    def in_planes(self, readings: Readings, shorter_side: int | None) -> "Split":
        """Make each plane a sample. They keep their file's name, so no division parts them."""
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
        """Cut each slide or large map down to its fullest windows, for scores and previews."""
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

    def with_numbered_channels(self) -> "Split":
        """Take case_0000, case_0001 and so on for the channels of the input of case."""
        found = {x: match for x in self.a if (match := re.search(NUMBERED_CHANNEL, x.name))}
        numbers = tuple(sorted({match[1] for match in found.values()}))
        if len(found) < len(self.a) or len(numbers) < 2 or numbers[0] != "0000":
            return self
        firsts = [
            replace(sample, name=sample.name[: match.start()], channel_words=numbers)
            for sample, match in found.items()
            if match[1] == numbers[0]
        ]
        joined = replace(self, a=firsts)
        return joined if joined.names_match() else self

    def names_match(self, affixes: bool = False) -> bool:
        """Tell if half of each side has a partner: of the same name, or with `affixes` of any."""
        a, b = ([sample.name for sample in side] for side in (self.a, self.b))
        return share_matched(partner_keys(a, b) if affixes else (a, b)) >= ENOUGH_MATCHED

    def mismatch(self) -> tuple[str, Phrase]:
        """Word the error that its files do not pair up, with a name from each side."""
        pairs, _ = self.paired()
        a, b = (
            next((x for x in side if x not in paired), side[0]).path.name
            for side, paired in ((self.a, {*pairs.a}), (self.b, {*pairs.b}))
        )
        count = "Too few" if pairs.a else "No"
        return (
            f"{count} file names match between {self.place}: {a} and {b} are no partners.",
            Phrase("Give partners the same name, or for unpaired data {method}.", method="cut"),
        )

    @property
    def fingerprint(self) -> str:
        """A digest that changes when files come, go or change their size."""
        files = [(sample.name, sample.path.stat().st_size) for sample in self.a + self.b]
        return hashlib.sha256(repr(files).encode()).hexdigest()[:16]

    def paired(self) -> tuple["Split", list[Path]]:
        """Give the pairs, in step on both sides, and the files without a partner."""
        if self.joined or self.in_step:
            return replace(self, in_step=True), []
        inputs, targets = map(_without_namesakes, (self.a, self.b))
        keys = partner_keys([x.name for x in inputs], [x.name for x in targets])
        by_key = dict(zip(keys[1], targets, strict=True))
        rows = sorted(zip(keys[0], inputs, strict=True), key=lambda row: row[0])
        rows = [(key, sample) for key, sample in rows if key in by_key]
        pairs = replace(self, a=[x for _, x in rows], b=[by_key[x] for x, _ in rows], in_step=True)
        taken = {*pairs.a, *pairs.b}
        return pairs, [sample.path for sample in self.a + self.b if sample not in taken]

    def pairs_naming_orphans(self) -> "Split":
        pairs, orphans = self.paired()
        if orphans and pairs.a:
            log.warning("Left out %d without a partner: %s", len(orphans), abridged(orphans, 50))
        return pairs


@dataclass(frozen=True)
class Layout:
    train: Split | None
    held_out: Split | None

    def training_split(self, root: Path) -> Split:
        if self.train is None:
            raise PonomsError(f"{root} holds a val or test split but no train split.")
        return self.train


@dataclass(frozen=True)
class Division:
    train: Split
    held_out: Split
    origin: Origin

    def directed(self, direction: Direction) -> "Division":
        return Division(
            self.train.directed(direction), self.held_out.directed(direction), self.origin
        )

    @staticmethod
    def setting_aside(train: Split, of_a: Sequence[bool], of_b: Sequence[bool]) -> "Division":
        kept = train.where([not held for held in of_a], [not held for held in of_b])
        held = replace(train.where(of_a, of_b), place="images set aside from training")
        return Division(kept, held, "set aside")


def without_copies(held_out: Split, train: Split, hashes: ContentHashes) -> Split:
    """Leave out, and name, the held-out images that are copies of training images."""
    seen = {hashes.get(sample) for sample in train.a + train.b} - {None, ""}
    copies = {sample.path for sample in held_out.a + held_out.b if hashes.get(sample) in seen}
    if copies:
        log.warning(
            "Left out of the held-out images, as copies of training images (perhaps mirrored or "
            "turned): %s",
            abridged(sorted(copies), 50),
        )
    return held_out.without(copies)


def _in_windows(sample: Sample, windows: list[Window]) -> list[Sample]:
    return [replace(sample, window=window) for window in windows] or [sample]


def _without_namesakes(side: list[Sample]) -> list[Sample]:
    """Refuse two files of one name. One that cannot be read gives way to one that can."""
    counts = Counter(sample.name for sample in side if not has_foreign_name(sample.path))
    if rivals := [sample.path for sample in side if counts[sample.name] > 1]:
        raise PonomsError(
            f"These files differ only in their suffix, so they cannot be paired: "
            f"{abridged(rivals)}. Rename or remove one of each."
        )
    return [x for x in side if not (counts[x.name] and has_foreign_name(x.path))]
