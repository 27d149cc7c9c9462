"""Checking every file before training."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from ponoms.basics.errors import PonomsError, abridged
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.cache import ImageCache
from ponoms.data.division import Division, divide
from ponoms.data.domain import Domain
from ponoms.data.facts import ImageFacts
from ponoms.data.layouts import Layout
from ponoms.data.samples import extent, in_planes
from ponoms.data.side_names import Names
from ponoms.data.sides import SideOptions, domain_of, usual_bands, usual_pixel_size
from ponoms.data.splits import Source, Split
from ponoms.media.source import UnreadableImage

log = logging.getLogger(__name__)

Facts = dict[Source, ImageFacts]
Faults = dict[Path, str]
SIDES = SideOptions("A"), SideOptions("B")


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
    has_gaps: bool
    smallest_length: int  # of the training images' longer sides

    @property
    def train(self) -> Split:
        return self.division.train

    @property
    def held_out(self) -> Split:
        return self.division.held_out

    @property
    def names(self) -> Names | None:
        return self.train.names

    @property
    def epoch_length(self) -> int:
        return max(len(self.train.a), len(self.train.b))

    def from_cache(self, cache: ImageCache) -> "Dataset":
        """At that cache's scale, which changes the size of the pixels that the network sees."""

        def rescaled(domain: Domain, side: list[Source]) -> Domain:
            size = usual_pixel_size([cache.facts(source, domain.reading) for source in side])
            return domain.model_copy(update={"metres_per_pixel": size})

        a, b = rescaled(self.a, self.train.a), rescaled(self.b, self.train.b)
        return replace(self, a=a, b=b, cache=cache)


def fingerprint(split: Split) -> str:
    """Changes when files come, go or change their size."""
    files = [(source.name, source.path.stat().st_size) for source in split.a + split.b]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def survey(
    train: Split,
    held_out: Split | None,
    cache: ImageCache,
    paired: bool,
    sides: tuple[SideOptions, SideOptions] = SIDES,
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
        sides = _with_stacks_found(splits[0], sides)
    readings = sides[0].reading, sides[1].reading
    splits = [in_planes(split, readings, paired, cache.shorter_side) for split in splits]
    facts: Facts = {}
    faults: Faults = {}
    for side, options in zip("ab", sides, strict=True):
        trained, others = (getattr(split, side) for split in splits)
        _inspect(trained + others, cache, options, facts, faults)
        usual = usual_bands([facts[source] for source in trained if source in facts])
        faults |= _band_faults(trained + others, facts, usual)
    faults |= _joining_faults(splits, facts)
    for split in splits if paired else ():
        faults |= _shape_faults(split, facts, native=cache.shorter_side is None)
    for path, cause in sorted(faults.items()):
        log.warning("Left out %s: %s", path, cause)

    division = divided(*(_without(split, faults, paired) for split in splits))
    train = division.train
    if not train.a or not train.b:
        raise UnusableData(f"No usable training images are left in {train.place}.")
    of_a, of_b = ([facts[replace(s, region=None)] for s in side] for side in (train.a, train.b))
    return Dataset(
        division,
        paired,
        domain_of(of_a, sides[0]),
        domain_of(of_b, sides[1]),
        cache,
        fingerprint(train),
        fingerprint(division.held_out),
        has_gaps=any(image.valid_share < 1 for image in of_a + of_b),
        smallest_length=min(max(image.height, image.width) for image in of_a + of_b),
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


def _with_stacks_found(
    pairs: Split, sides: tuple[SideOptions, SideOptions]
) -> tuple[SideOptions, SideOptions]:
    """Partners with unequal counts of planes leave one reading: planes are bands."""
    first = [*zip(pairs.a, pairs.b, strict=True)][:5]
    for stacks in ((False, False), (True, False), (False, True), (True, True)):
        a, b = (replace(x, stack=x.stack or on) for x, on in zip(sides, stacks, strict=True))
        agree = [extent(x, a.reading).planes == extent(y, b.reading).planes for x, y in first]
        if 2 * sum(agree) >= len(agree):
            for side in compress(sides, stacks):
                log.info(
                    "Side %s has other planes than its partners, so they are its bands.", side.name
                )
            return a, b
    return sides


def _inspect(
    sources: list[Source], cache: ImageCache, options: SideOptions, facts: Facts, faults: Faults
) -> None:
    def inspect(source: Source) -> ImageFacts | str:
        try:
            found = cache.facts(source, options.reading)
        except UnreadableImage as error:
            return error.cause
        whole = "all of it" if source.plane is None else f"plane {source.plane + 1}"
        return found if found.valid_share else f"{whole} is no-data"

    with progress_bar(len(sources), f"Checking side {options.name}", "image", leave=False) as bar:
        for source, result in zip(sources, prefetched(inspect, sources), strict=True):
            if isinstance(result, str):
                faults[source.path] = result
            else:
                facts[source] = result
            bar.update()


def _band_faults(side: list[Source], facts: Facts, usual: Domain) -> Faults:
    found = {source.path: facts[source] for source in side if source in facts}
    return {
        path: f"it {misfit}, but the others on its side have {usual.channels}"
        for path, image in found.items()
        if (misfit := usual.misfit(image.bands, image.colour or image.grey))
    }


def _joining_faults(splits: list[Split], facts: Facts) -> Faults:
    """Among joined images of one shape, a file half as wide is a single picture."""
    halves = [(s, facts[s]) for split in splits if split.joined for s in split.a if s in facts]
    shapes = Counter(round(image.width / image.height, 1) for _, image in halves)
    usual, count = shapes.most_common(1)[0] if shapes else (0, 0)
    return {
        source.path: f"at {2 * image.width}×{image.height} it is not joined as the others are"
        for source, image in halves
        if 2 * count > len(halves) and image.width / image.height < 0.6 * usual
    }


def _shape_faults(split: Split, facts: Facts, native: bool) -> Faults:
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


def _without(split: Split, faults: Faults, paired: bool) -> Split:
    if paired:
        pairs = [
            p for p in zip(split.a, split.b, strict=True) if not {s.path for s in p} & faults.keys()
        ]
        return replace(split, a=[a for a, _ in pairs], b=[b for _, b in pairs])
    a, b = ([s for s in side if s.path not in faults] for side in (split.a, split.b))
    return replace(split, a=a, b=b)
