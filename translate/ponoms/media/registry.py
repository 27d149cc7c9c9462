"""The one place that decides what a path is. It goes by a file's content, not by its name."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ponoms.basics.errors import FileError, PonomsError
from ponoms.basics.staging import staged
from ponoms.media.channel_files import Joined, paths_of_channel
from ponoms.media.damage import naming
from ponoms.media.format import Format
from ponoms.media.formats import (
    czi,
    dicom,
    foreign,
    geotiff,
    heic,
    jxl,
    lif,
    mha,
    nd2,
    nifti,
    npy,
    nrrd,
    slide,
    still,
    tiff,
    video,
    zarr,
)
from ponoms.media.grid import write_position_beside
from ponoms.media.image import Header, HeldImage, Image, ReadOptions
from ponoms.media.listings import forget_listings
from ponoms.media.raster import Raster, change_dtype
from ponoms.media.tiles import Tile
from ponoms.media.views import WithNeighbours

# The first that recognises a file reads it.
FORMATS: list[Format] = [
    dicom.FORMAT,  # its first 128 bytes can be anything, even a TIFF's
    slide.INDEX,  # a MIRAX file is itself a JPEG, of its thumbnail
    *still.FORMATS,
    jxl.FORMAT,
    heic.FORMAT,
    *video.FORMATS,
    npy.FORMAT,
    *nifti.FORMATS,
    nrrd.FORMAT,
    mha.FORMAT,
    zarr.FORMAT,
    nd2.FORMAT,
    lif.FORMAT,
    czi.FORMAT,
    slide.FORMAT,
    *foreign.FORMATS,  # before TIFF, or a camera's raw file would give its thumbnail
    geotiff.FORMAT,
    tiff.FORMAT,
]
START_BYTES = 348  # NIfTI's signature ends there
SIDECAR_SUFFIXES = {".ovr", ".msk", ".aux", ".rrd", ".bak", ".part"}  # these can look like images
LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
AS_IT_IS = ReadOptions()


def format_named(name: str) -> Format:
    return next(format for format in FORMATS if format.name == name)


def format_by_suffix(path: Path) -> Format | None:
    """A guess, for planning before any file is opened."""
    name = path.name.lower()
    return next((format for format in FORMATS if name.endswith(format.suffixes)), None)


def format_of(path: Path) -> Format:
    with naming(path):
        if format := _recognised(path, FORMATS):
            return format
        raise PonomsError("not an image file" if path.stat().st_size else "the file is empty")


def _recognised(path: Path, formats: list[Format]) -> Format | None:
    is_folder, start = path.is_dir(), b""
    if not is_folder:
        with path.open("rb") as file:
            if not (start := file.read(START_BYTES)):
                return None
    candidates = (format for format in formats if format.is_folder == is_folder)
    return next((format for format in candidates if format.recognises(path, start)), None)


def open_image(path: Path, options: ReadOptions = AS_IT_IS) -> Image:
    with naming(path):
        image = format_of(path).open(path, options)
    if others := other_channels(path, options.channel_words):
        alone = replace(options, channel_words=(), slices=1)
        image = Joined([image, *(open_image(other, alone) for other in others)])
    if not options.calibrated:
        image.header = replace(image.header, calibration=None)
    return (
        image
        if options.slices == 1
        else WithNeighbours(image, options.slices, options.slice_distance)
    )


def other_channels(path: Path, words: tuple[str, ...]) -> list[Path]:
    """Find the files of its other channels. A file whose path lacks the first word has none."""
    found = []
    for word in words[1:]:
        places = [*paths_of_channel(path, words[0], word)]
        if not places:
            return []
        if not (other := next(filter(None, (_image_at(x, path) for x in places)), None)):
            raise FileError(path, f"its channel {word} is missing, which would be {places[0]}")
        found.append(other)
    return found


def _image_at(place: Path, like: Path) -> Path | None:
    """Find the image of that name under any suffix, or for a series its folder's only one."""
    if place.exists() or not place.parent.is_dir():
        return place if place.exists() else None
    images = find_images(place.parent, recursive=False)
    is_series = (
        len(images) == 1 and place.parent != like.absolute().parent and len(files_of(like)) > 1
    )
    return next((x for x in images if is_series or split_name(x)[0] == split_name(place)[0]), None)


def images_in(path: Path) -> list[int | None]:
    """What `ReadOptions.image` can be. A file that cannot be read counts as one image."""
    with suppress(FileError), naming(path):
        if (count := format_of(path).count_images(path)) > 1:
            return [*range(count)]
    return [None]


def split_name(path: Path) -> tuple[str, str]:
    """Its stem and its suffix, which may have two parts. A number, as in a UID, is no suffix."""
    format, name = format_by_suffix(path), path.name
    if format is None:
        return (name, "") if path.suffix[1:].isdecimal() else (path.stem, path.suffix)
    cut = max(len(suffix) for suffix in format.suffixes if name.lower().endswith(suffix))
    return name[:-cut], name[-cut:]


def read_image(path: Path, options: ReadOptions = AS_IT_IS) -> HeldImage:
    """A file of one plane, whole."""
    with open_image(path, options) as image:
        return image.loaded()


def writer_of(header: Header) -> Format:
    return next(x for x in FORMATS if x.name == header.format and x.suits(header))


def write_tiles(
    path: Path,
    header: Header,
    tiles: Iterator[Tile],
    last_check: Callable[[], None] = lambda: None,
    overwrite: bool = True,
) -> None:
    """Write an image atomically, in the header's format. If `last_check` raises, nothing is."""
    format = writer_of(header)
    if not format.holds(header.dtype, header.channels):
        raise format.cannot_hold(f"{header.channels} bands of {header.dtype}")
    is_clip = format.holds_clips and header.timeline is not None
    if header.planes > 1 and not (is_clip or format.holds_stacks):
        raise format.cannot_hold(f"{header.planes} planes or frames")
    with staged(path, overwrite) as partial:
        format.write(partial, header, (_as_stored(tile, header) for tile in tiles))
        last_check()
        position = header.grid.position
        if position and (position.sidecars or not format.keeps_position_inside()):
            write_position_beside(partial.with_name(path.name), position)


def _as_stored(tile: Tile, header: Header) -> Tile:
    values, is_stored_type = header.calibration, tile.raster.pixels.dtype == header.dtype
    if values is None or (is_stored_type and not values.changes_numbers):
        return tile
    pixels, alpha = values.undone(tile.raster.pixels, header.dtype), tile.raster.alpha
    alpha = None if alpha is None else change_dtype(alpha, header.dtype)
    return tile._replace(raster=Raster(pixels, alpha, tile.raster.mask))


def write_image(path: Path, image: HeldImage) -> None:
    write_tiles(path, image.header, iter([Tile(image.raster)]))


def is_image_folder(path: Path) -> bool:
    """Whether it is one image, rather than a folder of them."""
    return any(x.is_folder and path.is_dir() and x.recognises(path, b"") for x in FORMATS)


def files_of(
    path: Path, image: int | None = None, channel_words: tuple[str, ...] = ()
) -> list[Path]:
    """List the files that hold an image. One that cannot be read stands for itself."""
    with suppress(FileError), naming(path):
        if others := other_channels(path, channel_words):
            return [file for channel in (path, *others) for file in files_of(channel, image)]
        if format := _recognised(path, [x for x in FORMATS if x.spans_files or x.is_folder]):
            return format.files_of(path, image)
    return [path]


def find_images(folder: Path, *, recursive: bool = True, skip: Collection[Path] = ()) -> list[Path]:
    """List the images below a folder, sorted; a series goes by its first file. Links are followed,
    but never round in a circle."""
    forget_listings()
    found: list[Path] = []
    parts: set[Path] = set()  # of images that go by another file's name
    visited = {os.path.realpath(path) for path in (folder, *skip)}
    for parent, children, names in os.walk(folder, followlinks=True):
        for path in (Path(parent, name) for name in sorted(names)):
            if path not in parts and _may_be_image(path) and (files := files_of(path)):
                found.append(path)
                parts.update(file for file in files if file != path)
        entered = []
        for child in (Path(parent, name) for name in sorted(children)):
            real = os.path.realpath(child)
            if child.name.startswith(".") or child.name in LITTER_FOLDERS or real in visited:
                continue
            visited.add(real)
            if is_image_folder(child):
                found.append(child)
            elif recursive:
                entered.append(child.name)
        children[:] = entered
    return sorted(path for path in found if path not in parts)


def _may_be_image(path: Path) -> bool:
    """A file with an image's suffix counts even if it is damaged, so that it gets named."""
    is_hidden = path.name.startswith(".") or path.name.endswith("~")
    if is_hidden or path.suffix.lower() in SIDECAR_SUFFIXES:
        return False
    if format_by_suffix(path):
        return True
    with suppress(PonomsError, OSError):
        return path.is_file() and not format_of(path).needs_suffix  # a pipe would never answer
    return False
