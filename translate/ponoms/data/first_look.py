"""What a few files tell of the data, before all are read."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.grids import header_of
from ponoms.data.samples import Sample, planes_of, read_sample
from ponoms.data.splits import FEWEST_TO_DIVIDE, Split
from ponoms.data.statistics import ImageFacts, SideOptions, looks_like_labels, measure
from ponoms.media.image import Header
from ponoms.media.registry import format_named

log = logging.getLogger(__name__)

Sides = tuple[SideOptions, SideOptions]

FILES_A_SIDE = 8
SLICES = 3
LARGE = 512  # a mere few images of that length are scenes to crop from


@dataclass(frozen=True)
class FirstLook:
    is_photos: bool  # whose scale is an accident of framing, unlike that of a measurement
    has_label_inputs: bool


def first_look(split: Split, sides: Sides) -> FirstLook:
    """Ordinary photos have 8 bits, an everyday format, no pixel size, and colour. Their partners
    may be grey only as label maps or as halves of joined images."""
    few = split.thinned(FILES_A_SIDE)
    inputs, targets = _looked_at(few.a, sides[0]), _looked_at(few.b, sides[1])
    plain = sum(_is_plain(x[0]) for x in inputs + targets if x is not None)
    of_inputs = [x[1] for x in inputs if x is not None]
    has_labels = sides[0].labels
    if has_labels is None and of_inputs:
        has_labels = looks_like_labels(of_inputs)
    coloured = [_is_coloured(side) for side in (inputs, targets)]
    has_colour = any(coloured) if split.joined or has_labels else all(coloured)
    lengths = [max(x[0].size) for x in inputs + targets if x is not None]
    is_scenes = len(split.a) < FEWEST_TO_DIVIDE and min(lengths, default=0) >= LARGE
    is_photos = has_colour and not is_scenes and 2 * plain > len(inputs + targets)
    return FirstLook(is_photos, bool(has_labels))


def as_first_files_tell(split: Split, sides: Sides) -> Sides:
    """With what no one needs to say: planes that are bands, channel names, and class codes."""
    if split.in_step:
        header = header_of(split.a[0], sides[0].reading)
        if header is None or header.grid.volume is None:  # volumes are matched by position
            sides = _with_stacks_found(split, sides)
        sides = _with_slices_found(split.a[0], sides[0]), sides[1]
        sides = sides[0], _with_codes_found(split.thinned(FILES_A_SIDE).b, sides[1])
    return _with_names_found(split.a, sides[0]), _with_names_found(split.b, sides[1])


def _with_stacks_found(pairs: Split, sides: Sides) -> Sides:
    """Partners with unequal counts of planes leave one reading: planes are bands."""
    first = [*zip(pairs.a, pairs.b, strict=True)][:5]
    for stacks in ((False, False), (True, False), (False, True), (True, True)):
        a, b = (
            x.reading._replace(stack=x.reading.stack or on)
            for x, on in zip(sides, stacks, strict=True)
        )
        agree = [len(planes_of(x, a)) == len(planes_of(y, b)) for x, y in first]
        if 2 * sum(agree) >= len(agree):
            for side in compress(sides, stacks):
                log.info(
                    "Side %s has other planes than its partners, so they are its bands.", side.name
                )
            return replace(sides[0], reading=a), replace(sides[1], reading=b)
    return sides


def _with_slices_found(sample: Sample, side: SideOptions) -> SideOptions:
    header = header_of(sample, side.reading)
    has_depth = header is not None and any(axis.name == "Z" for axis in header.axes)
    is_grey = header is not None and header.channels == 1
    if (side.slices or 1) > 1 and not is_grey:
        raise PonomsError(Phrase("{slices} needs inputs of one channel."))
    count = side.slices or (SLICES if has_depth and is_grey and not side.labels else 1)
    if count > 1:
        note = "The network sees each slice among {} neighbouring ones; {slices} turns that off."
        log.info(Phrase(note, count, slices=1))
    return replace(side, reading=side.reading._replace(slices=count))


def _with_codes_found(targets: list[Sample], side: SideOptions) -> SideOptions:
    """If all have one palette, and are label maps rather than pictures of few colours."""
    as_codes = replace(side, reading=side.reading._replace(codes=True))
    headers = [header for sample in targets if (header := header_of(sample, as_codes.reading))]
    palettes = {header.palette for header in headers}
    if side.labels is False or side.reading.bands or len(palettes) != 1 or None in palettes:
        return side
    facts = [x[1] for x in _looked_at(targets, as_codes) if x is not None]
    is_labels = side.labels or not facts or looks_like_labels(facts)
    return replace(as_codes, palette=palettes.pop(), labels=True) if is_labels else side


def _with_names_found(samples: list[Sample], side: SideOptions) -> SideOptions:
    """Also passes on what the first file says of how it is read."""
    header = next(filter(None, (header_of(x, side.reading) for x in samples[:FILES_A_SIDE])), None)
    for note in header.notes.values() if header else ():
        log.warning(Message(Phrase("Side {}'s first file: {}", side.name, note.cause), note.remedy))
    stated, bands = header.channel_names if header else (), side.reading.bands
    if len(set(stated)) < max(len(stated), *(bands or [1])):
        return side
    names = tuple(stated[band - 1] for band in bands) if bands else stated
    return replace(side, reading=side.reading._replace(names=names))


def _looked_at(samples: list[Sample], side: SideOptions) -> list[tuple[Header, ImageFacts] | None]:
    """None for a slide or a large map. The survey names the files that cannot be read."""
    found: list[tuple[Header, ImageFacts] | None] = []
    for sample in samples:
        planes = planes_of(sample, side.reading)
        if planes[0].large_size:
            found.append(None)
            continue
        with suppress(PonomsError):
            image = read_sample(planes[len(planes) // 2], side.reading)
            found.append((image.header, measure(side.reading.chosen(image.raster, image.header))))
    return found


def _is_coloured(side: list[tuple[Header, ImageFacts] | None]) -> bool:
    return 2 * sum(x[1].bands == 3 and not x[1].grey for x in side if x is not None) > len(side)


def _is_plain(header: Header) -> bool:
    is_measured = header.grid.metres_per_pixel or header.grid.position
    return (
        format_named(header.format).is_photo_format and header.dtype == "uint8" and not is_measured
    )
