"""Writing a TIFF in the input's dialect, from tiles in any order.

tifffile writes all the tags, but takes pixels only in the file's order. So it writes an empty
file; each tile or strip is appended when it is complete, and their places are entered last.
"""

import math
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media.formats.tiff import metadata
from ponoms.media.formats.tiff.metadata import Dialect, TiffMetadata
from ponoms.media.image import Axis, Calibration, Header
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import Raster, Size
from ponoms.media.tiles import Tile, in_pyramid, pyramid_sizes

IMAGEJ_DTYPES = ("uint8", "uint16", "int16", "float32")
OME_DTYPES = (*IMAGEJ_DTYPES, "int8", "int32", "uint32", "float64")
TILE = 256
MOST_BYTES = 3e9  # before compression and overviews, in a file that is not a BigTIFF
JPEG_QUALITY = 90
DEFLATE_LEVEL = 3


def write_tiff(path: Path, header: Header, tiles: Iterator[Tile]) -> None:
    first = next(tiles)
    layout = TiffLayout(header, has_alpha=first.raster.alpha is not None)
    layout.write_empty(path)
    with path.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        segments = Segments(layout, file)
        for block in in_pyramid(
            chain([first], tiles), layout.segment, layout.sizes, header.is_labels
        ):
            segments.add(*block)
    assert all(places.all() for places in segments.places), "a tile is missing"
    with tifffile.TiffFile(path, mode="r+", is_ome=False, is_imagej=False) as tiff:
        pages: list[Any] = [page.aspage() for page in tiff.pages]
        if layout.dialect == "ome":  # its levels hang from the pages of the first
            lower = range(len(layout.sizes) - 1)
            pages += [page.pages[level] for level in lower for page in pages if page.pages]
        for page, places in zip(pages, chain(*segments.places), strict=True):
            kind, number = "Tile" if page.is_tiled else "Strip", "Q" if layout.is_big else "I"
            page.tags[f"{kind}Offsets"].overwrite(places[:, 0].tolist(), dtype=number)
            page.tags[f"{kind}ByteCounts"].overwrite(places[:, 1].tolist(), dtype=number)


class TiffLayout:
    """The dialect, pages, levels and segments of an output."""

    def __init__(self, header: Header, has_alpha: bool) -> None:
        self.header, self.has_alpha = header, has_alpha
        # A stack from another format needs a dialect that can name its axes.
        unstated = TiffMetadata("imagej" if header.axes else "plain")
        unstated = TiffMetadata("ome") if header.is_scene and not header.grid.position else unstated
        self.own = header.metadata if isinstance(header.metadata, TiffMetadata) else unstated
        self.is_rgb = header.is_rgb and header.channels == 3
        values = header.planes * math.prod(header.size) * (header.channels + 1)
        self.is_big = values * np.dtype(header.dtype).itemsize > MOST_BYTES
        self.dialect = self._dialect()
        is_paged = self.dialect != "plain" or self.own.channel_axis is not None
        self.channel_pages = header.channels if is_paged and not (self.is_rgb or has_alpha) else 1
        self.samples = header.channels // self.channel_pages + has_alpha
        self.axes = [*header.axes]
        self.channel_axis = self.own.channel_axis
        if self.channel_axis is None:
            self.channel_axis = len(self.axes)
        self.axes.insert(self.channel_axis, Axis("C", self.channel_pages))
        self.pages = header.planes * self.channel_pages
        has_levels = header.is_scene and (self.dialect == "ome" or self.pages == 1)
        self.sizes = pyramid_sizes(header.size, TILE) if has_levels else [header.size]
        self.segment = TILE, TILE if header.is_scene else header.size[1]  # a tile, or a strip
        must_be_exact = header.is_labels or has_alpha or header.no_data is not None
        is_photo = self.is_rgb and header.dtype == "uint8"
        self.is_jpeg = self.own.has_jpeg_tiles and is_photo and not must_be_exact

    def _dialect(self) -> Dialect:
        """The input's, if it can hold the output. ImageJ lacks alpha, deep colour and size."""
        dtype, wanted = self.header.dtype, self.own.dialect
        calibration = self.header.calibration
        if wanted == "plain" and calibration and self._fits_imagej(calibration):
            wanted = "imagej"
        elif wanted == "plain" and self.header.channel_names and not calibration:
            wanted = "ome" if {axis.name for axis in self.header.axes} <= {"T", "Z"} else wanted
        if dtype not in OME_DTYPES or self.own.geo_tags or (self.has_alpha and not self.is_rgb):
            return "plain"
        fits = dtype in (["uint8"] if self.is_rgb else IMAGEJ_DTYPES) and not self.has_alpha
        return "ome" if wanted == "imagej" and (self.is_big or not fits) else wanted

    def _fits_imagej(self, calibration: Calibration) -> bool:
        """It calibrates only these types, and knows only these axes."""
        names = "".join(axis.name for axis in self.header.axes)
        is_plain = not (self.is_rgb or self.has_alpha or self.is_big) and names in "TZ"
        return is_plain and self.header.dtype in ("uint8", "uint16") and calibration.is_uniform

    def grid(self, size: Size) -> Size:
        """How many segments a page of that size has, down and across."""
        return -(-size[0] // self.segment[0]), -(-size[1] // self.segment[1])

    def pages_of(self, plane: int) -> range:
        """Those that hold its channels."""
        step = math.prod(axis.length for axis in self.header.axes[self.channel_axis :])
        first = plane // step * self.channel_pages * step + plane % step
        return range(first, first + self.channel_pages * step, step)

    def write_empty(self, path: Path) -> None:
        ome, imagej = self.dialect == "ome", self.dialect == "imagej"
        leading = [axis for axis in self.axes if axis.length > 1]
        samples = [self.samples] if self.samples > 1 else []
        names = "".join(axis.name for axis in leading) + "YX" + "S" * len(samples)
        marker = self.header.no_data
        tags = [] if marker is None else [(metadata.NO_DATA_TAG, "s", 0, f"{marker:.17g}")]
        if calibration := self.header.calibration:
            tags.append(
                (metadata.GDAL_TAG, "s", 0, metadata.gdal_description(calibration).decode())
            )
        first = metadata.resolution_tags(self.header.grid.pixel_size, self.dialect) | {
            "metadata": self._description(names),
            "extratags": [*self.own.geo_tags, *tags],
            "subifds": len(self.sizes) - 1 if ome else None,
        }
        reduced = {"subfiletype": 1, "metadata": None, "extratags": tags}
        with tifffile.TiffWriter(path, bigtiff=self.is_big, imagej=imagej, ome=ome) as file:
            for level, size in enumerate(self.sizes):
                empty = iter([b""] * (math.prod(self.grid(size)) * self.pages))
                shape = (*(axis.length for axis in leading), *size, *samples)
                file.write(empty, shape=shape, **self._storage(), **(reduced if level else first))

    def _storage(self) -> dict[str, Any]:
        extras = ["unspecified"] * (self.samples - (3 if self.is_rgb else 1))
        if self.has_alpha:
            extras[-1] = "unassalpha"
        form: dict[str, Any] = (
            {"tile": self.segment} if self.header.is_scene else {"rowsperstrip": TILE}
        )
        form["photometric"] = "rgb" if self.is_rgb else "minisblack"
        if self.header.palette and self.samples == 1:
            colours = np.zeros((3, 256 ** np.dtype(self.header.dtype).itemsize), np.uint16)
            colours[:, : len(self.header.palette)] = np.transpose(self.header.palette) * 257
            form |= {"photometric": "palette", "colormap": colours}
        return form | {
            "dtype": self.header.dtype,
            "compression": "jpeg" if self.is_jpeg else "zlib",
            "planarconfig": "contig" if self.samples > 1 else None,
            "extrasamples": extras or None,
        }

    def _description(self, axes: str) -> dict[str, Any] | None:
        if self.dialect == "imagej":
            names = self.header.channel_names if self.channel_pages > 1 else ()
            labels = {"Labels": [*names] * self.header.planes} if names else {}
            return {"axes": axes} | labels | metadata.imagej_description(self.header, self.own.fps)
        if self.dialect == "ome":
            planes = enumerate(self.own.plane_times)
            times = {page: time for plane, time in planes for page in self.pages_of(plane)}
            in_order = [times[page] for page in sorted(times)]
            return {"axes": axes} | metadata.ome_description(self.header, in_order)
        return {"axes": axes} if {*axes} - {*"IYXS"} else None


class Segments:
    """Appends each tile or strip, and notes its place."""

    def __init__(self, layout: TiffLayout, file: BinaryIO) -> None:
        self.layout, self.file = layout, file
        # For each level: pages × segments × offset and length.
        self.places = [
            np.zeros((layout.pages, math.prod(layout.grid(size)), 2), np.int64)
            for size in layout.sizes
        ]

    def add(self, level: int, block: Tile) -> None:
        layout, (raster, plane, (top, left)) = self.layout, block
        across = layout.grid(layout.sizes[level])[1]
        index = top // layout.segment[0] * across + left // layout.segment[1]
        for page, content in zip(layout.pages_of(plane), self._encoded(raster), strict=True):
            self.places[level][page, index] = self.file.tell(), len(content)
            self.file.write(content)

    def _encoded(self, raster: Raster) -> Iterator[bytes]:
        """For each of its pages."""
        layout, header = self.layout, self.layout.header
        can_mark = header.no_data is not None or "float" in header.dtype
        if not (can_mark or raster.full_mask.all()):
            raise PonomsError(
                f"it has no-data, which a stack or slide of {header.dtype} cannot mark",
                Phrase("Use {depth}.", depth="float32"),
            )
        samples = with_no_data_marked(raster, header.no_data).with_alpha_as_channel()
        if header.is_scene and raster.size != layout.segment:  # tiles, unlike strips, are all alike
            down, across = np.subtract(layout.segment, raster.size)
            samples = np.pad(samples, [(0, down), (0, across), (0, 0)], "edge")
        for page in np.split(samples, layout.channel_pages, 2):
            if layout.is_jpeg:
                yield _as_jpeg(page)
            else:
                yield bytes(imagecodecs.deflate_encode(page.tobytes(), DEFLATE_LEVEL))


def _as_jpeg(rgb: np.ndarray) -> bytes:
    options: dict[str, Any] = {"colorspace": "RGB", "outcolorspace": "YCBCR", "subsampling": (2, 2)}
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(rgb), JPEG_QUALITY, **options))
