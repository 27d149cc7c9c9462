"""TIFF files as sources: images, stacks, slides and maps."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ponoms.media.map_tags import for_overview
from ponoms.media.no_data import with_gaps_found
from ponoms.media.picture import Picture, Window, stacked
from ponoms.media.placement import PixelSize, Placement, Series, read_sidecars
from ponoms.media.source import (
    MOST_MEGAPIXELS_HELD,
    Frame,
    FrameSource,
    Limit,
    Refusal,
    Still,
    megapixels,
    naming,
    spread_windows,
)
from ponoms.media.stills import MOST_BANDS
from ponoms.media.tiff_metadata import declared_no_data, placement_of
from ponoms.media.tiff_pixels import (
    JPEGS,
    as_shown,
    decoded_window,
    mapped_window,
    segment_size,
    split_alpha,
)
from ponoms.media.tiff_structure import structure_of
from ponoms.media.viewing import with_strokes_shown

SIGNATURES = (b"II", b"MM")
LARGEST_WINDOW = (1024, 4096)
SAMPLED_SIDE = 256


def tiff_file(path: Path) -> tifffile.TiffFile:
    """A file of a set that OME or Micro-Manager has split up stands for itself alone."""
    return tifffile.TiffFile(path, _multifile=False, is_mmstack=False)


def open_tiff(path: Path, limit: Limit, stack: bool, level: int) -> FrameSource:
    with ExitStack() as opened:
        file = opened.enter_context(tiff_file(path))
        if is_array_with_bands_last(file):
            height, width, bands = file.series[0].shape
            limit.check(path, (height, width), bands)
            return Still(with_gaps_found(Picture(file.asarray(), format="tiff", colour=False)))
        source = TiffSource(path, file, limit, stack, level)
        if source.mask is None and (beside := _mask_file(path)) is not None:
            opened.enter_context(beside).filehandle.set_lock(True)
            source.mask = next(page for page in beside.pages if page.shape[-2:] == source.size)
        if source.count == 1 and not source.by_window:
            return Still(source.frame(0).whole())
        source.opened = opened.pop_all()
        return source


def _mask_file(path: Path) -> tifffile.TiffFile | None:
    """GDAL can keep a map's mask beside it."""
    beside = path.with_name(f"{path.name}.msk")
    return tiff_file(beside) if os.path.exists(beside) else None  # noqa: PTH110 (for long names)


def is_array_with_bands_last(file: tifffile.TiffFile) -> bool:
    """Unless told otherwise, tifffile stores such an array with a page for each row."""
    series = file.series[0]
    return series.axes == "QYX" and series.shape[2] <= MOST_BANDS < min(series.shape[:2])


class TiffSource(FrameSource):
    def __init__(
        self, path: Path, file: tifffile.TiffFile, limit: Limit, stack: bool, level: int
    ) -> None:
        file.filehandle.set_lock(True)
        self.path, self.file, self.limit = path, file, limit
        self.structure = found = structure_of(file, stack, level)
        self.mask: Any = found.mask
        self.opened = ExitStack()
        key, self.count = found.key, len(found.numbers)
        if key.dtype is None or key.dtype.kind not in "buif":
            raise Refusal(f"pixels of type {key.dtype} cannot be read")
        self.size = key.imagelength, key.imagewidth
        self.bands = found.numbers.shape[1] * key.samplesperpixel
        self.orientation = found.base.tags.valueof("Orientation", 1)
        self.no_data, self.placement = declared_no_data(found.base), self._placement()
        segment = (1, 1) if key.is_final else segment_size(key)
        self.by_window = (
            self.placement.pyramid
            and self.orientation == 1
            and limit.shorter_side is None
            and megapixels(segment, 1) <= MOST_MEGAPIXELS_HELD < megapixels(self.size, self.bands)
        )
        window = min(self.size[0], LARGEST_WINDOW[0]), min(self.size[1], LARGEST_WINDOW[1])
        limit.check(path, window if self.by_window else self.size, self.bands)

    def frame(self, index: int) -> "TiffFrame":
        return TiffFrame(self, index)

    def sample(self) -> Picture:
        frames = map(self.frame, sorted({0, self.count // 2, self.count - 1}))
        if self.by_window:
            windows = spread_windows(self.size, SAMPLED_SIDE, 4)
            return stacked([frame.window(window) for frame in frames for window in windows])
        step = max(self.size) // (4 * SAMPLED_SIDE) + 1
        return stacked(
            [frame.whole().mapped(lambda x: x[::step, ::step].copy()) for frame in frames]
        )

    def close(self) -> None:
        self.opened.close()

    def read(self, index: int, window: Window) -> Picture:
        found = self.structure
        key, mask, no_data = found.key, self.mask, self.no_data
        with naming(self.path):
            pages = [self._page_window(int(number), window) for number in found.numbers[index]]
            valid = None if mask is None else decoded_window(mask, window)[..., 0] != 0
            if len(pages) > 1:
                pixels, alpha = np.dstack(pages), None
            else:
                samples, alpha = split_alpha(key, pages[0])
                pixels = as_shown(key, samples)
                if key.photometric == PHOTOMETRIC.PALETTE and no_data is not None:
                    valid, no_data = samples[..., 0] != no_data, None
        colour = len(pages) == 1 and key.photometric != PHOTOMETRIC.MINISBLACK
        return with_gaps_found(
            Picture(pixels, alpha, "tiff", self.placement, valid, no_data, colour)
        )

    def _page_window(self, number: int, window: Window) -> np.ndarray:
        found = self.structure
        if found.offset is not None:  # ImageJ's large stacks have no directory for later pages
            return mapped_window(found.key, found.offset + number * found.key.nbytes, window)
        with self.file.filehandle.lock:
            page = found.pages[number]
        if page.is_final:
            return mapped_window(page.keyframe, page.dataoffsets[0], window)
        return decoded_window(page, window)

    def _placement(self) -> Placement:
        found, base = self.structure, self.structure.base
        place = placement_of(self.file, base, found.series)
        place = replace(place, sidecars=read_sidecars(self.path))
        is_large = megapixels((base.imagelength, base.imagewidth), 1) > MOST_MEGAPIXELS_HELD
        if place.map_tags or place.sidecars:
            place = replace(place, pyramid=self.count == 1)
        elif self.file.is_svs or (base.is_tiled and (found.levels > 1 or is_large)):
            series = _with_ome_axes(place.series)
            lossy = base.compression in JPEGS
            place = replace(place, dialect="ome", series=series, pyramid=True, lossy=lossy)
        if found.key is base:
            return place
        if "world" in place.sidecars:
            raise Refusal("its world file is for --level 0 alone")
        x, y = base.imagewidth / self.size[1], base.imagelength / self.size[0]
        size = place.pixel_size
        return replace(
            place,
            pixel_size=size and PixelSize(size.x * x, size.y * y, size.unit),
            map_tags=for_overview(place.map_tags, x, y),
        )


def _with_ome_axes(series: Series) -> Series:
    return series if {*series.axes} <= {*"TZC"} else Series("Z", (series.count,))


class TiffFrame(Frame):
    def __init__(self, source: TiffSource, index: int) -> None:
        self.source, self.index = source, index
        self.size, self.by_window = source.size, source.by_window

    def whole(self) -> Picture:
        source = self.source
        source.limit.check(source.path, self.size, source.bands)
        picture = source.read(self.index, (range(self.size[0]), range(self.size[1])))
        picture = _upright(picture, source.orientation)
        return with_strokes_shown(picture) if source.count == 1 else picture

    def window(self, window: Window) -> Picture:
        source = self.source
        picture = source.read(self.index, window)
        declared = source.no_data is not None or source.mask is not None
        if picture.valid is None and (declared or picture.pixels.dtype.kind == "f"):
            return replace(picture, valid=np.ones(picture.size, bool))
        return picture


def _upright(picture: Picture, orientation: int) -> Picture:
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    if orientation in (5, 6, 7, 8):
        picture = replace(
            picture.mapped(lambda x: x.swapaxes(0, 1)), placement=picture.placement.turned()
        )
    return picture.mapped(lambda x: x[::rows, ::columns])
