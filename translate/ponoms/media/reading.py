"""The one reader of files. It goes by a file's content, never by its name."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.media import stills
from ponoms.media.animation import AnimationSource
from ponoms.media.formats import is_foreign
from ponoms.media.no_data import with_gaps_found
from ponoms.media.picture import Picture, Size
from ponoms.media.placement import read_sidecars
from ponoms.media.source import CONVERT, FrameSource, Limit, Refusal, Still, UnreadableImage, naming
from ponoms.media.tiff import SIGNATURES, TiffSource, is_array_with_bands_last, open_tiff, tiff_file
from ponoms.media.video import VideoSource, video_format
from ponoms.media.viewing import with_strokes_shown
from ponoms.settings.choices import MAX_MEGAPIXELS

for chatty in ("pyvips", "tifffile"):  # they log every private tag
    logging.getLogger(chatty).setLevel(logging.CRITICAL)

NO_LIMIT_GIVEN = Limit(MAX_MEGAPIXELS)


class ManyFrames(UnreadableImage):
    def __init__(self, path: Path, count: int) -> None:
        super().__init__(path, f"it holds {count} pages or frames, where one image is needed")


def open_source(
    path: Path, limit: Limit = NO_LIMIT_GIVEN, stack: bool = False, level: int = 0
) -> FrameSource:
    """With `stack`, a TIFF's planes are bands. `level` is of a TIFF's pyramid."""
    with naming(path):
        with path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise Refusal("the file is empty")
        if start[:2] in SIGNATURES:
            if is_foreign(path):  # a camera's raw file would give its thumbnail
                raise Refusal(CONVERT)
            return open_tiff(path, limit, stack, level)
        if container := video_format(start):
            return VideoSource(path, container, limit)
        try:
            picture = _decoded(path, start[:2], limit)
        except stills.Animated as animated:
            return AnimationSource(path, str(animated))
        if picture.pixels.dtype.kind not in "uif":
            raise Refusal(f"pixels of type {picture.pixels.dtype} cannot be read")
    placement = replace(picture.placement, sidecars=read_sidecars(path))
    return Still(with_strokes_shown(with_gaps_found(replace(picture, placement=placement))))


def read_picture(
    path: Path,
    max_megapixels: float = MAX_MEGAPIXELS,
    shorter_side: int | None = None,
    stack: bool = False,
) -> Picture:
    """A file of one frame, whole."""
    with open_source(path, Limit(max_megapixels, shorter_side), stack) as source:
        if source.count > 1:
            raise ManyFrames(path, source.count)
        return next(source.frames()).whole()


class Extent(NamedTuple):
    planes: int = 1
    size_by_window: Size | None = None  # if it is read by window


def extent_of(path: Path, limit: Limit, stack: bool, level: int) -> Extent:
    """From a TIFF's header. Any other file, readable or not, counts as one plain image."""
    with suppress(UnreadableImage), naming(path), tiff_file(path) as file:
        if not is_array_with_bands_last(file):
            source = TiffSource(path, file, limit, stack, level)
            return Extent(source.count, source.size if source.by_window else None)
    return Extent()


def _decoded(path: Path, start: bytes, limit: Limit) -> Picture:
    if start == b"BM" or start in {b"P%d" % kind for kind in range(1, 7)}:
        return stills.read_with_pillow(path, limit)
    if start == np.lib.format.MAGIC_PREFIX[:2]:
        return stills.read_array(path, limit)
    return stills.read_with_vips(path, limit)
