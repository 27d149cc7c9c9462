"""What a few files tell, as plain facts. From these the plan decides how to read all of them."""

from contextlib import suppress
from dataclasses import dataclass, field

from ponoms.basics.errors import PonomsError
from ponoms.data.grids import enlargements, header_of
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample, planes_of, read_sample
from ponoms.data.splits import Readings, Split
from ponoms.data.statistics import ImageFacts, measure
from ponoms.media.image import Header, Palette

FILES_A_SIDE, PAIRS_COUNTED = 8, 5


@dataclass(frozen=True)
class SideLook:
    headers: list[Header] = field(default_factory=list)  # of the images that were measured
    facts: list[ImageFacts] = field(default_factory=list)
    scenes: int = 0  # slides and large maps, which were not
    first: Header | None = None  # of the first file that can be read
    first_as_bands: Header | None = None  # the same, if its planes are taken for bands
    palette: Palette | None = None  # if all have the same
    as_codes: list[ImageFacts] = field(default_factory=list)  # then, of the codes
    planes: list[tuple[int, int]] = field(default_factory=list)  # as stated, and as bands


@dataclass(frozen=True)
class FirstLook:
    """The input side is `a`."""

    split: Split
    input: SideLook = SideLook()
    target: SideLook = SideLook()
    names_match: bool = False
    same_scenes: bool | None = None  # whether partners' edges agree; None if there is no telling
    enlargements: list[int] = field(default_factory=list)  # from input to target, of some pairs

    @staticmethod
    def of(split: Split, readings: Readings, may_be_paired: bool = True) -> "FirstLook":
        if split.is_one_set:
            side = _look_at(split.thinned(FILES_A_SIDE).a, split.a, readings[0])
            return FirstLook(split, side, side, names_match=True, same_scenes=True)
        names_match, pairs = split.names_match(affixes=True), Split([], [], "")
        if may_be_paired:
            with suppress(PonomsError):  # the inventory names files that cannot be paired
                pairs, _ = split.paired()
        few = split.thinned(FILES_A_SIDE)
        compares = may_be_paired and names_match and not split.joined
        return FirstLook(
            split,
            _look_at(few.a, pairs.a or split.a, readings[0]),
            _look_at(few.b, pairs.b or split.b, readings[1]),
            names_match,
            shows_same_scenes(split) if compares else None,
            enlargements(pairs, readings),
        )

    def side(self, role: str) -> SideLook:
        return self.input if role == "input" else self.target


def _look_at(few: list[Sample], samples: list[Sample], reading: Reading) -> SideLook:
    as_bands, as_codes = reading._replace(stack=True), reading._replace(codes=True)
    first, first_as_bands = (
        next(filter(None, (header_of(sample, x) for sample in samples[:FILES_A_SIDE])), None)
        for x in (reading, as_bands)
    )
    palettes = {header.palette for sample in few if (header := header_of(sample, as_codes))}
    palette = palettes.pop() if len(palettes) == 1 else None
    codes = _measured(few, as_codes)[1] if palette else []
    counted = samples[:PAIRS_COUNTED]
    planes = [(len(planes_of(x, reading)), len(planes_of(x, as_bands))) for x in counted]
    return SideLook(*_measured(few, reading), first, first_as_bands, palette, codes, planes)


def _measured(
    samples: list[Sample], reading: Reading
) -> tuple[list[Header], list[ImageFacts], int]:
    """Measure each file's middle plane, and count the files that are too large for that."""
    headers, facts, scenes = [], [], 0
    for planes in (planes_of(sample, reading) for sample in samples):
        if planes[0].large_size:
            scenes += 1
            continue
        with suppress(PonomsError):  # the inventory names it
            image = read_sample(planes[len(planes) // 2], reading)
            facts.append(measure(reading.chosen(image.raster, image.header)))
            headers.append(image.header)
    return headers, facts, scenes
