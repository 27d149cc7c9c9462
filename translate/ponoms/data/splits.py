"""The two sides of a split, and pairing their files by name."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from ponoms.basics.errors import PonomsError, abridged
from ponoms.data.side_names import Names
from ponoms.media.formats import is_foreign
from ponoms.media.picture import Size, Window
from ponoms.settings.choices import Direction

# Of a large image: the last quarter of its longer side is held out, and the rest trained on.
Region = Literal["rest", "last quarter"]


@dataclass(frozen=True)
class Source:
    """One image: a file or a plane of it, or the left (0) or right (1) half of that."""

    path: Path
    name: str  # the relative path without its suffix
    half: int | None = None
    region: Region | None = None
    plane: int | None = None  # of a stack
    size_by_window: Size | None = None  # of a slide or a map that is never decoded whole
    window: Window | None = None  # the part to read, which lies in the region

    @property
    def label(self) -> str:
        plane = "" if self.plane is None else f", plane {self.plane + 1}"
        corner = f", at {self.window[1].start}, {self.window[0].start}" if self.window else ""
        return self.name + plane + corner

    def part_of(self, size: Size) -> Window:
        if self.window is not None:
            return self.window
        spans, axis = [range(length) for length in size], int(size[1] > size[0])
        if self.region is not None:
            cut = 3 * size[axis] // 4
            spans[axis] = spans[axis][:cut] if self.region == "rest" else spans[axis][cut:]
        return spans[0], spans[1]


@dataclass(frozen=True)
class Split:
    a: list[Source]
    b: list[Source]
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

    def in_region(self, region: Region) -> "Split":
        a, b = ([replace(source, region=region) for source in side] for side in (self.a, self.b))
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
            return self, []
        a, b = map(_by_key, self._keys(), (self.a, self.b))
        names = sorted(a.keys() & b.keys())
        pairs = replace(
            self, a=[a[name] for name in names], b=[b[name] for name in names], in_step=True
        )
        taken = {*pairs.a, *pairs.b}
        return pairs, [source.path for source in self.a + self.b if source not in taken]

    def _keys(self) -> tuple[list[str], list[str]]:
        whole = [source.name for source in self.a], [source.name for source in self.b]
        bare = _without_affixes(whole[0]), _without_affixes(whole[1])
        return max(whole, bare, key=lambda keys: len({*keys[0]} & {*keys[1]} - {""}))


def _by_key(keys: list[str], side: list[Source]) -> dict[str, Source]:
    counts = Counter(
        key for key, source in zip(keys, side, strict=True) if not is_foreign(source.path)
    )
    if rivals := [source.path for key, source in zip(keys, side, strict=True) if counts[key] > 1]:
        raise PonomsError(
            f"These files differ only in their suffix, so they cannot be paired: "
            f"{abridged(rivals)}. Rename or remove one of each."
        )
    # A file that cannot be read gives way to a namesake that can.
    return dict(sorted(zip(keys, side, strict=True), key=lambda pair: not is_foreign(pair[1].path)))


def _without_affixes(names: list[str]) -> list[str]:
    """Whole words and whole numbers only: 101, 102 and 201, 202 are not the same files."""
    folders, stems = (
        zip(*(name.rpartition("/")[::2] for name in names), strict=True) if names else ((), ())
    )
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
