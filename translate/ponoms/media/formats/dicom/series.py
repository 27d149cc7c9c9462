"""Which files are one series, and where each of their frames lies."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ponoms.basics.errors import PonomsError

SAME_PLACE = 0.01  # millimetres


class Frame(NamedTuple):
    path: Path
    place_in_file: int
    origin: tuple[float, ...] | None  # in DICOM's own coordinates
    orientation: tuple[float, ...]  # the directions of a row, and of a column
    spacing: tuple[float, ...] | None  # between rows, and between columns
    rescale: tuple[float, float]
    number: int


def is_dicom(path: Path, start: bytes) -> bool:
    """Old files have no preamble, and start with their first tag."""
    is_bare = start[:2] in (b"\x08\0", b"\x02\0") and path.suffix.lower() in (".dcm", ".ima")
    return (start[128:132] == b"DICM" or is_bare) and path.name.upper() != "DICOMDIR"


def dataset_of(path: Path, with_pixels: bool = False) -> Any:
    import pydicom  # slow to import

    dataset = pydicom.dcmread(path, stop_before_pixels=not with_pixels, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    return dataset


def frames_of(path: Path, dataset: Any) -> list[Frame]:
    """A file of many frames states these for each, or once for all."""
    if "Rows" not in dataset:
        raise PonomsError("it holds no image")
    count, frames = int(dataset.get("NumberOfFrames") or 1), []
    if count > path.stat().st_size:
        raise PonomsError(f"it claims {count:,} frames, far more than it holds")
    shared = [*dataset.get("SharedFunctionalGroupsSequence", [])]
    for index in range(count):
        groups = [*dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1], *shared]
        places = [x.value[0] for group in groups for x in group if x.VR == "SQ" and x.value]

        def stated(name: str, places: list[Any] = places) -> tuple[float, ...] | None:
            value = next((x.get(name) for x in [*places, dataset] if x.get(name) is not None), None)
            return None if value is None else tuple(np.array(value, float).ravel().tolist())

        rescale = (stated("RescaleSlope") or [1.0])[0], (stated("RescaleIntercept") or [0.0])[0]
        orientation, number = stated("ImageOrientationPatient"), dataset.get("InstanceNumber") or 0
        origin = stated("ImagePositionPatient") if orientation and (count == 1 or groups) else None
        spacing = stated("PixelSpacing")
        frames.append(Frame(path, index, origin, orientation or (), spacing, rescale, int(number)))
    return frames


def series_of(path: Path) -> list[Path]:
    """A file that has no position, or many frames, stands for itself."""
    with suppress(OSError), os.scandir(path.parent) as entries:
        files = (x for x in entries if x.is_file() and not x.name.startswith("."))
        listing = tuple(sorted((x.name, x.stat().st_size, x.stat().st_mtime_ns) for x in files))
        return _series_in(path.parent, listing).get(path, [path])
    return [path]


@lru_cache(64)
def _series_in(folder: Path, listing: tuple[tuple[str, int, int], ...]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for path in (folder / name for name, _, _ in listing):
        with suppress(Exception), path.open("rb") as file:  # reading it by itself names the cause
            if not is_dicom(path, file.read(132)):
                continue
            dataset = dataset_of(path)
            first, *others = frames_of(path, dataset)
            if first.origin and not others:
                form = dataset.Rows, dataset.Columns, *np.round(first.orientation, 2)
                groups[
                    dataset.get("SeriesInstanceUID"), str(dataset.get("EchoNumbers")), form
                ].append(path)
    return {path: files for files in groups.values() for path in files}


def in_order(frames: list[Frame]) -> list[list[Frame]]:
    """Times × slices. Frames at one place are times."""
    frames = sorted(frames, key=lambda frame: (frame.number, frame.place_in_file))
    if not all(frame.origin for frame in frames):
        return [[frame] for frame in frames]
    normal = np.cross(frames[0].orientation[:3], frames[0].orientation[3:])
    places = defaultdict(list)
    for frame in frames:
        places[round(float(normal @ np.array(frame.origin)) / SAME_PLACE)].append(frame)
    if len({len(found) for found in places.values()}) > 1:
        raise PonomsError("some of its slices are there more often than others")
    return [[*time] for time in zip(*(places[depth] for depth in sorted(places)), strict=True)]
