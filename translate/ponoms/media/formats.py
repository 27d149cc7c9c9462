"""The image formats, and finding their files among the litter of a folder."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    depths: tuple[str, ...] | None  # None: any number type and any band count
    alpha: bool
    exact: bool = True  # whether every value comes back as it was written
    moving: bool = False  # whether it can hold a clip

    def holds(self, depth: str, bands: int) -> bool:
        return self.depths is None or (depth in self.depths and bands in (1, 3))


VIDEOS = {"mp4": (".mp4", ".m4v")} | {name: (f".{name}",) for name in ("mov", "avi", "webm", "mkv")}
FORMATS = {
    **{
        name: Format(suffixes, ("uint8",), alpha=False, exact=False, moving=True)
        for name, suffixes in VIDEOS.items()
    },
    "png": Format((".png", ".apng"), ("uint8", "uint16"), alpha=True, moving=True),
    "jpeg": Format((".jpg", ".jpeg", ".jpe", ".jfif"), ("uint8",), alpha=False, exact=False),
    "tiff": Format((".tif", ".tiff", ".btf", ".tf8", ".gtiff", ".svs"), None, alpha=True),
    "npy": Format((".npy",), None, alpha=False),
    "webp": Format((".webp",), ("uint8",), alpha=True, moving=True),
    "avif": Format((".avif",), ("uint8", "uint16"), alpha=True, exact=False),
    "gif": Format((".gif",), ("uint8",), alpha=True, exact=False, moving=True),
    "bmp": Format((".bmp",), ("uint8",), alpha=False),
    "ppm": Format((".ppm", ".pgm", ".pbm", ".pnm"), ("uint8", "uint16"), alpha=False),
}
FORMAT_OF_SUFFIX = {suffix: name for name, form in FORMATS.items() for suffix in form.suffixes}
READ_ONLY_SUFFIXES = {".svs": ".ome.tif"}  # and what their outputs get

# Images that cannot be read here: named as such rather than passed over as litter.
FOREIGN_SUFFIXES = {
    *(".heic", ".heif", ".jxl", ".jp2", ".j2k", ".exr", ".hdr", ".psd", ".tga", ".pfm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw", ".wmv", ".mpg", ".mpeg", ".flv", ".mts"),
    *(".dcm", ".nii", ".nii.gz", ".nrrd", ".mha", ".mrc", ".dm3", ".dm4", ".fits", ".fit"),
    *(".czi", ".nd2", ".lif", ".lsm", ".oib", ".oir", ".ims", ".vsi", ".scn", ".ndpi", ".mrxs"),
    *(".npz", ".mat", ".h5", ".hdf", ".hdf5", ".nc", ".img", ".vrt", ".ecw", ".sid", ".grib"),
}
# For files without a suffix that says: PNG, JPEG and both byte orders of TIFF; then DICOM.
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
DICOM = slice(128, 132), b"DICM"
SIDECAR_SUFFIXES = {".ovr", ".msk", ".aux", ".rrd", ".bak", ".part"}  # these can look like images
LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def is_foreign(path: Path) -> bool:
    return path.name.lower().endswith(tuple(FOREIGN_SUFFIXES))


def looks_like_data(path: Path) -> bool:
    suffix = path.suffix.lower()
    if path.name.startswith(".") or path.name.endswith("~") or suffix in SIDECAR_SUFFIXES:
        return False
    if suffix in FORMAT_OF_SUFFIX or is_foreign(path):
        return True
    with suppress(OSError):
        if path.is_file():  # a pipe would never answer
            with path.open("rb") as file:
                start = file.read(DICOM[0].stop)
            return start.startswith(SIGNATURES) or start[DICOM[0]] == DICOM[1]
    return False


def find_images(folder: Path, *, recursive: bool = True, skip: Collection[Path] = ()) -> list[Path]:
    """The images below a folder, sorted. Links are followed, but never round in a circle."""
    found: list[Path] = []
    visited = {os.path.realpath(path) for path in (folder, *skip)}
    for parent, children, names in os.walk(folder, followlinks=True):
        found += filter(looks_like_data, (Path(parent, name) for name in names))
        entered = []
        for child in sorted(children) if recursive else ():
            real = os.path.realpath(Path(parent, child))
            if not (child.startswith(".") or child in LITTER_FOLDERS or real in visited):
                visited.add(real)
                entered.append(child)
        children[:] = entered
    return sorted(found)
