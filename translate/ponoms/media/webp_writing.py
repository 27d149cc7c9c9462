"""Animated WebP. libwebp's encoder merges equal frames, and FFmpeg's blends transparent ones."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from ponoms.media.picture import Picture

HAS_ANIMATION_AND_ALPHA, REPLACES = 0x12, 0x02
HEADER = 12  # RIFF, its length, and WEBP


def write_webp_animation(path: Path, pictures: Iterator[Picture]) -> None:
    first = next(pictures)
    size = _numbers(3, first.size[1] - 1, first.size[0] - 1)
    loops = first.placement.series.loops
    with path.open("wb") as file:
        file.seek(HEADER)
        file.write(_chunk(b"VP8X", _numbers(4, HAS_ANIMATION_AND_ALPHA) + size))
        file.write(_chunk(b"ANIM", bytes(4) + _numbers(2, 1 if loops is None else loops)))
        for picture in chain([first], pictures):
            assert picture.placement.shown is not None
            start, length = picture.placement.shown
            shown = _numbers(3, round(1000 * (start + length)) - round(1000 * start))
            frame = bytes(6) + size + shown + bytes([REPLACES]) + _lossless(picture)[HEADER:]
            file.write(_chunk(b"ANMF", frame))
        end = file.tell()
        file.seek(0)
        file.write(b"RIFF" + _numbers(4, end - 8) + b"WEBP")


def _lossless(picture: Picture) -> bytes:
    rgb, content = np.broadcast_to(picture.pixels, (*picture.size, 3)), BytesIO()
    pixels = rgb if picture.alpha is None else np.dstack([rgb, picture.alpha])
    Image.fromarray(np.ascontiguousarray(pixels)).save(content, "WEBP", lossless=True, method=1)
    return content.getvalue()


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + _numbers(4, len(content)) + content + bytes(len(content) % 2)


def _numbers(length: int, *numbers: int) -> bytes:
    return b"".join(number.to_bytes(length, "little") for number in numbers)
