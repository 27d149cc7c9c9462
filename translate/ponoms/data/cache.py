"""Decoded and resized images, kept on disk so that memory does not grow with the data."""

import hashlib
import json
import mmap
import threading
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np

from ponoms.basics.files import cache_folder, write_atomically
from ponoms.data.decoding import chosen_bands, facts_of, halves, planes, read_source, sampled_facts
from ponoms.data.domain import Reading
from ponoms.data.facts import ImageFacts
from ponoms.data.splits import Source
from ponoms.media.picture import Picture
from ponoms.media.source import UnreadableImage
from ponoms.settings.choices import Crop

CACHE_VERSION = 2
PLAIN = Reading()
KEEP_SECONDS = 30 * 24 * 3600
REMEMBERED_ENTRIES = 2**14


class ImageCache:
    """Entries are named for a file's path, size and change times, so a changed file misses."""

    def __init__(self, shorter_side: int | None) -> None:
        self.shorter_side = shorter_side
        self.folder = cache_folder("images")
        self._locks: dict[Path, threading.Lock] = {}

    @staticmethod
    def for_training(size: int, crop: Crop) -> "ImageCache":
        """The papers resize to 286 and crop 256."""
        return ImageCache(round(size * 286 / 256) if crop == "resize" else None)

    def facts(self, source: Source, reading: Reading = PLAIN) -> ImageFacts:
        entry = self._entry(source, reading).with_suffix(".json")
        # All planes of a stack are stored at once, by the first thread to ask for one.
        with self._locks.setdefault(source.path, threading.Lock()):
            try:
                facts = json.loads(entry.read_bytes())
            except (FileNotFoundError, ValueError):
                self._fill(source, reading)
                facts = json.loads(entry.read_bytes())
        return ImageFacts(**facts[source.half or 0])

    def picture(self, source: Source, reading: Reading = PLAIN) -> Picture:
        if source.size_by_window:
            return chosen_bands(read_source(source, reading), source, reading)
        return _part(self._stored(source, reading), source)

    def pair(
        self, a: Source, b: Source, readings: tuple[Reading, Reading]
    ) -> tuple[Picture, Picture]:
        """The halves of a joined file are opened once."""
        if a.half is None or (a.path, a.plane, readings[0]) != (b.path, b.plane, readings[1]):
            return self.picture(a, readings[0]), self.picture(b, readings[1])
        stored = self._stored(a, readings[0])
        return _part(stored, a), _part(stored, b)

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
            self._fill(source, reading)
            return _pictures(_mapped(entry))

    def _entry(self, source: Source, reading: Reading) -> Path:
        try:
            stat = source.path.stat()
        except OSError as error:
            raise UnreadableImage(source.path, str(error.strerror)) from error
        version = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        key = (CACHE_VERSION, source.path.absolute(), *version, source.half is None, source.plane)
        return _entry_in(self.folder, (*key, self.shorter_side, reading))

    def _fill(self, source: Source, reading: Reading) -> None:
        if source.size_by_window:
            self._store_facts(source, reading, [sampled_facts(source, reading)])
            return
        number, side = 0, self.shorter_side
        for number, plane in enumerate(planes(source, reading, side)):
            own = replace(source, plane=None if source.plane is None else number)
            parts, content = halves(plane, source), BytesIO()
            small = [chosen_bands(x, own, reading).at_scale(side, reading.labels) for x in parts]
            np.save(content, _record(small))
            write_atomically(self._entry(own, reading), content.getvalue(), durable=False)
            scale = small[0].size[0] / plane.size[0]
            self._store_facts(own, reading, [facts_of(x, own, reading, scale) for x in parts])
        if number < (source.plane or 0):
            raise UnreadableImage(source.path, "it has lost some of its planes")

    def _store_facts(self, source: Source, reading: Reading, facts: list[ImageFacts]) -> None:
        entry = self._entry(source, reading).with_suffix(".json")
        write_atomically(entry, json.dumps([*map(asdict, facts)]), durable=False)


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


def _part(stored: list[Picture], source: Source) -> Picture:
    picture = stored[source.half or 0]
    return (
        picture.window(source.part_of(picture.size)) if source.region or source.window else picture
    )
