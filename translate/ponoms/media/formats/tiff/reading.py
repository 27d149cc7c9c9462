"""Which of a TIFF's pages are its image, and reading them as planes."""

import math
import re
import struct
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media.array import ArrayImage, guess_of_axes
from ponoms.media.colour import with_strokes_shown
from ponoms.media.damage import Damaged
from ponoms.media.formats.tiff import metadata, pixels
from ponoms.media.image import (
    MOST_CHANNELS,
    MOST_MEGAPIXELS_HELD,
    Axis,
    Header,
    Image,
    ReadOptions,
    megapixels,
)
from ponoms.media.raster import Raster, Window, whole_window


def open_tiff(path: Path, options: ReadOptions) -> Image:
    with ExitStack() as opened:
        file = opened.enter_context(metadata.tiff_file(path))
        series = file.series[0]
        metadata.require_room(file, series.size // max(series.keyframe.size, 1))
        if axes := _axes_as_array(file, options):
            lengths = dict(zip(axes, series.shape, strict=True))
            size = lengths.pop("Y"), lengths.pop("X")
            options.limit.check(path, size, math.prod(lengths.values()))
            _require_all_pages(file, len(file.pages))
            grid = metadata.grid_of(file, path, 1, 1)
            facts: dict[str, Any] = {
                "is_rgb": False,
                "grid": grid,
                "metadata": metadata.TiffMetadata(),
            }
            return ArrayImage(path, file.asarray(), axes, "tiff", options.limit, **facts)
        image = TiffImage(path, file, options)
        opened.pop_all()
        return image


def _axes_as_array(file: tifffile.TiffFile, options: ReadOptions) -> str | None:
    """For a file whose pages are not its planes, and which must be read whole."""
    series, stated = file.series[0], options.axes or ""
    if file.is_imagej or file.is_ome or file.is_svs:
        return None
    if len(stated) == series.ndim:
        is_same = re.fullmatch(re.sub("[IQ]", "[ZT]", series.axes.replace("YXS", "YXC")), stated)
        return None if is_same else stated
    # Unless told otherwise, tifffile stores channels-last arrays with a page for each row.
    is_rows = series.axes == "QYX" and series.shape[2] <= MOST_CHANNELS < min(series.shape[:2])
    return "YXC" if is_rows else None


class Pages(NamedTuple):
    """Those of one level: not masks, other levels, or a slide's label and macro picture."""

    base: tifffile.TiffPage  # the first page of level 0, which has the metadata
    key: tifffile.TiffPage  # the form of all pages
    sequence: Any  # which loads them when asked
    offset: int | None  # where all pages lie, if they are plain and back to back
    axes: list[Axis]  # along which they lie; may include C
    levels: int
    image: int  # among all that OME describes


class TiffImage(Image):
    def __init__(self, path: Path, file: tifffile.TiffFile, options: ReadOptions) -> None:
        file.filehandle.set_lock(True)
        self.file, self.pages = file, _image_pages(file, options)
        base, key = self.pages.base, self.pages.key
        if key.dtype is None:
            raise PonomsError("pixels of this type cannot be read")
        self.stored_size = key.imagelength, key.imagewidth
        self.orientation = base.tags.valueof("Orientation", 1)
        self.marker = metadata.declared_no_data(base)
        palette = pixels.palette_of(key)
        self.palette = None if options.codes else palette  # through which it is read
        self.alpha_is_channel = options.least_channels == key.samplesperpixel
        axes, channel_axis = _plane_axes(self.pages.axes, options.stack)
        self.numbers = _page_numbers(self.pages.axes, options.stack)
        block = (1, 1) if key.is_final else pixels.segment_size(key)
        header = self._header(path, axes, channel_axis)
        if options.codes and palette is not None:
            header = replace(header, palette=tuple(map(tuple, palette.tolist())))
        shaped = (file.shaped_metadata or [{}])[0]
        if (
            file.series[0].axes == "SYX"
            and "shape" in shaped
            and "axes" not in shaped
            and header.is_rgb
        ):
            header = replace(header, notes=guess_of_axes(file.series[0].shape, "colour", "ZYX"))
        super().__init__(path, header, options.limit, block if self.orientation == 1 else None)

    def _header(self, path: Path, axes: list[Axis], channel_axis: int | None) -> Header:
        file, (base, key, *_) = self.file, self.pages
        steps = base.imagewidth / key.imagewidth, base.imagelength / key.imagelength
        grid, geo_tags = (
            metadata.grid_of(file, path, *steps, self.pages.image),
            metadata.geo_tags_of(base),
        )
        is_map = bool(geo_tags or grid.position)
        if is_map and key is not base:
            raise PonomsError(Phrase("its map position is for {level} alone", level=0))
        is_large = megapixels((base.imagelength, base.imagewidth)) > MOST_MEGAPIXELS_HELD
        is_slide = file.is_svs or (base.is_tiled and (self.pages.levels > 1 or is_large))
        dialect: metadata.Dialect = "imagej" if file.is_imagej else "plain"
        if file.is_ome or (is_slide and not is_map):
            dialect = "ome"
            if not {axis.name for axis in axes} <= {"T", "Z"}:  # OME has no others
                axes, channel_axis = [Axis("Z", len(self.numbers))], None
        page = self._shown(np.zeros((1, 1, key.samplesperpixel), key.dtype))
        channels = self.numbers.shape[1] * page.channels
        is_turned = self.orientation > 4
        header = Header(
            "tiff",
            self.stored_size[::-1] if is_turned else self.stored_size,
            channels,
            page.pixels.dtype.name,
            tuple(axes),
            is_rgb=self.numbers.shape[1] == 1 and key.photometric != PHOTOMETRIC.MINISBLACK,
            is_scene=len(self.numbers) == 1 if is_map else is_slide,
            no_data=self.marker if self.palette is None else None,
            has_mask=self.palette is not None and self.marker is not None,
            calibration=metadata.calibration_of(file, channels),
            channel_names=metadata.channel_names_of(file, channels, self.pages.image),
            grid=grid.turned() if is_turned else grid,
        )
        own = metadata.TiffMetadata(
            dialect,
            channel_axis,
            (file.imagej_metadata or {}).get("fps"),
            metadata.plane_times_of(file, header, self.pages.image),
            has_jpeg_tiles=is_slide and not is_map and base.compression in pixels.JPEGS,
            geo_tags=geo_tags,
        )
        return replace(header, metadata=own)

    def _read(self, plane: int, window: Window) -> Raster:
        if self.orientation != 1:
            stored = self._read_stored(plane, whole_window(self.stored_size))
            raster = _upright(stored, self.orientation).window(window)
        else:
            raster = self._read_stored(plane, window)
        is_picture = self.header.planes == 1 and not self.header.is_scene
        return with_strokes_shown(raster) if is_picture else raster

    def _read_stored(self, plane: int, window: Window) -> Raster:
        pages = [self._shown(self._samples(int(n), window)) for n in self.numbers[plane]]
        return pages[0] if len(pages) == 1 else Raster(np.dstack([x.pixels for x in pages]))

    def _shown(self, samples: np.ndarray) -> Raster:
        if self.alpha_is_channel and any(self.pages.key.extrasamples):
            return Raster(samples)
        samples, alpha = pixels.split_alpha(self.pages.key, samples)
        samples = pixels.shown_colours(self.pages.key, samples)
        if self.palette is None:
            return Raster(samples, alpha)
        mask = None if self.marker is None else samples[..., 0] != self.marker
        return Raster(self.palette[samples[..., 0]], alpha, mask)

    def _samples(self, number: int, window: Window) -> np.ndarray:
        key, offset = self.pages.key, self.pages.offset
        if offset is not None:  # ImageJ's large stacks have no directory for later pages
            return pixels.mapped_window(key, offset + number * key.nbytes, window)
        with self.file.filehandle.lock:
            page = self.pages.sequence[number]
        if page.is_final:
            return pixels.mapped_window(page.keyframe, page.dataoffsets[0], window)
        return pixels.decoded_window(page, window)

    def close(self) -> None:
        self.file.close()


def _image_pages(file: tifffile.TiffFile, options: ReadOptions) -> Pages:
    main, *others = [s for s in file.series if _is_image(s.keyframe)] or file.series[:1]
    if file.is_ome:
        images = metadata.ome_images(file)
        main, others = images[options.image_among(len(images))], []
    elif file.is_svs or (main.is_pyramidal and main.keyframe.is_tiled):
        others = [s for s in others if s.is_pyramidal or s.size >= main.size]
    elif not file.is_geotiff:  # tifffile takes any smaller page for a level
        others += [s for s in main.levels[1:] if _is_image(s.keyframe)]
    level = main.levels[options.level_among(len(main.levels))]
    key, offset, axes = level.keyframe, level.dataoffset, _page_axes(level)
    sequence: Any = level.pages
    if others:  # pages that were appended one by one
        alike = all(s.shape == key.shape and s.dtype == key.dtype for s in [main, *others])
        if not alike:
            raise PonomsError(f"it holds {len(others) + 1} separate images; save each by itself")
        sequence, offset = [s.keyframe for s in [main, *others]], None
        axes = [Axis("I", len(sequence))]
    _require_all_pages(file, math.prod(axis.length for axis in axes))
    if offset is not None and offset + level.nbytes > file.filehandle.size:
        raise Damaged
    if key.imagedepth > 1:
        raise PonomsError("its tiles are volumes; save it as a stack of pages")
    if any(series.keyframe.is_mask for series in file.series):
        raise PonomsError("a mask is read only beside a single grey, RGB or palette image")
    return Pages(
        main.keyframe, key, sequence, offset, axes, len(main.levels), file.series.index(main)
    )


def _is_image(page: tifffile.TiffPage) -> bool:
    return not (page.is_reduced or page.is_mask)


def _page_axes(series: tifffile.TiffPageSeries) -> list[Axis]:
    count = series.size // series.keyframe.size
    length = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) == count)
    return [*map(Axis, series.axes[:length], series.shape)]


def _require_all_pages(file: tifffile.TiffFile, found: int) -> None:
    """tifffile takes a stack that was cut short for a shorter one."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    is_wiped = not file.pages[-1].aspage().tags
    if following or is_wiped or found < (file.imagej_metadata or {}).get("images", 1):
        raise Damaged


def _channel_positions(axes: list[Axis], stack: bool) -> list[int]:
    """Of C. With `stack`, also of the slices, or else of the innermost other axis."""
    names = "".join(axis.name for axis in axes)
    positions = {names.find("C")}
    if stack:
        positions.add(names.find("Z") if "Z" in names else len(names.rstrip("C")) - 1)
    return sorted(positions - {-1})


def _plane_axes(axes: list[Axis], stack: bool) -> tuple[list[Axis], int | None]:
    """Those that are not channels, and how many of them lie outside C."""
    inner, names = _channel_positions(axes, stack), [axis.name for axis in axes]
    outer = [n for n in range(len(axes)) if n not in inner]
    outside = sum(n < names.index("C") for n in outer) if "C" in names else None
    return [axes[n] for n in outer], outside


def _page_numbers(axes: list[Axis], stack: bool) -> np.ndarray:
    """Planes × the pages that hold each one's channels."""
    inner, shape = _channel_positions(axes, stack), [axis.length for axis in axes]
    outer = [n for n in range(len(axes)) if n not in inner]
    numbers = np.arange(math.prod(shape)).reshape(shape).transpose(outer + inner)
    return numbers.reshape(math.prod(shape[n] for n in outer), -1)


def _upright(raster: Raster, orientation: int) -> Raster:
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    if orientation > 4:
        raster = raster.mapped(lambda x: x.swapaxes(0, 1))
    return raster.mapped(lambda x: x[::rows, ::columns])
