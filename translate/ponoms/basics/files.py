"""Atomic writes and the cache folder."""

import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ponoms.basics.errors import PonomsError, Text

PARTIAL_FILES = ".ponoms-*.part"
WAITS_FOR_WINDOWS = (0.05, 0.2, 0.75, 2)  # seconds


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path for a file or a folder; it replaces `path` only on success.

    `durable` also guards against power loss, which is too slow for files that are cheap to remake.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, old = _partial_for(path), None
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        if path.is_dir() and partial.is_dir():  # no folder can replace one that has files
            _replace(path, old := _partial_for(path))
        _replace(partial, path)
    except BaseException as error:
        remove(partial)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    if old:
        remove(old)


def partials_of(paths: Iterable[Path]) -> dict[Path, int]:
    """Those that lie beside them, each with its time of change. A killed process leaves them."""
    names, found = defaultdict(set), {}
    for path in paths:
        names[path.parent].add(path.name)
    for folder in names:
        partials = [*folder.glob(PARTIAL_FILES)]
        marks = {*map(_mark, names[folder])} if partials else set()
        for partial in (x for x in partials if x.name.split("-")[1] in marks):
            with suppress(FileNotFoundError):
                found[partial] = partial.stat().st_mtime_ns
    return found


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _partial_for(path: Path) -> Path:
    return path.with_name(PARTIAL_FILES.replace("*", f"{_mark(path.name)}-{uuid.uuid4().hex}"))


def _mark(name: str) -> str:
    """The name itself may be too long to add to."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def _replace(source: Path, path: Path) -> None:
    """Windows refuses while another program has either open, as a virus scanner does briefly."""
    for wait in WAITS_FOR_WINDOWS:
        try:
            source.replace(path)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) is None:
                raise
        time.sleep(wait)
    source.replace(path)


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
