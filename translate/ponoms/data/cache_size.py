"""Keeping the cache of decoded images within its size and its age."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 5e9
KEEP_SECONDS = 30 * 24 * 3600


def trim(folder: Path, just_used: Collection[str]) -> None:
    """Drop the entries that are too old, and then the oldest until the rest fit.

    The entries with the stems in `just_used` go last.
    """
    entries = []
    with suppress(OSError), os.scandir(folder) as found:
        for entry in found:
            with suppress(OSError):  # another run may be doing the same
                stat, is_used = entry.stat(), entry.name.partition(".")[0] in just_used
                entries.append((is_used, stat.st_mtime, stat.st_size, entry.name))
    room, oldest = MOST_BYTES, time.time() - KEEP_SECONDS
    for is_used, changed, size, name in sorted(entries, reverse=True):
        room -= size
        if room < 0 or (changed < oldest and not is_used):
            with suppress(OSError):
                (folder / name).unlink()
