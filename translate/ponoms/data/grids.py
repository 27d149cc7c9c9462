"""Bringing partners onto one grid."""

from contextlib import suppress
from dataclasses import replace

from ponoms.basics.errors import FileError
from ponoms.data.domain import Domain
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample, open_sample
from ponoms.data.splits import Readings, Split
from ponoms.media.image import Header
from ponoms.media.views import ReferenceGrid, Voxels

PROBED = 5


def header_of(sample: Sample, reading: Reading) -> Header | None:
    """Read its header, if that can be done. The inventory names the files for which it cannot."""
    with suppress(FileError), open_sample(sample, reading) as image:
        return image.header
    return None


def enlargements(pairs: Split, readings: Readings) -> list[int]:
    """Find the whole multiple by which the target is finer than its input, for a few pairs."""
    return [_enlargement(*pair) for pair in _headers(pairs.thinned(PROBED), readings) if pair]


def on_one_grid(pairs: Split, readings: Readings, enlargement: int) -> Split:
    """Put each pair on the grid of its input, enlarged so many times."""
    inputs = [replace(sample, enlargement=enlargement) for sample in pairs.a]
    if not any(pair and _grids(*pair) for pair in _headers(pairs.thinned(PROBED), readings)):
        return replace(pairs, a=inputs)
    targets = []
    for target, pair in zip(pairs.b, _headers(pairs, readings), strict=True):
        grids = pair and _grids(*pair)
        if volumes := pair and _volumes(*pair):
            target = (
                target
                if volumes[1].coincides_with(volumes[0])
                else replace(target, reference_grid=volumes[0])
            )
        elif grids and not grids[1].coincides_with(onto := grids[0].enlarged(enlargement)):
            target = replace(target, reference_grid=onto)
        targets.append(target)
    return replace(pairs, a=inputs, b=targets)


def at_usual_scale(split: Split, domains: tuple[Domain, Domain]) -> Split:
    """Bring each sample to its side's pixel size, if planned. A target follows its input."""

    def zooms(side: list[Sample], domain: Domain) -> list[tuple[float, float]]:
        headers = (header_of(x, domain.reading) if domain.is_rescaled else None for x in side)
        return [(header and domain.zoom_for(header)) or (1, 1) for header in headers]

    of_a = zooms(split.a, domains[0])
    of_b = of_a if split.in_step else zooms(split.b, domains[1])
    a, b = (
        [replace(sample, zoom=zoom) for sample, zoom in zip(side, found, strict=True)]
        for side, found in ((split.a, of_a), (split.b, of_b))
    )
    return replace(split, a=a, b=b)


def in_bands(images: Split, reading: Reading) -> Split:
    """Make each band of one set of images a sample."""
    counts = ((x, header.channels if (header := header_of(x, reading)) else 1) for x in images.a)
    bands = [replace(sample, band=band) for sample, count in counts for band in range(count)]
    return replace(images, a=bands, b=bands)


def _headers(pairs: Split, readings: Readings) -> list[tuple[Header, Header] | None]:
    if pairs.joined:
        return []
    found = [
        (header_of(a, readings[0]), header_of(b, readings[1]))
        for a, b in zip(pairs.a, pairs.b, strict=True)
    ]
    return [(a, b) if a and b else None for a, b in found]


def _grids(input: Header, target: Header) -> tuple[ReferenceGrid, ReferenceGrid] | None:
    a, b = ReferenceGrid.of(input), ReferenceGrid.of(target)
    return (a, b) if a and b and a.is_map == b.is_map else None


def _volumes(input: Header, target: Header) -> tuple[Voxels, Voxels] | None:
    a, b = Voxels.of(input), Voxels.of(target)
    return (a, b) if a and b else None


def _enlargement(input: Header, target: Header) -> int:
    if _volumes(input, target):  # an output stays on its input's voxels
        return 1
    ratios = [new / old for old, new in zip(input.size, target.size, strict=True)]
    if grids := _grids(input, target):
        ratios = [grids[0].step / grids[1].step if grids[0].shares_crs_with(grids[1]) else 1]
    times = round(ratios[0])
    return times if times > 1 and all(abs(ratio / times - 1) < 0.002 for ratio in ratios) else 1
