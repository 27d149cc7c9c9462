"""From a `Source` to its pixels."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Reading, with_chosen_bands
from ponoms.data.facts import ImageFacts, measure
from ponoms.data.splits import Source
from ponoms.media.picture import Picture, stacked
from ponoms.media.reading import ManyFrames, open_source
from ponoms.media.source import Frame, FrameSource, Limit, UnreadableImage, naming, spread_windows
from ponoms.settings.choices import MAX_MEGAPIXELS

MOST_KEPT_OPEN = 64
MEASURED_SIDE, MEASURED_A_SIDE = 256, 12


def read_source(source: Source, reading: Reading, shorter_side: int | None = None) -> Picture:
    """At its own size, and with all its bands. `shorter_side` is what it will be resized to."""
    if source.size_by_window:
        return _large_frame(source, reading).window(source.part_of(source.size_by_window))
    with _opened(source, reading, shorter_side) as file:
        picture = halves(file.frame(source.plane or 0).whole(), source)[source.half or 0]
    return picture.window(source.part_of(picture.size))


def planes(source: Source, reading: Reading, shorter_side: int | None) -> Iterator[Picture]:
    """All of its file's."""
    with _opened(source, reading, shorter_side) as file:
        yield from (frame.whole() for frame in file.frames())


def halves(picture: Picture, source: Source) -> list[Picture]:
    """Two if it is joined, else itself."""
    if source.half is None:
        return [picture]
    if picture.size[1] < 2:
        raise UnreadableImage(source.path, "too narrow to be a joined A|B image")
    return [picture.half(0), picture.half(1)]


def chosen_bands(picture: Picture, source: Source, reading: Reading) -> Picture:
    try:
        return with_chosen_bands(picture, reading.bands)
    except PonomsError as error:
        raise UnreadableImage(source.path, str(error)) from error


def facts_of(picture: Picture, source: Source, reading: Reading, scale: float = 1) -> ImageFacts:
    metres = picture.placement.metres_per_pixel
    facts = measure(chosen_bands(picture, source, reading))
    return replace(facts, file_bands=picture.bands, metres_per_pixel=metres and metres / scale)


def sampled_facts(source: Source, reading: Reading) -> ImageFacts:
    """Of an image that is read by window."""
    frame = _large_frame(source, reading)
    parts = [*map(frame.window, spread_windows(frame.size, MEASURED_SIDE, MEASURED_A_SIDE))]
    facts = facts_of(stacked(parts), source, reading)
    share = facts.valid_share * (1 if parts[0].valid is None else 0.999)  # some may lie elsewhere
    return replace(facts, height=frame.size[0], width=frame.size[1], valid_share=share)


def _opened(source: Source, reading: Reading, shorter_side: int | None) -> FrameSource:
    file = open_source(
        source.path, Limit(MAX_MEGAPIXELS, shorter_side), reading.stack, reading.level
    )
    if file.count > 1 and source.plane is None:
        file.close()
        raise ManyFrames(source.path, file.count)
    return file


def _large_frame(source: Source, reading: Reading) -> Frame:
    with naming(source.path):
        changed = source.path.stat().st_mtime_ns
    return _kept_open(source.path, changed, reading.stack, reading.level).frame(source.plane or 0)


@lru_cache(MOST_KEPT_OPEN)
def _kept_open(path: Path, changed: int, stack: bool, level: int) -> FrameSource:
    return open_source(path, stack=stack, level=level)
