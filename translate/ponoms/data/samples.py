"""From files to samples: each plane of a stack, and windows of slides and large maps."""

import logging
from dataclasses import replace

import numpy as np

from ponoms.data.decoding import read_source
from ponoms.data.domain import Reading
from ponoms.data.splits import Source, Split
from ponoms.media.picture import Picture, Window
from ponoms.media.reading import Extent, extent_of
from ponoms.media.source import Limit, UnreadableImage, spread_windows
from ponoms.settings.choices import MAX_MEGAPIXELS

log = logging.getLogger(__name__)

Readings = tuple[Reading, Reading]

HELD_OUT_SIDE, HELD_OUT_WINDOWS, CANDIDATES_A_SIDE = 512, 8, 6


def extent(source: Source, reading: Reading, shorter_side: int | None = None) -> Extent:
    found = extent_of(
        source.path, Limit(MAX_MEGAPIXELS, shorter_side), reading.stack, reading.level
    )
    return found if source.half is None else Extent(found.planes)


def in_planes(split: Split, readings: Readings, paired: bool, shorter_side: int | None) -> Split:
    """Planes keep their file's name, so no division parts them. Pairs stay in step."""

    def expanded(source: Source, reading: Reading) -> list[Source]:
        if source.plane is not None:
            return [source]
        count, size = extent(source, reading, shorter_side)
        numbers = range(count) if count > 1 else [None]
        return [replace(source, plane=number, size_by_window=size) for number in numbers]

    a, b = (
        [expanded(source, reading) for source in side]
        for side, reading in zip((split.a, split.b), readings, strict=True)
    )
    for of_a, of_b in zip(a, b, strict=True) if paired else ():
        if len(of_a) != len(of_b):
            log.warning(
                "Left out %s: it has %d planes, but %s has %d or cannot be read.",
                *(of_a[0].path, len(of_a), of_b[0].path, len(of_b)),
            )
            of_a[:] = of_b[:] = []
    return replace(split, a=[x for file in a for x in file], b=[x for file in b for x in file])


def in_windows(split: Split, readings: Readings, paired: bool) -> Split:
    """For scores and previews, an image that is read by window gives its fullest few."""
    if paired:
        windows = [
            _fullest(b if b.size_by_window else a, readings[bool(b.size_by_window)])
            for a, b in zip(split.a, split.b, strict=True)
        ]
        of_sides = [windows, windows]
    else:
        sides = zip((split.a, split.b), readings, strict=True)
        of_sides = [[_fullest(source, reading) for source in side] for side, reading in sides]
    a, b = (
        [
            replace(source, window=w)
            for source, found in zip(side, chosen, strict=True)
            for w in found
        ]
        for side, chosen in zip((split.a, split.b), of_sides, strict=True)
    )
    return replace(split, a=a, b=b)


def content(picture: Picture) -> float:
    """How much there is to see in it."""
    share = 1.0 if picture.valid is None else float(picture.valid.mean())
    return share * float(picture.pixels[::2, ::2].std((0, 1), np.float64).mean())


def _fullest(source: Source, reading: Reading) -> list[Window | None]:
    if source.size_by_window is None:
        return [None]
    rows, columns = source.part_of(source.size_by_window)
    spread = spread_windows((len(rows), len(columns)), HELD_OUT_SIDE, CANDIDATES_A_SIDE)
    windows = [(rows[r.start : r.stop], columns[c.start : c.stop]) for r, c in spread]
    try:
        windows.sort(key=lambda w: -content(read_source(replace(source, window=w), reading)))
    except UnreadableImage:  # reading it again will name it
        return [windows[0]]
    return [*windows[:HELD_OUT_WINDOWS]]
