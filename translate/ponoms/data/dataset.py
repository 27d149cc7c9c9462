"""The images to train on, after a check of every file."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ponoms.basics.errors import FileError, Message, Phrase, PonomsError, Text, setting
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.brightness import level_is_accidental
from ponoms.data.cache import ImageCache
from ponoms.data.domain import Domain, bands_text
from ponoms.data.familiarity import familiar_ranges, traits_of
from ponoms.data.first_look import as_first_files_tell
from ponoms.data.foreground import AIR_IN_CT
from ponoms.data.grids import on_one_grid, usual_enlargement
from ponoms.data.samples import Sample
from ponoms.data.splits import Division, Marks, Split, divide
from ponoms.data.statistics import ImageFacts, SideOptions, bulk_under_tail, domain_of, usual_bands
from ponoms.media.raster import Size, spread_windows
from ponoms.settings.choices import Names

log = logging.getLogger(__name__)

Facts = dict[Sample, ImageFacts]
Faults = dict[Path, Text]
MOST_DESCRIBED, FEW_DESCRIBED, SMALLEST_DESCRIBED = 512, 32, 16
EMPTY_SLICES_APART = 20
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
    has_no_data: bool
    smallest_length: int  # of the training images' longer sides
    usual_size: Size  # of the inputs, in their files
    enlargement: int = 1  # from inputs to targets
    is_volumes: bool = False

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

    def with_familiar_inputs(self, two_way: bool) -> "Dataset":
        """Its input sides learn what their training images are like."""

        def described(domain: Domain, side: list[Sample]) -> Domain:
            traits = []
            for sample in side:
                raster = self.cache.raster(sample, domain.reading)
                # A few images show too little of how much one can vary, so their parts count too.
                parts = spread_windows(raster.size, max(min(raster.size) // 2, 1), 4)
                is_few = len(side) < FEW_DESCRIBED and min(raster.size) >= 2 * SMALLEST_DESCRIBED
                views = [raster, *map(raster.window, parts if is_few else [])]
                traits += [traits_of(view, self.cache.domain_for(sample, domain)) for view in views]
            return domain.model_copy(update={"familiar": familiar_ranges([*filter(None, traits)])})

        readings = self.a.reading, self.b.reading
        split = self.train.thinned(MOST_DESCRIBED)
        if any(sample.large_size for sample in split.a + split.b):
            split = split.thinned(MOST_DESCRIBED // 32).in_windows(readings)
        b = described(self.b, split.b) if two_way else self.b
        return replace(self, a=described(self.a, split.a), b=b)

    def has_no_unit(self) -> bool:
        """As MR has none. CT has its air at -1000, and other scans state their unit."""
        is_ct = min(self.a.low) <= AIR_IN_CT / 2
        return self.is_volumes and not (is_ct or self.a.unit or self.a.labels)

    def has_accidental_levels(self) -> bool:
        pairs = {a.path: (a, b) for a, b in zip(self.train.a, self.train.b, strict=True)}.values()
        inputs = [self.cache.facts(a, self.a.reading).percentiles for a, _ in pairs]
        targets = [self.cache.facts(b, self.b.reading).percentiles for _, b in pairs]
        return not self.a.labels and level_is_accidental(inputs, targets)


def fingerprint(split: Split) -> str:
    """Changes when files come, go or change their size."""
    files = [(sample.name, sample.path.stat().st_size) for sample in split.a + split.b]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def survey(
    train: Split,
    held_out: Split | None,
    cache: ImageCache,
    paired: bool,
    sides: tuple[SideOptions, SideOptions] = SIDES,
    divided: Callable[[Split, Split, Marks], Division] = divide,
    enlargement: int | None = None,
) -> Dataset:
    """A run that goes on gives its `enlargement`, and then its sides are read as they were."""
    splits = [train, held_out or Split([], [], "")]
    if paired:
        splits = [split.pairs_naming_orphans() for split in splits]
        if not splits[0].a:
            raise UnusableData(
                f"No file names match between {train.place}, so there are no pairs.",
                Phrase("Give partners the same name, or use {method}.", method="cyclegan"),
            )
    if enlargement is None:
        sides = as_first_files_tell(splits[0], sides)
    readings = sides[0].reading, sides[1].reading
    if paired:
        enlargement = enlargement or usual_enlargement(splits[0], readings)
        splits = [on_one_grid(split, readings, enlargement) for split in splits]
    splits = [split.in_planes(readings, cache.shorter_side) for split in splits]
    facts: Facts = {}
    faults: Faults = {}
    for side, options in zip("ab", sides, strict=True):
        trained, others = (getattr(split, side) for split in splits)
        _inspect(trained + others, cache, options, facts, faults)
        usual = usual_bands([facts[sample] for sample in trained if sample in facts])
        faults |= _band_faults(trained + others, facts, usual)
    faults |= _joining_faults(splits, facts)
    for split in splits if paired else ():
        faults |= _shape_faults(split, facts, native=cache.shorter_side is None)
    for path, cause in sorted(faults.items()):
        log.warning(Phrase("Left out {}: {}", path, cause))

    marks, usable = marks_of(splits, facts), [_usable(x.without(faults), facts) for x in splits]
    division = divided(usable[0], usable[1], marks)
    train = division.train
    if not train.a or not train.b:
        raise UnusableData(f"No usable training images are left in {train.place}.")
    of_a, of_b = ([facts[replace(s, portion=None)] for s in side] for side in (train.a, train.b))
    _say_alpha(of_a, sides[0])
    _say_alpha(of_b, sides[1])
    return Dataset(
        division,
        paired,
        domain_of(of_a, replace(sides[0], may_compress=paired and bulk_under_tail(of_b) is None)),
        domain_of(of_b, sides[1]),
        cache,
        fingerprint(train),
        fingerprint(division.held_out),
        has_no_data=any(image.data_share < 1 for image in of_a + of_b),
        smallest_length=min(max(image.height, image.width) for image in of_a + of_b),
        usual_size=Counter((image.height, image.width) for image in of_a).most_common(1)[0][0],
        enlargement=enlargement or 1,
        is_volumes=all(image.is_volume for image in of_a),
    )


def _usable(split: Split, facts: Facts) -> Split:
    """Without planes that are all no-data, and with few of a volume's empty ones."""

    def is_usable(sample: Sample) -> bool:
        is_empty = facts[sample].is_volume and not facts[sample].mark
        is_kept = not is_empty or (sample.plane or 0) % EMPTY_SLICES_APART == 0
        return facts[sample].data_share > 0 and is_kept

    of_a, of_b = [*map(is_usable, split.a)], [*map(is_usable, split.b)]
    if split.in_step:  # a target may rightly be empty
        of_a = of_b = [x and facts[b].data_share > 0 for x, b in zip(of_a, split.b, strict=True)]
    return split.where(of_a, of_b)


def marks_of(splits: list[Split], facts: Facts) -> Marks:
    """Two different inputs can well have the same simple mask."""
    targets = {sample for split in splits if split.in_step for sample in split.b}
    return {x: found.mark for x, found in facts.items() if x not in targets or found.values is None}


def _say_alpha(facts: list[ImageFacts], side: SideOptions) -> None:
    if not (having := [image for image in facts if image.alpha]):
        return
    cause = (
        f"Side {side.name}: the last band of {len(having)} images is marked as alpha, and not used."
    )
    bands = ",".join(str(band + 1) for band in range((having[0].file_bands or 0) + 1))
    remedy = Phrase("If it is data, give {}.", setting(f"bands_{side.name.lower()}", bands))
    if all(image.alpha == "never opaque" for image in having):
        log.warning(Message(f"{cause} None of its pixels is opaque.", remedy))
    else:
        log.info(Message(cause, remedy))


def _inspect(
    samples: list[Sample], cache: ImageCache, options: SideOptions, facts: Facts, faults: Faults
) -> None:
    def inspect(sample: Sample) -> ImageFacts | Text:
        try:
            found = cache.facts(sample, options.reading)
        except FileError as error:
            return error.problem if error.path == sample.path else Phrase("{}", error.cause)
        if found.data_share or sample.plane is not None:
            return found
        return "it shares no ground with its input" if sample.ground else "all of it is no-data"

    with progress_bar(len(samples), f"Checking side {options.name}", "image", leave=False) as bar:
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
    """Among joined images of one shape, a file half as wide is a single picture."""
    halves = [(s, facts[s]) for split in splits if split.joined for s in split.a if s in facts]
    shapes = Counter(round(image.width / image.height, 1) for _, image in halves)
    usual, count = shapes.most_common(1)[0] if shapes else (0, 0)
    return {
        sample.path: f"at {2 * image.width}×{image.height} it is not joined as the others are"
        for sample, image in halves
        if 2 * count > len(halves) and image.width / image.height < 0.6 * usual
    }


def _shape_faults(split: Split, facts: Facts, native: bool) -> Faults:
    """Partners must show the same scene: equal in size, or at least in shape when resized."""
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
