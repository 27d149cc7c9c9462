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

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import cache_folder, write_atomically
from ponoms.data.domain import Reading, with_chosen_bands
from ponoms.data.facts import ImageFacts, measure
from ponoms.data.splits import Source
from ponoms.media.picture import Picture
from ponoms.media.reading import UnreadableImage, read_picture
from ponoms.settings.choices import Crop

CACHE_VERSION = 2
PLAIN = Reading()
KEEP_SECONDS = 30 * 24 * 3600
REMEMBERED_ENTRIES = 2**14


def read_source(source: Source, reading: Reading, shorter_side: int | None = None) -> Picture:
    """At its own size, and with all its bands. `shorter_side` is what it will be resized to."""
    return _region(_parts(source, reading, shorter_side)[source.half or 0], source)


class ImageCache:
    """Entries are named for a file's path, size and change times, so a changed file misses."""

    def __init__(self, shorter_side: int | None) -> None:
        self.shorter_side = shorter_side
        self.folder = cache_folder("images")

    @staticmethod
    def for_training(size: int, crop: Crop) -> "ImageCache":
        """The papers resize to 286 and crop 256."""
        return ImageCache(round(size * 286 / 256) if crop == "resize" else None)

    def facts(self, source: Source, reading: Reading = PLAIN) -> ImageFacts:
        entry = self._entry(source, reading)
        try:
            facts = json.loads(entry.with_suffix(".json").read_bytes())
        except (FileNotFoundError, ValueError):
            facts = self._fill(source, reading, entry)
        return ImageFacts(**facts[source.half or 0])

    def picture(self, source: Source, reading: Reading = PLAIN) -> Picture:
        return _region(self._stored(source, reading)[source.half or 0], source)

    def pair(
        self, a: Source, b: Source, readings: tuple[Reading, Reading]
    ) -> tuple[Picture, Picture]:
        """The halves of a joined file are opened once."""
        of_a = self._stored(a, readings[0])
        of_b = (
            of_a if (a.path, readings[0]) == (b.path, readings[1]) else self._stored(b, readings[1])
        )
        return _region(of_a[a.half or 0], a), _region(of_b[b.half or 0], b)

    def drop_old_entries(self) -> None:
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):  # another run may be doing the same
                if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                    path.unlink()

    def _stored(self, source: Source, reading: Reading) -> list[Picture]:
        """Mapped rather than read, so that a crop of a large scene costs only the crop."""
        entry = self._entry(source, reading)
        try:
            return _pictures(_mapped(entry))
        except (FileNotFoundError, ValueError, EOFError):
            self._fill(source, reading, entry)
            return _pictures(_mapped(entry))

    def _entry(self, source: Source, reading: Reading) -> Path:
        try:
            stat = source.path.stat()
        except OSError as error:
            raise UnreadableImage(source.path, str(error.strerror)) from error
        version = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        key = (CACHE_VERSION, source.path.absolute(), *version, source.half is None)
        return _entry_in(self.folder, (*key, self.shorter_side, reading))

    def _fill(self, source: Source, reading: Reading, entry: Path) -> list[dict]:
        whole = _parts(source, reading, self.shorter_side)
        try:
            parts = [with_chosen_bands(part, reading.bands) for part in whole]
        except PonomsError as error:
            raise UnreadableImage(source.path, str(error)) from error
        content = BytesIO()
        np.save(
            content, _record([part.at_scale(self.shorter_side, reading.labels) for part in parts])
        )
        facts = [asdict(measure(part, whole[0].bands)) for part in parts]
        write_atomically(entry, content.getvalue(), durable=False)
        write_atomically(entry.with_suffix(".json"), json.dumps(facts), durable=False)
        return facts


def _record(parts: list[Picture]) -> np.ndarray:
    """Parts × 1 × height × width × bands; where there are gaps, a second layer is the mask."""
    layers = [
        [x.pixels] if x.valid is None else [x.pixels, x.valid[..., None] * np.ones_like(x.pixels)]
        for x in parts
    ]
    return np.array(layers)


def _pictures(record: np.ndarray) -> list[Picture]:
    return [Picture(x[0], valid=x[1, ..., 0] if len(x) > 1 else None) for x in record]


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


def _parts(source: Source, reading: Reading, shorter_side: int | None) -> list[Picture]:
    picture = read_picture(source.path, shorter_side=shorter_side, stack=reading.stack)
    if source.half is None:
        return [picture]
    if picture.size[1] < 2:
        raise UnreadableImage(source.path, "too narrow to be a joined A|B image")
    return [picture.half(0), picture.half(1)]


def _region(picture: Picture, source: Source) -> Picture:
    if source.region is None:
        return picture
    axis, cut = int(np.argmax(picture.size)), 3 * max(picture.size) // 4
    return picture.mapped(lambda values: np.split(values, [cut], axis)[source.region != "rest"])
