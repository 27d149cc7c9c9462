"""Which of a TIFF's pages are its image: not masks, overviews, or a slide's label and macro."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

from ponoms.media.placement import Series
from ponoms.media.source import Refusal


@dataclass(frozen=True)
class Structure:
    """At one level of a pyramid."""

    base: tifffile.TiffPage  # the first page of level 0, which has the metadata
    key: tifffile.TiffPage  # the form of all pages
    pages: Any  # a sequence, which loads them when asked
    offset: int | None  # where all pages lie, if they are plain and back to back
    numbers: np.ndarray  # frames × the pages that hold each one's bands
    series: Series
    mask: tifffile.TiffPage | None
    levels: int


def structure_of(file: tifffile.TiffFile, stack: bool, level: int) -> Structure:
    main, *others = [s for s in file.series if _is_image(s.keyframe)] or file.series[:1]
    if file.is_svs or (main.is_pyramidal and main.keyframe.is_tiled):
        others = [s for s in others if s.is_pyramidal or s.size >= main.size]
    elif not (file.is_ome or file.is_geotiff):  # tifffile takes any smaller page for a level
        others += [s for s in main.levels[1:] if _is_image(s.keyframe)]
    levels = _levels(file, main)
    if level >= len(levels):
        raise Refusal(f"its highest --level is {len(levels) - 1}")
    chosen = levels[level]
    key, pages, offset = chosen.keyframe, chosen.pages, chosen.dataoffset
    axes, shape = _page_axes(chosen)
    if others:
        # Pages that were appended one by one.
        if file.is_ome or any(
            s.shape != key.shape or s.dtype != key.dtype for s in [main, *others]
        ):
            raise Refusal(f"it holds {len(others) + 1} separate images; save each by itself")
        pages, offset = [s.keyframe for s in [main, *others]], None
        axes, shape = "I", (len(pages),)
    _require_all_pages(file, math.prod(shape))
    if key.imagedepth > 1:
        raise Refusal("its tiles are volumes; save it as a stack of pages")
    masks = (s.keyframe for series in file.series for s in series.levels if s.keyframe.is_mask)
    mask = next((page for page in masks if page.shaped[2:4] == key.shaped[2:4]), None)
    numbers, series = _frames(axes, shape, stack)
    return Structure(main.keyframe, key, pages, offset, numbers, series, mask, len(levels))


def _is_image(page: tifffile.TiffPage) -> bool:
    return not (page.is_reduced or page.is_mask)


def _levels(file: tifffile.TiffFile, main: tifffile.TiffPageSeries) -> list[Any]:
    """tifffile misses a map's overviews where their sizes are rounded."""
    if not file.is_geotiff:
        return main.levels
    found = [s for series in file.series for s in series.levels if not s.keyframe.is_mask]
    overviews = {s.keyframe.imagewidth: s for s in found if s.keyframe.is_reduced}
    return [main, *(overviews[width] for width in sorted(overviews, reverse=True))]


def _page_axes(series: tifffile.TiffPageSeries) -> tuple[str, tuple[int, ...]]:
    count = series.size // series.keyframe.size
    length = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) == count)
    return series.axes[:length], series.shape[:length]


def _require_all_pages(file: tifffile.TiffFile, found: int) -> None:
    """tifffile takes a stack that was cut short for a shorter one."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if following or found < (file.imagej_metadata or {}).get("images", 1):
        raise ValueError("truncated")


def _frames(axes: str, shape: tuple[int, ...], stack: bool) -> tuple[np.ndarray, Series]:
    """Channels are bands. With `stack`, so are the slices, or else the innermost axis."""
    banded = {axes.find("C")}
    if stack:
        banded.add(axes.find("Z") if "Z" in axes else len(axes.rstrip("C")) - 1)
    inner = sorted(banded - {-1})
    outer = [n for n in range(len(axes)) if n not in inner]
    numbers = np.arange(math.prod(shape)).reshape(shape).transpose(outer + inner)
    kept = [n for n in range(len(axes)) if n in outer or axes[n] == "C"]
    series = Series(
        "".join(axes[n] for n in kept), tuple(shape[n] if n in outer else 1 for n in kept)
    )
    return numbers.reshape(series.count, -1), series
