"""A pair is the same ground: bringing partners onto one grid."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from ponoms.basics.errors import FileError
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample, open_sample
from ponoms.data.splits import Readings, Split
from ponoms.media.image import Header
from ponoms.media.views import Ground, Voxels

PROBED = 5


def header_of(sample: Sample, reading: Reading) -> Header | None:
    """The survey names a file that cannot be read."""
    with suppress(FileError), open_sample(sample, reading) as image:
        return image.header
    return None


def usual_enlargement(pairs: Split, readings: Readings) -> int:
    """The whole multiple by which most targets are finer than their inputs."""
    found = Counter(
        _enlargement(*pair) for pair in _headers(pairs.thinned(PROBED), readings) if pair
    )
    times, count = found.most_common(1)[0] if found else (1, 0)
    return times if 2 * count > found.total() else 1


def on_one_grid(pairs: Split, readings: Readings, enlargement: int) -> Split:
    """That of the inputs, enlarged so many times."""
    inputs = [replace(sample, enlargement=enlargement) for sample in pairs.a]
    if not any(pair and _grounds(*pair) for pair in _headers(pairs.thinned(PROBED), readings)):
        return replace(pairs, a=inputs)
    targets = []
    for target, pair in zip(pairs.b, _headers(pairs, readings), strict=True):
        grounds = pair and _grounds(*pair)
        if volumes := pair and _volumes(*pair):
            target = (
                target
                if volumes[1].coincides_with(volumes[0])
                else replace(target, ground=volumes[0])
            )
        elif grounds and not grounds[1].coincides_with(onto := grounds[0].enlarged(enlargement)):
            target = replace(target, ground=onto)
        targets.append(target)
    return replace(pairs, a=inputs, b=targets)


def _headers(pairs: Split, readings: Readings) -> list[tuple[Header, Header] | None]:
    if pairs.joined:
        return []
    found = [
        (header_of(a, readings[0]), header_of(b, readings[1]))
        for a, b in zip(pairs.a, pairs.b, strict=True)
    ]
    return [(a, b) if a and b else None for a, b in found]


def _grounds(input: Header, target: Header) -> tuple[Ground, Ground] | None:
    a, b = Ground.of(input), Ground.of(target)
    return (a, b) if a and b and a.is_map == b.is_map else None


def _volumes(input: Header, target: Header) -> tuple[Voxels, Voxels] | None:
    a, b = Voxels.of(input), Voxels.of(target)
    return (a, b) if a and b else None


def _enlargement(input: Header, target: Header) -> int:
    if _volumes(input, target):  # an output stays on its input's voxels
        return 1
    ratios = [new / old for old, new in zip(input.size, target.size, strict=True)]
    if grounds := _grounds(input, target):
        ratios = [
            grounds[0].step / grounds[1].step if grounds[0].shares_crs_with(grounds[1]) else 1
        ]
    times = round(ratios[0])
    return times if times > 1 and all(abs(ratio / times - 1) < 0.002 for ratio in ratios) else 1
