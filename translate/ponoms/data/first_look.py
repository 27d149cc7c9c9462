"""What a few files tell of the data, before the method and the scale are chosen."""

from contextlib import suppress
from dataclasses import dataclass

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import chosen_bands
from ponoms.data.samples import Sample, planes_of, read_sample
from ponoms.data.splits import FEWEST_TO_DIVIDE, Split
from ponoms.data.statistics import ImageFacts, SideOptions, domain_of, measure
from ponoms.media.image import Header
from ponoms.media.registry import format_named

FILES_A_SIDE = 8
LARGE = 512  # a mere few images of that length are scenes to crop from


@dataclass(frozen=True)
class FirstLook:
    is_photos: bool  # whose scale is an accident of framing, unlike that of a measurement
    has_label_inputs: bool


def first_look(split: Split, sides: tuple[SideOptions, SideOptions]) -> FirstLook:
    """Ordinary photos have 8 bits, an everyday format, no pixel size, and colour. Their partners
    may be grey only as label maps or as halves of joined images."""
    few = split.thinned(FILES_A_SIDE)
    inputs, targets = _looked_at(few.a, sides[0]), _looked_at(few.b, sides[1])
    plain = sum(_is_plain(x[0]) for x in inputs + targets if x is not None)
    of_inputs = [x[1] for x in inputs if x is not None]
    has_labels = sides[0].labels
    if has_labels is None and of_inputs:
        has_labels = domain_of(of_inputs, SideOptions(range=(0, 1))).labels is not None
    coloured = [_is_coloured(side) for side in (inputs, targets)]
    has_colour = any(coloured) if split.joined or has_labels else all(coloured)
    lengths = [max(x[0].size) for x in inputs + targets if x is not None]
    is_scenes = len(split.a) < FEWEST_TO_DIVIDE and min(lengths, default=0) >= LARGE
    is_photos = has_colour and not is_scenes and 2 * plain > len(inputs + targets)
    return FirstLook(is_photos, bool(has_labels))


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
            found.append((image.header, measure(chosen_bands(image.raster, side.bands))))
    return found


def _is_coloured(side: list[tuple[Header, ImageFacts] | None]) -> bool:
    return 2 * sum(x[1].bands == 3 and not x[1].grey for x in side if x is not None) > len(side)


def _is_plain(header: Header) -> bool:
    is_everyday = format_named(header.format).dtypes is not None
    is_measured = header.grid.metres_per_pixel or header.grid.position
    return is_everyday and header.dtype == "uint8" and not is_measured
