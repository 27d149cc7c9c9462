"""Atomic writes and the cache folder."""

import hashlib
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ponoms.basics.errors import PonomsError, Text, is_disk_full

PARTIAL_FILES = ".ponoms-*.part"
WAITS_FOR_WINDOWS = (0.05, 0.2, 0.75, 2)  # seconds


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path for a file; it replaces `path` only on success.

    `durable` also guards against power loss, which is too slow for files that are cheap to remake.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path)
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        replace_patiently(partial, path)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise


def partial_path(path: Path) -> Path:
    return path.with_name(PARTIAL_FILES.replace("*", f"{name_hash(path.name)}-{uuid.uuid4().hex}"))


def name_hash(name: str) -> str:
    """Stand in for a name, which may be too long to add to."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def replace_patiently(source: Path, path: Path) -> None:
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
        if is_disk_full(error):
            raise
        raise PonomsError(
            f"Nothing can be written in {folder} ({error.strerror}).", remedy
        ) from error


def writable_cache_folder(name: str) -> Path:
    """Make that part of the cache, open to this user alone, since it can hold their pixels."""
    folder, remedy = cache_folder(name), "Set PONOMS_CACHE to another folder."
    require_writable(folder, remedy)
    try:
        folder.chmod(0o700)
    except OSError as error:
        raise PonomsError(f"{folder} cannot be made private ({error.strerror}).", remedy) from error
    return folder
