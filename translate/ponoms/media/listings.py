"""Remembering what a folder holds. Asking anew for each of its images would take quadratic time."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

T = TypeVar("T")

FOLDERS_REMEMBERED = 64


class Listing(Generic[T]):
    """A function of a folder, which runs again when entries come or go, or after `forget`."""

    _all: ClassVar[list["Listing[Any]"]] = []

    def __init__(self, read: Callable[[Path], T]) -> None:
        self._read = lru_cache(FOLDERS_REMEMBERED)(lambda folder, _: read(folder))
        self._all.append(self)

    def __call__(self, folder: Path) -> T:
        return self._read(folder, file_version(folder))

    def forget(self) -> None:
        self._read.cache_clear()


def forget_listings() -> None:
    """Make a new piece of work look afresh, also at changes deep within a folder."""
    for listing in Listing._all:
        listing.forget()


def file_version(path: Path) -> tuple[int, ...]:
    """Give numbers that change whenever the file does."""
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
