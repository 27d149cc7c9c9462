"""Containers that state their lengths: ISO boxes (HEIC, AVIF, JPEG XL), and Matroska."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from ponoms.media.damage import Damaged

IMAGE_BOXES = (b"meta", b"mdat", b"jxlc", b"jxlp")


def boxes_of(path: Path) -> Iterator[tuple[bytes, range]]:
    """Yield the type of each outermost box, and where its content is said to lie."""
    start, end = 0, path.stat().st_size
    with path.open("rb") as file:
        while start + 8 <= end:
            file.seek(start)
            length, kind = struct.unpack(">I4s", file.read(8))
            if length == 1:
                (length,) = struct.unpack(">Q", file.read(8))
            stop = start + max(length, 8) if length else end
            yield kind, range(file.tell(), stop)
            start = stop


def require_whole_boxes(path: Path) -> None:
    """Refuse a file that was cut short. Decoders fill what is missing with green."""
    end = path.stat().st_size
    # Phones append data of their own, which is no box.
    if any(kind in IMAGE_BOXES and content.stop > end for kind, content in boxes_of(path)):
        raise Damaged


def require_whole_segment(path: Path) -> None:
    """Refuse a Matroska file that is shorter than it states. A live recording states nothing."""
    with path.open("rb") as file:
        for _ in ("header", "segment"):
            file.seek(4, os.SEEK_CUR)  # the element's name
            first = file.read(1)
            width = 9 - int.from_bytes(first).bit_length()  # leading zeros tell it
            unknown = 2 ** (7 * width) - 1
            length = int.from_bytes(first + file.read(width - 1)) & unknown
            if length != unknown and file.seek(length, os.SEEK_CUR) > path.stat().st_size:
                raise Damaged
