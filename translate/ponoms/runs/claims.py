"""Claiming the folder of a run or a study, so that nothing in it is overwritten."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.files import PARTIAL_FILES

CONFIG_FILE = "config.toml"
STUDY_FILE = "study.toml"
LOCK_FILE = ".lock"
ARRAYS = ".arrays"  # a folder, for the data of a run that was given arrays
LOOK_SECONDS = 0.5  # `is_claimed` holds the lock for a moment


def require_unused(folder: Path) -> None:
    if (folder / CONFIG_FILE).exists() or (folder / STUDY_FILE).exists():
        raise PonomsError(
            f"{folder} already holds a run.",
            Phrase("Continue it with `ponoms resume`, or change {out}."),
        )
    files = (x for x in folder.rglob("*") if x.is_file() and not x.is_relative_to(folder / ARRAYS))
    if folder.is_file() or any(file.name[0] != "." for file in files):
        raise PonomsError(
            f"{folder} exists and is not an empty folder.", Phrase("Choose another {out}.")
        )


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other processes out, and sweep up what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(LOOK_SECONDS)
    except filelock.Timeout:
        raise PonomsError(f"Another process is training in {folder}. Stop it first.") from None
    with lock:
        for partial in folder.glob(PARTIAL_FILES):
            partial.unlink()
        yield


def is_claimed(folder: Path) -> bool:
    if not (folder / LOCK_FILE).exists():
        return False
    try:
        with filelock.FileLock(folder / LOCK_FILE, timeout=LOOK_SECONDS / 5):
            return False
    except OSError as error:  # also in a folder that is not ours
        return isinstance(error, filelock.Timeout)
