"""Results are kept with their files, so that a change of choice redoes only what it changes."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

KEEP_SECONDS = 3600  # after the last use
PREFIX = "request-"

T = TypeVar("T")


class Memory:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._kept: dict[Hashable, tuple[Path, Any]] = {}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=PREFIX, dir=self.scratch))

    def remembered(self, key: Hashable, make: Callable[[Path], T]) -> T:
        """`make` gets a folder for its files."""
        with suppress(KeyError, FileNotFoundError):
            folder, value = self._kept[key]
            os.utime(folder)
            return value
        folder = self.new_folder()
        self._kept[key] = folder, (value := make(folder))
        return value

    def has(self, key: Hashable) -> bool:
        return key in self._kept and self._kept[key][0].exists()

    def sweep(self) -> None:
        for folder in self.scratch.glob(f"{PREFIX}*"):
            if folder.stat().st_mtime < time.time() - KEEP_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
        for key, (folder, _) in self._kept.copy().items():
            if not folder.exists():
                del self._kept[key]
