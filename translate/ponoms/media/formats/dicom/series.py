"""Which files of a folder are one series, and the order of their frames."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError, PonomsError
from ponoms.media.formats.dicom.files import Frame, normal_of, read_file
from ponoms.media.grid import Vector
from ponoms.media.listings import Listing, file_version

SAME_PLACE = 0.01  # millimetres
SAME_DIRECTION = 0.005  # in each cosine


@dataclass
class Series:
    orientation: Vector = ()
    files: list[Path] = field(default_factory=list)
    numbers: set[int] = field(default_factory=set)  # of its images
    versions: list[object] = field(default_factory=list)  # of its files, when it was found

    @property
    def has_gap(self) -> bool:
        return len(self.numbers) <= max(self.numbers) - min(self.numbers)

    def current_versions(self) -> list[object]:
        return [*map(file_version, self.files)]


def series_of(path: Path) -> list[Path]:
    """List the files of its series, with damaged ones that may belong there.

    A file without a position, or of many frames, stands for itself. One without an image has none.
    """
    with suppress(OSError):
        series = _series_in(path.parent).get(path)
        if series and series.versions != series.current_versions():
            _series_in.forget()
            series = _series_in(path.parent).get(path)
        if series:
            return series.files
    return [path] if _holds_image(path) else []


def _holds_image(path: Path) -> bool:
    with suppress(FileError):  # reading it will name the cause
        return bool(read_file(path).frames)
    return True


@Listing
def _series_in(folder: Path) -> dict[Path, Series]:
    groups: dict[object, list[Series]] = defaultdict(list)
    unreadable = []
    for path in sorted(x for x in folder.iterdir() if x.name[0] != "." and x.is_file()):
        try:
            dataset, frames, is_mosaic = read_file(path)
        except FileError:
            unreadable.append(path)
            continue
        if (len(frames) == 1 or is_mosaic) and frames[0].origin:
            key = dataset.get("SeriesInstanceUID"), str(dataset.get("EchoNumbers")), frames[0].size
            series = _series_facing(frames[0].orientation, groups[key])
            series.files.append(path)
            series.numbers.add(frames[0].number)
    found = [series for group in groups.values() for series in group]
    by_path = {path: series for series in found for path in series.files}
    _add_damaged(unreadable, found)
    for series in found:
        series.versions = series.current_versions()
    return by_path


def _series_facing(orientation: Vector, group: list[Series]) -> Series:
    for series in group:
        if np.abs(np.subtract(series.orientation, orientation)).max() < SAME_DIRECTION:
            return series
    group.append(Series(orientation))
    return group[-1]


def _add_damaged(unreadable: list[Path], found: list[Series]) -> None:
    """Give each file that is named like slices to the series that it may be missing from."""
    by_pattern = defaultdict(list)
    for series in found:
        for pattern in {*map(_name_pattern, series.files)} - {None}:
            by_pattern[pattern].append(series)
    for path in unreadable:
        named_alike = by_pattern.get(_name_pattern(path), [])
        for series in [x for x in named_alike if x.has_gap] or named_alike:
            series.files.append(path)


def _name_pattern(path: Path) -> str | None:
    """Blank out its numbers, also hexadecimal ones. None if it has no digit."""
    stem, suffix = (path.name, "") if path.suffix[1:].isdecimal() else (path.stem, path.suffix)
    return re.sub(r"[\dA-Fa-f]+", "0", stem) + suffix if re.search(r"\d", stem) else None


def in_order(frames: list[Frame]) -> list[list[Frame]]:
    """Sort them into times × slices. Frames at one place are times."""
    frames = sorted(frames, key=lambda frame: (frame.number, frame.place_in_file))
    if not all(frame.origin for frame in frames):
        return [[frame] for frame in frames]
    depths = np.array([frame.origin for frame in frames]) @ normal_of(frames[0].orientation)
    order = np.argsort(depths, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(depths[order]) > SAME_PLACE) + 1)
    if len({len(found) for found in places}) > 1:
        raise PonomsError("some of its slices are there more often than others")
    return [[frames[index] for index in time] for time in np.sort(places, 1).T]
