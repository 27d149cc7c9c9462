"""Atomic writes and the cache folder."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ponoms.basics.errors import PonomsError, Text

PARTIAL_FILES = ".ponoms-*.part"


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path for a file or a folder; it replaces `path` only on success.

    `durable` also guards against power loss, which is too slow for files that are cheap to remake.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, old = (path.with_name(PARTIAL_FILES.replace("*", uuid.uuid4().hex)) for _ in range(2))
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        if partial.is_dir() and path.is_dir():  # no folder can replace one that has files
            path.replace(old)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        for folder in filter(Path.is_dir, (partial, old)):
            shutil.rmtree(folder)
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    with atomic(path, durable=durable) as partial:
        # A file's name need not be valid text.
        partial.write_bytes(
            content if isinstance(content, bytes) else content.encode(errors="backslashreplace")
        )


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("PONOMS_CACHE") or platformdirs.user_cache_dir("ponoms")) / name


def in_home(path: Path) -> Path:
    """Expands a leading `~`, which only a shell does by itself. `~name` may be a file's name."""
    return path.expanduser() if path.parts[:1] == ("~",) else path


def require_writable(folder: Path, remedy: Text) -> None:
    """Before the work, so that no input gets the blame."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PonomsError(
            f"Nothing can be written in {folder} ({error.strerror}).", remedy
        ) from error


def writable_cache_folder(name: str) -> Path:
    require_writable(cache_folder(name), "Set PONOMS_CACHE to another folder.")
    return cache_folder(name)
