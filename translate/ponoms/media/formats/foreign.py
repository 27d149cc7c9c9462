"""Images that cannot be read here. They are named as such, rather than passed over as litter."""

from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.media.format import Format
from ponoms.media.image import Image, ReadOptions

SUFFIXES = (
    *(".jp2", ".j2k", ".exr", ".hdr", ".psd", ".tga", ".pfm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw", ".wmv", ".mpg", ".mpeg", ".flv", ".mts"),
    *(".mrc", ".dm3", ".dm4", ".fits", ".fit"),
    *(".lsm", ".oib", ".oir", ".ims", ".vsi"),
    *(".npz", ".mat", ".h5", ".hdf", ".hdf5", ".nc", ".img", ".vrt", ".ecw", ".sid", ".grib"),
    *(".mhd", ".nhdr", ".mgz", ".mnc", ".emd", ".ser", ".ics", ".oif", ".zvi", ".lof"),
    *(".isyntax", ".asc", ".dem", ".bil", ".bsq", ".gpkg", ".ntf", ".m2ts", ".3gp"),
    *(".orf", ".rw2", ".raf", ".pef", ".ogv", ".mxf", ".seq", ".cine", ".dds", ".qoi", ".pcx"),
)


def has_foreign_name(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


class Foreign(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return path.name.lower().endswith(self.suffixes)

    def open(self, path: Path, options: ReadOptions) -> Image:
        raise PonomsError("this format cannot be read; convert it to PNG, TIFF or MP4")


FORMATS = [
    Foreign("foreign", SUFFIXES, needs_suffix=False),
    Foreign("foreign", (".n5",), needs_suffix=False, is_folder=True),
]
