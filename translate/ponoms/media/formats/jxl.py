"""JPEG XL, through imagecodecs. Outputs are lossless."""

from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np

from ponoms.media.colour import as_shown
from ponoms.media.damage import Damaged, Unsupported
from ponoms.media.format import Format
from ponoms.media.formats.boxes import boxes_of, require_whole_boxes
from ponoms.media.formats.still import UP_TO_16_BITS, transparent_at_no_data
from ponoms.media.grid import Grid, position_beside
from ponoms.media.image import Header, HeldImage, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked, with_no_data_masked
from ponoms.media.raster import Size
from ponoms.media.tiles import Tile, whole_planes

CODESTREAM, CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL "
HEADER_BYTES = 40
ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class Jxl(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith((CODESTREAM, CONTAINER))

    def open(self, path: Path, options: ReadOptions) -> Image:
        size, is_animated = _stated_form(_codestream_start(path))
        options.limit.check(path, size, 3)
        if is_animated:
            raise Unsupported("animated JPEG XL")
        pixels = np.atleast_3d(imagecodecs.jpegxl_decode(path.read_bytes(), index=0))
        if pixels.shape[:2] not in (size, size[::-1]):
            raise Unsupported("JPEG XL with extra channels")
        pixels = pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels
        raster = with_no_data_masked(as_shown(pixels, pixels.shape[2] in (2, 4), None))
        grid = Grid(position=position_beside(path))
        return HeldImage(Header.of(raster, self.name, grid=grid), raster, path)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        (raster,) = whole_planes(tiles, header.size)
        pixels = np.ascontiguousarray(transparent_at_no_data(with_no_data_marked(raster, None)))
        path.write_bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=3))


def _codestream_start(path: Path) -> bytes:
    with path.open("rb") as file:
        if (start := file.read(HEADER_BYTES)).startswith(CODESTREAM):
            return start
        require_whole_boxes(path)
        for kind, content in boxes_of(path):
            if kind in (b"jxlc", b"jxlp"):
                file.seek(content.start + (4 if kind == b"jxlp" else 0))  # a part has a number
                return file.read(HEADER_BYTES)
    raise Damaged


def _stated_form(codestream: bytes) -> tuple[Size, bool]:
    """Read its size, and whether it is animated (ISO 18181-1): the decoder allocates first."""
    left = int.from_bytes(codestream[len(CODESTREAM) :], "little")

    def bits(count: int) -> int:
        nonlocal left
        left, value = divmod(left, 2**count)
        return value

    def size() -> Size:
        is_small = bits(1)

        def length() -> int:
            return 8 * (bits(5) + 1) if is_small else bits((9, 13, 18, 30)[bits(2)]) + 1

        height, ratio = length(), bits(3)
        if not ratio:
            return height, length()
        across, down = ASPECT_RATIOS[ratio - 1]
        return height, height * across // down

    stated = size()
    if bits(1) or not bits(1):  # all is default, or there are no extra fields
        return stated, False
    bits(3)  # the orientation
    if bits(1):
        size()  # at which to show it
    if bits(1):  # the size of a preview
        widths = (0, 0, 5, 9) if bits(1) else (6, 8, 10, 12)
        bits(widths[bits(2)])
        if not bits(3):
            bits(widths[bits(2)])
    return stated, bool(bits(1))


FORMAT = Jxl("jxl", (".jxl",), (*UP_TO_16_BITS, "float32"), holds_alpha=True)
