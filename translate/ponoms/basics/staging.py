"""Writing an output in a hidden folder beside its place, safe from other runs.

The writer holds a lock in that folder, which the system releases if it is killed. So another run
can tell an abandoned folder from that of a slow or paused writer.
"""

import errno
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ponoms.basics.errors import PonomsError, abridged, is_disk_full
from ponoms.basics.files import PARTIAL_FILES, name_hash, partial_path, replace_patiently

LOCK, OUTPUT, REPLACED = ".lock", ".output", ".replaced"
LEAST_FREE_BYTES = 2**16


class AlreadyWritten(PonomsError):
    """Another run has finished the same output first."""


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path for a file or a folder, which moves to `path` on success.

    Side files that are written beside it move too, and first: an output that exists counts as done.
    """
    stage = partial_path(path)
    stage.mkdir(parents=True)
    lock = filelock.FileLock(stage / LOCK)
    try:
        with suppress(OSError, NotImplementedError):  # some network file systems have no locks
            lock.acquire(blocking=False)
        (stage / LOCK).touch()
        yield stage / OUTPUT
        _publish(stage, path, overwrite)
    except PonomsError:
        raise
    except Exception as error:
        if is_disk_full(error):
            is_elsewhere = error.filename and stage.name not in str(error.filename)
            where = error.filename if is_elsewhere else str(path)
            raise OSError(errno.ENOSPC, error.strerror, where) from error
        require_free_space(path)  # encoders have errors of their own for that
        raise
    finally:
        lock.release()
        shutil.rmtree(stage, ignore_errors=True)


def require_free_space(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def remove_abandoned(outputs: Iterable[Path]) -> None:
    """Remove what killed runs have left of these outputs."""
    names = defaultdict(set)
    for path in outputs:
        names[path.parent].add(path.name)
    for folder in names:
        stages = [*folder.glob(PARTIAL_FILES)]
        hashes = {*map(name_hash, names[folder])} if stages else set()
        for stage in (x for x in stages if x.name.split("-")[1] in hashes):
            with suppress(OSError, NotImplementedError):  # it is locked, or there is no telling
                with filelock.FileLock(stage / LOCK, blocking=False):
                    pass
                # In one step, so that no writer can publish what is half removed.
                shutil.rmtree(stage.rename(stage.with_stem(f"{stage.stem}-abandoned")))


def _publish(stage: Path, path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise AlreadyWritten(f"another run has written {path.name} meanwhile")
    if not (stage / LOCK).exists():
        raise PonomsError("its unfinished output was removed meanwhile", "Run the command again.")
    output = stage / OUTPUT
    replaces_folder = path.is_dir() and output.is_dir()
    if replaces_folder:
        _require_nothing_added(path, output)
    for side_file in stage.iterdir():
        if side_file.name not in (LOCK, OUTPUT):
            replace_patiently(side_file, path.with_name(side_file.name))
    if replaces_folder:  # no folder can replace one that has files
        replace_patiently(path, stage / REPLACED)
    try:
        replace_patiently(output, path)
    except BaseException:
        if replaces_folder and not path.exists():
            replace_patiently(stage / REPLACED, path)
        raise


def _require_nothing_added(old: Path, new: Path) -> None:
    """Refuse to replace a folder in which someone keeps files of their own."""

    def pattern(entry: Path) -> str:
        return re.sub(r"\d+", "0", entry.name)

    written = {*map(pattern, new.iterdir())}
    added = [x.name for x in old.iterdir() if pattern(x) not in written and x.name[0] != "."]
    if added:
        raise PonomsError(
            f"replacing its output {old} would delete {abridged(sorted(added))}",
            "Move those out of that folder.",
        )
