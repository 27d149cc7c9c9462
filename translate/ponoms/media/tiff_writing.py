"""Writing a TIFF from pieces in any order.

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

from ponoms.basics.errors import PonomsError
from ponoms.media.no_data import marked_pixels
from ponoms.media.pieces import Blocks, Piece
from ponoms.media.tiff_form import TiffForm

JPEG_QUALITY = 90
DEFLATE_LEVEL = 3


def write_tiff(path: Path, pieces: Iterator[Piece]) -> None:
    form = TiffForm.of(next(pieces))
    form.write_empty(path)
    with path.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        segments = _Segments(form, file)
        for piece in chain([form.first], pieces):
            segments.add(piece)
    if not all(places.all() for places in segments.places):
        raise PonomsError("it has fewer frames than it says")
    with tifffile.TiffFile(path, mode="r+", is_ome=False, is_imagej=False) as tiff:
        pages: list[Any] = [page.aspage() for page in tiff.pages]
        if form.dialect == "ome":  # its levels hang from the pages of the first
            lower = range(len(segments.places) - 1)
            pages += [page.pages[level] for level in lower for page in pages if page.pages]
        for page, places in zip(pages, chain(*segments.places), strict=True):
            kind, number = "Tile" if page.is_tiled else "Strip", "Q" if form.is_large else "I"
            page.tags[f"{kind}Offsets"].overwrite(places[:, 0].tolist(), dtype=number)
            page.tags[f"{kind}ByteCounts"].overwrite(places[:, 1].tolist(), dtype=number)


class _Segments:
    def __init__(self, form: TiffForm, file: BinaryIO) -> None:
        self.form, self.file = form, file
        self.pages = math.prod(form.page_axes[1])
        # For each level: pages and the mask × segments × offset and length.
        self.places = [
            np.zeros((self.pages + form.has_mask, math.prod(form.grid(size)), 2), np.int64)
            for size in form.level_sizes
        ]
        self.blocks = [Blocks(form.segment) for _ in self.places]

    def add(self, piece: Piece, level: int = 0) -> None:
        if piece.frame >= self.form.place.series.count:
            raise PonomsError("it has more frames than it says")
        for block in self.blocks[level].add(piece):
            row, column = np.floor_divide(block.corner, self.form.segment)
            index = row * self.form.grid(block.frame_size)[1] + column
            for page, content in self._encoded(block):
                self.places[level][page, index] = self.file.tell(), len(content)
                self.file.write(content)
            if level + 1 < len(self.blocks):
                self.add(block.halved(), level + 1)

    def _encoded(self, block: Piece) -> Iterator[tuple[int, bytes]]:
        form, picture = self.form, block.picture
        valid = np.ones(picture.size, bool) if picture.valid is None else picture.valid
        if form.has_mask:
            yield self.pages, _deflated(np.packbits(self._filled(valid), 1))
        elif picture.no_data is None and not valid.all():
            raise PonomsError(
                f"it has no-data, which a stack or slide of {picture.pixels.dtype} cannot mark; "
                "use --depth float32"
            )
        pixels = marked_pixels(picture)
        pixels = self._filled(
            pixels if picture.alpha is None else np.dstack([pixels, picture.alpha])
        )
        layers = np.moveaxis(pixels, 2, 0) if form.bands_are_pages else pixels[None]
        for page, layer in zip(form.pages_of(block.frame), layers, strict=True):
            yield page, _as_jpeg(layer) if form.is_jpeg else _deflated(layer)

    def _filled(self, values: np.ndarray) -> np.ndarray:
        """A tile at the edge is as large as the others; a strip is not."""
        missing = np.subtract(self.form.segment, values.shape[:2])
        if not self.form.place.pyramid or not missing.any():
            return values
        return np.pad(values, [(0, n) for n in missing] + [(0, 0)] * (values.ndim - 2), "edge")


def _deflated(values: np.ndarray) -> bytes:
    return bytes(imagecodecs.deflate_encode(values.tobytes(), DEFLATE_LEVEL))


def _as_jpeg(rgb: np.ndarray) -> bytes:
    options: dict[str, Any] = {"colorspace": "RGB", "outcolorspace": "YCBCR", "subsampling": (2, 2)}
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(rgb), JPEG_QUALITY, **options))
