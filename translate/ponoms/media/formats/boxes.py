"""The boxes of ISO base media files: HEIC, AVIF and JPEG XL."""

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
