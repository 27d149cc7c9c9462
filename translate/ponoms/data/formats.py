"""The image formats, and finding their files among the litter of a folder."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    depths: tuple[str, ...] | None  # None: any number type and any band count
    alpha: bool


FORMATS = {
    "png": Format((".png",), ("uint8", "uint16"), alpha=True),
    "jpeg": Format((".jpg", ".jpeg", ".jpe", ".jfif"), ("uint8",), alpha=False),
    "tiff": Format((".tif", ".tiff"), None, alpha=True),
    "webp": Format((".webp",), ("uint8",), alpha=True),
    "avif": Format((".avif",), ("uint8", "uint16"), alpha=True),
    "gif": Format((".gif",), ("uint8",), alpha=True),
    "bmp": Format((".bmp",), ("uint8",), alpha=False),
    "ppm": Format((".ppm", ".pgm", ".pbm", ".pnm"), ("uint8", "uint16"), alpha=False),
}
FORMAT_OF_SUFFIX = {suffix: name for name, form in FORMATS.items() for suffix in form.suffixes}

# Images that cannot be read here: named as such rather than passed over as litter.
FOREIGN_SUFFIXES = {".heic", ".heif", ".jxl", ".jp2", ".exr", ".dng", ".dcm", ".czi", ".nd2"}
LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def is_image_name(name: str) -> bool:
    suffix = Path(name).suffix.lower()
    return not name.startswith(".") and (suffix in FORMAT_OF_SUFFIX or suffix in FOREIGN_SUFFIXES)


def find_images(folder: Path, *, recursive: bool = True, skip: Collection[Path] = ()) -> list[Path]:
    """The images below a folder, sorted. Links are followed, but never round in a circle."""
    found: list[Path] = []
    visited = {os.path.realpath(path) for path in (folder, *skip)}
    for parent, children, names in os.walk(folder, followlinks=True):
        found += (Path(parent, name) for name in names if is_image_name(name))
        entered = []
        for child in sorted(children) if recursive else ():
            real = os.path.realpath(Path(parent, child))
            if not (child.startswith(".") or child in LITTER_FOLDERS or real in visited):
                visited.add(real)
                entered.append(child)
        children[:] = entered
    return sorted(found)
