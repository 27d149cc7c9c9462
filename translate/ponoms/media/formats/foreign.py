"""Images that cannot be read here. They are named as such, rather than passed over as litter."""

import os
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.media.format import Format
from ponoms.media.image import Image, ReadOptions

SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".jp2", ".j2k", ".exr", ".hdr", ".psd", ".tga", ".pfm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw", ".wmv", ".mpg", ".mpeg", ".flv", ".mts"),
    *(".dcm", ".nii", ".nii.gz", ".nrrd", ".mha", ".mrc", ".dm3", ".dm4", ".fits", ".fit"),
    *(".czi", ".nd2", ".lif", ".lsm", ".oib", ".oir", ".ims", ".vsi", ".scn", ".ndpi", ".mrxs"),
    *(".npz", ".mat", ".h5", ".hdf", ".hdf5", ".nc", ".img", ".vrt", ".ecw", ".sid", ".grib"),
    *(".mhd", ".mgz", ".mnc", ".ima", ".emd", ".ser", ".ics", ".oif", ".zvi", ".stk", ".lof"),
    *(".bif", ".vms", ".isyntax", ".asc", ".dem", ".bil", ".bsq", ".gpkg", ".ntf", ".m2ts", ".3gp"),
    *(".orf", ".rw2", ".raf", ".pef", ".ogv", ".mxf", ".seq", ".cine", ".dds", ".qoi", ".pcx"),
)
FOLDER_MARKS = ("zarr.json", ".zgroup", ".zarray")


def has_foreign_name(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


class Foreign(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return has_foreign_name(path) or start[128:132] == b"DICM"

    def open(self, path: Path, options: ReadOptions) -> Image:
        raise PonomsError("this format cannot be read; convert it to PNG, TIFF or MP4")


class ForeignFolder(Foreign):
    def recognises(self, path: Path, start: bytes) -> bool:
        is_marked = any(os.path.exists(path / name) for name in FOLDER_MARKS)  # noqa: PTH110
        return is_marked or path.name.lower().endswith(self.suffixes)

    def files_of(self, path: Path) -> list[Path]:
        return []


FORMATS = [
    Foreign("foreign", SUFFIXES, needs_suffix=False),
    ForeignFolder("foreign", (".zarr", ".n5"), needs_suffix=False, is_folder=True),
]
