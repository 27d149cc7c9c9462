"""Decoded and resized images, kept on disk so that memory does not grow with the data."""

import hashlib
import json
import mmap
import time
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np

from ponoms.basics.files import cache_folder, write_atomically
from ponoms.data.facts import ImageFacts, measure
from ponoms.data.layouts import Source
from ponoms.data.picture import resize_shorter_side
from ponoms.data.reading import UnreadableImage, read_picture
from ponoms.settings.choices import Crop

CACHE_VERSION = 1
KEEP_SECONDS = 30 * 24 * 3600
REMEMBERED_ENTRIES = 2**14


def read_source(source: Source, shorter_side: int | None = None) -> np.ndarray:
    """At its own size. `shorter_side` is what it will be resized to, for the limit on size."""
    return _parts(source, shorter_side)[source.half or 0]


class ImageCache:
    """Entries are named for a file's path, size and change times, so a changed file misses."""

    def __init__(self, shorter_side: int | None) -> None:
        self.shorter_side = shorter_side
        self.folder = cache_folder("images")

    @staticmethod
    def for_training(size: int, crop: Crop) -> "ImageCache":
        """The papers resize to 286 and crop 256."""
        return ImageCache(round(size * 286 / 256) if crop == "resize" else None)

    def facts(self, source: Source) -> ImageFacts:
        entry = self._entry(source)
        try:
            facts = json.loads(entry.with_suffix(".json").read_bytes())
        except (FileNotFoundError, ValueError):
            facts = self._fill(source, entry)
        return ImageFacts(**facts[source.half or 0])

    def pixels(self, source: Source) -> np.ndarray:
        return self._stored(source)[source.half or 0]

    def pair(self, a: Source, b: Source) -> tuple[np.ndarray, np.ndarray]:
        """The halves of a joined file are opened once."""
        of_a = self._stored(a)
        of_b = of_a if a.path == b.path else self._stored(b)
        return of_a[a.half or 0], of_b[b.half or 0]

    def drop_old_entries(self) -> None:
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):  # another run may be doing the same
                if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                    path.unlink()

    def _stored(self, source: Source) -> np.ndarray:
        """Mapped rather than read, so that a crop of a large scene costs only the crop."""
        entry = self._entry(source)
        try:
            return _mapped(entry)
        except (FileNotFoundError, ValueError, EOFError):
            self._fill(source, entry)
            return _mapped(entry)

    def _entry(self, source: Source) -> Path:
        try:
            stat = source.path.stat()
        except OSError as error:
            raise UnreadableImage(source.path, str(error.strerror)) from error
        version = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        key = (CACHE_VERSION, source.path.absolute(), *version, source.half is None)
        return _entry_in(self.folder, (*key, self.shorter_side))

    def _fill(self, source: Source, entry: Path) -> list[dict]:
        parts = _parts(source, self.shorter_side)
        content = BytesIO()
        np.save(content, np.stack([resize_shorter_side(part, self.shorter_side) for part in parts]))
        facts = [asdict(measure(part)) for part in parts]
        write_atomically(entry, content.getvalue(), durable=False)
        write_atomically(entry.with_suffix(".json"), json.dumps(facts), durable=False)
        return facts


# Naming an entry and parsing its header take longer than cropping it.
@lru_cache(REMEMBERED_ENTRIES)
def _entry_in(folder: Path, key: tuple[object, ...]) -> Path:
    return folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npy"


@lru_cache(REMEMBERED_ENTRIES)
def _header(entry: Path) -> tuple[tuple[int, ...], np.dtype, int, tuple[int, ...]]:
    array = np.load(entry, mmap_mode="r")
    return array.shape, array.dtype, array.offset, array.strides


def _mapped(entry: Path) -> np.ndarray:
    shape, dtype, offset, strides = _header(entry)
    with entry.open("rb", buffering=0) as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, content, offset, strides)


def _parts(source: Source, shorter_side: int | None) -> list[np.ndarray]:
    pixels = read_picture(source.path, shorter_side=shorter_side).pixels
    if source.half is None:
        return [pixels]
    half = pixels.shape[1] // 2
    if half == 0:
        raise UnreadableImage(source.path, "too narrow to be a joined A|B image")
    return [pixels[:, :half], pixels[:, -half:]]
