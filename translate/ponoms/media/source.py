"""A source gives frames, and a frame gives windows. A plain image is one frame, in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

from ponoms.basics.errors import PonomsError
from ponoms.media.formats import is_foreign
from ponoms.media.picture import Picture, Size, Window

PIXEL_BANDS = 4  # a pixel of more bands counts for more
MOST_MEGAPIXELS_HELD = 16  # of a frame that could be read by window instead
CONVERT = "this format cannot be read; convert it to PNG, TIFF or MP4"


class UnreadableImage(PonomsError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


class TooManyPixels(UnreadableImage):
    """Known from the header, before any decoding."""


class Refusal(Exception):
    """The cause alone; `naming` adds the file's name."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever a decoder raises becomes an `UnreadableImage`."""
    try:
        yield
    except Refusal as refusal:
        raise UnreadableImage(path, str(refusal)) from None
    except (PonomsError, MemoryError):
        raise
    except Exception as error:  # each decoder has errors of its own for damaged files
        cause = isinstance(error, OSError) and error.strerror
        cause = cause or "the file is truncated or damaged"
        raise UnreadableImage(path, CONVERT if is_foreign(path) else cause) from error


def megapixels(size: Size, bands: int) -> float:
    return size[0] * size[1] * max(bands / PIXEL_BANDS, 1) / 1e6


@dataclass(frozen=True)
class Limit:
    """On what is held at once. It also holds for the size after resizing to `shorter_side`."""

    megapixels: float
    shorter_side: int | None = None

    def enlargement(self, size: Size) -> float:
        return max((self.shorter_side or 0) / max(min(size), 1), 1)

    def check(self, path: Path, size: Size, bands: int) -> None:
        height, width = size
        scale = self.enlargement(size)
        if megapixels(size, bands) * scale**2 > self.megapixels:
            many = f" of {bands} bands" if bands > PIXEL_BANDS else ""
            resized = f", resized to {width * scale:.0f}×{height * scale:.0f}," if scale > 1 else ""
            raise TooManyPixels(
                path,
                f"{width}×{height} pixels{many}{resized} is over the limit of "
                f"{self.megapixels:g} megapixels, which --max-megapixels raises",
            )


class Frame:
    size: Size
    by_window = False  # whether it is large, and a window costs only its own decoding

    def whole(self) -> Picture:
        raise NotImplementedError

    def window(self, window: Window) -> Picture:
        """Its `valid` is None only if no window has a gap."""
        raise NotImplementedError


class HeldFrame(Frame):
    def __init__(self, picture: Picture) -> None:
        self.picture, self.size = picture, picture.size

    def whole(self) -> Picture:
        return self.picture

    def window(self, window: Window) -> Picture:
        return self.picture.window(window)


class FrameSource:
    """An open file."""

    size: Size
    count = 1

    def frames(self) -> Iterator[Frame]:
        return map(self.frame, range(self.count))

    def frame(self, index: int) -> Frame:
        """Of an image or a stack; a clip gives its frames only in order."""
        raise NotImplementedError

    def sample(self) -> Picture:
        """Pixels that stand for all of them, with the file's format and placement."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Still(FrameSource):
    def __init__(self, picture: Picture) -> None:
        self.picture, self.size = picture, picture.size

    def frame(self, index: int) -> Frame:
        return HeldFrame(self.picture)

    def sample(self) -> Picture:
        return self.picture


def spread_windows(size: Size, side: int, most_a_side: int) -> list[Window]:
    """Of one size, evenly over an image, and not overlapping."""

    def spans(length: int) -> list[range]:
        count, span = min(max(length // side, 1), most_a_side), min(side, length)
        starts = ((2 * n + 1) * length // (2 * count) - (span + 1) // 2 for n in range(count))
        return [range(max(start, 0), max(start, 0) + span) for start in starts]

    return [*product(spans(size[0]), spans(size[1]))]
