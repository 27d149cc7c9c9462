"""One DICOM file: its frames, where each lies, and what its numbers mean."""

import warnings
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.damage import Damaged, Unsupported, naming
from ponoms.media.grid import MOST_SLICES, Vector
from ponoms.media.scratch import inflated

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
DEFLATED, MOST_INFLATED = b"1.2.840.10008.1.2.1.99", 250e6
META_START, LONGEST_META = 144, 2**10  # the length of the meta tags is stated before their start
LARGEST_READ_AT_ONCE = 2**12  # bytes of one element; larger ones wait until they are asked for


class Frame(NamedTuple):
    path: Path
    place_in_file: int  # among its frames, or among the tiles of a mosaic
    size: tuple[int, int]
    origin: Vector | None  # in DICOM's own coordinates
    orientation: Vector  # the directions of a row, and of a column
    spacing: Vector | None  # between rows, and between columns
    thickness: float | None
    rescale: tuple[float, float]
    number: int
    is_dose: bool


class File(NamedTuple):
    dataset: Any
    frames: list[Frame]  # none for a report, a plan or the like
    is_mosaic: bool = False


def is_dicom(path: Path, start: bytes) -> bool:
    """Old files have no preamble, and start with their first tag."""
    is_bare = start[:2] in (b"\x08\0", b"\x02\0") and path.suffix.lower() in (".dcm", ".ima")
    return (start[128:132] == b"DICM" or is_bare) and path.name.upper() != "DICOMDIR"


def dataset_of(path: Path) -> Any:
    import pydicom  # slow to import

    with path.open("rb") as file:
        if not is_dicom(path, start := file.read(LONGEST_META)):
            raise Damaged
        if DEFLATED in start:  # pydicom would unpack any amount into memory
            file.seek(META_START + int.from_bytes(start[META_START - 4 : META_START], "little"))
            sizes = accumulate(map(len, inflated(file, has_header=False)))
            if any(size > MOST_INFLATED for size in sizes):
                raise Unsupported(f"a deflated file of over {MOST_INFLATED / 1e6:.0f} MB")
    with warnings.catch_warnings(action="ignore"):  # of tags that break the standard
        dataset = pydicom.dcmread(path, defer_size=LARGEST_READ_AT_ONCE, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset


def class_of(dataset: Any) -> Any:
    return dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")


def read_file(path: Path) -> File:
    with naming(path):
        dataset = dataset_of(path)
        if not any(tag in dataset for tag in PIXEL_TAGS):
            kind = class_of(dataset)
            if "Modality" not in dataset or "Image Storage" in getattr(kind, "name", ""):
                raise Damaged
            return File(dataset, [])
        frames = [_frame(path, dataset, index) for index in range(_frame_count(path, dataset))]
        if "MOSAIC" in (dataset.get("ImageType") or ()):
            return File(dataset, _tiles_of_mosaic(dataset, frames[0]), is_mosaic=True)
        return File(dataset, frames)


class FrameTags:
    """A file of many frames states a tag for each frame, or once for all."""

    def __init__(self, dataset: Any, index: int) -> None:
        groups = [
            *dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1],
            *dataset.get("SharedFunctionalGroupsSequence", []),
        ]
        public = (x for group in groups for x in group if not x.is_private)
        self.has_groups = bool(groups)
        self._places = [*(x.value[0] for x in public if x.VR == "SQ" and x.value), dataset]

    def get(self, name: str) -> Any:
        return next((x.get(name) for x in self._places if x.get(name) not in (None, "")), None)

    def numbers(self, name: str) -> Vector | None:
        value = self.get(name)
        return None if value is None else tuple(np.array(value, float).ravel().tolist())

    def number(self, *names: str) -> float | None:
        return next((found[0] for name in names if (found := self.numbers(name))), None)


def _frame_count(path: Path, dataset: Any) -> int:
    count, syntax = int(dataset.get("NumberOfFrames") or 1), dataset.file_meta.TransferSyntaxUID
    room = path.stat().st_size
    if count > min(room, MOST_SLICES):
        raise PonomsError(f"it claims {count:,} frames, far more than it holds")
    is_plain = syntax.is_transfer_syntax and not (syntax.is_compressed or syntax.is_deflated)
    if is_plain and count * dataset.Rows * dataset.Columns * dataset.BitsAllocated > 8 * room:
        raise Damaged
    return count


def _frame(path: Path, dataset: Any, index: int) -> Frame:
    tags = FrameTags(dataset, index)
    orientation = tags.numbers("ImageOrientationPatient") or ()
    origin = tags.numbers("ImagePositionPatient") if orientation else None
    if origin and (offsets := tags.numbers("GridFrameOffsetVector")):
        origin = _moved(origin, (offsets[index] - offsets[0]) * normal_of(orientation))
    elif int(dataset.get("NumberOfFrames") or 1) > 1 and not tags.has_groups:
        origin = None  # a cine loop
    slope = tags.number("DoseGridScaling", "RescaleSlope") or 1.0
    return Frame(
        path,
        index,
        (int(dataset.Rows), int(dataset.Columns)),
        origin,
        orientation,
        tags.numbers("PixelSpacing"),
        tags.number("SliceThickness"),
        (slope, tags.number("RescaleIntercept") or 0.0),
        int(dataset.get("InstanceNumber") or 0),
        is_dose=dataset.get("Modality") == "RTDOSE",
    )


def _tiles_of_mosaic(dataset: Any, whole: Frame) -> list[Frame]:
    """Siemens lays a volume's slices side by side, and places the whole as one wide slice."""
    with warnings.catch_warnings(action="ignore"):  # that its DICOM readers are experimental
        from nibabel.nicom import csareader

    stated = csareader.get_csa_header(dataset)
    count = stated and csareader.get_n_mosaic(stated)
    step = dataset.get("SpacingBetweenSlices") or whole.thickness
    if not (count and step and whole.origin and whole.spacing):
        raise Unsupported("a mosaic without Siemens's private header")
    across = int(np.ceil(np.sqrt(count)))
    if any(length % across for length in whole.size):
        raise Damaged
    size = whole.size[0] // across, whole.size[1] // across
    margins = np.subtract(whole.size, size) / 2 * whole.spacing
    first = _moved(whole.origin, margins[::-1] @ np.reshape(whole.orientation, (2, 3)))
    to_next = float(step) * csareader.get_slice_normal(stated)
    return [
        whole._replace(place_in_file=tile, size=size, origin=_moved(first, tile * to_next))
        for tile in range(count)
    ]


def normal_of(orientation: Vector) -> np.ndarray:
    return np.cross(orientation[:3], orientation[3:])


def _moved(origin: Vector, by: np.ndarray) -> Vector:
    return tuple((origin + by).tolist())
