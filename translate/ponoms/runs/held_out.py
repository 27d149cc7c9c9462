"""The list of the images that a run did not train on."""

import filecmp
import json
import logging
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from ponoms.basics.errors import PonomsError, abridged, newer_format
from ponoms.basics.files import write_atomically
from ponoms.data.splits import Division, Origin, Split
from ponoms.settings.choices import Direction

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


class HeldOut(BaseModel):
    """By name within a side, so that it stays true when the data moves or grows. `a` and `b` are
    the data's sides, whatever the direction, and hold each file's size in bytes."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    origin: Origin
    place: str
    a: dict[str, int]
    b: dict[str, int]
    is_in_doubt: bool = Field(default=False, exclude=True)  # it was guessed from other data

    @staticmethod
    def of(division: Division, direction: Direction) -> "HeldOut":
        split = division.held_out.directed(direction)
        a, b = ({s.name: s.path.stat().st_size for s in side} for side in (split.a, split.b))
        return HeldOut(origin=division.origin, place=split.place, a=a, b=b)

    @staticmethod
    def read(path: Path) -> "HeldOut":
        try:
            facts = json.loads(path.read_bytes())
            if facts["format_version"] > FORMAT_VERSION:
                raise newer_format(path, facts["format_version"], FORMAT_VERSION)
            return HeldOut.model_validate(facts)
        except (ValueError, LookupError, TypeError) as error:
            raise PonomsError(f"{path} is damaged. Restore it, or delete it.") from error

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.model_dump(), indent=1) + "\n")

    def is_of(self, split: Split, own: Split | None = None) -> bool:
        """Tell if these are the run's own images, and not others that are named alike.

        Uncompressed files all have one size, so they are compared with `own` if that is there.
        """
        found, originals = self.among(split), own and self.among(own)

        def is_own(side: str) -> bool:
            sizes = getattr(self, side)
            paths = {x.name: x.path for x in getattr(originals, side, ())}
            same = {
                x.name
                for x in getattr(found, side)
                if x.path.is_file()
                and x.path.stat().st_size == sizes[x.name]
                and filecmp.cmp(x.path, paths.get(x.name, x.path), shallow=False)
            }
            return 2 * len(same) >= len(sizes)

        return is_own("a") and is_own("b") and not self.is_in_doubt

    def among(self, split: Split) -> Split:
        """Find its images in that split."""
        held = replace(self._sides(split, held=True), place=self.place)
        if split.names_match(affixes=True) and not held.names_match(affixes=True):
            pairs = self._sides(split.paired()[0], held=True)  # a few names show no shared affix
            held = (
                replace(pairs, place=self.place) if (pairs.a, pairs.b) == (held.a, held.b) else held
            )
        return held.in_portion("last quarter") if self.origin == "regions" else held

    @property
    def is_of_training_split(self) -> bool:
        return self.origin in ("set aside", "regions")

    def divide(self, train: Split, offered: Split | None) -> Division | None:
        """Divide this data as the run did. None if none of its held-out images are there."""
        pool = offered if self.origin == "offered" else train
        if pool is None or not ((held := self.among(pool)).a and held.b):
            return None
        sides = ((self.a, held.a), (self.b, held.b))
        if gone := {n for names, side in sides for n in names.keys() - {s.name for s in side}}:
            log.warning("Held-out images are missing: %s.", abridged(sorted(gone)))
        if self.origin == "set aside":
            train = self._sides(train, held=False)
        elif self.origin == "regions":
            train = train.in_portion("rest")
        return Division(train, held, self.origin)

    def _sides(self, split: Split, held: bool) -> Split:
        a = [source for source in split.a if (source.name in self.a) == held]
        return replace(
            split, a=a, b=[source for source in split.b if (source.name in self.b) == held]
        )
