"""Telling whether images really are two pictures side by side."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.data.layouts import HELD_OUT_SPLITS, side_folders
from ponoms.data.splits import Split
from ponoms.media.formats import find_images
from ponoms.media.picture import Picture, resize
from ponoms.media.reading import open_source
from ponoms.media.source import UnreadableImage

SAMPLES = 8
SEAM_CONTRAST = 2.5  # against the changes between other columns near the middle
ALIKE = 0.5


def has_seam(picture: Picture) -> bool:
    middle = picture.size[1] // 2
    if middle < 6:
        return False
    near = picture.pixels[:, middle - 6 : middle + 6].astype(np.float32)
    changes = np.abs(np.diff(near, axis=1)).mean((0, 2))
    return bool(changes[5] > SEAM_CONTRAST * np.delete(changes, [4, 5, 6]).max())


def is_twice_as_wide(picture: Picture) -> bool:
    return abs(picture.size[1] / picture.size[0] - 2) < 0.05


def looks_joined(split: Split) -> bool:
    """By the usual shape, a seam in the middle, or halves that show the same. Files that cannot
    be read are for the survey to name."""
    votes = []
    for source in split.a[:: len(split.a) // SAMPLES + 1]:
        with suppress(UnreadableImage), open_source(source.path) as file:
            frame = next(file.frames())
            votes.append(not frame.by_window and _is_joined(frame.whole()))
    return 2 * sum(votes) >= len(votes)


def two_sides_command(root: Path) -> PonomsError | None:
    """The question to ask where there are just two folders, with names that say nothing."""
    for split in ("train", ""):
        folders = [
            f for name, f in side_folders(root, split).items() if name not in HELD_OUT_SPLITS
        ]
        folders = [folder for folder in folders if find_images(folder)]
        if len(folders) == 2:
            first, second = (shlex.quote(os.path.relpath(folder, root)) for folder in folders)
            start = f"ponoms train {shlex.quote(str(root))} --out RUN"
            return PonomsError(
                f"{root} has two sides, but their names do not say which is the input. Choose:\n"
                f"  {start} --a {first} --b {second}\n  {start} --a {second} --b {first}\n"
                "Add --method pix2pix if files of the same name show the same scene."
            )
    return None


def _is_joined(picture: Picture) -> bool:
    return is_twice_as_wide(picture) or has_seam(picture) or _halves_agree(picture)


def _halves_agree(picture: Picture) -> bool:
    if picture.size[1] < 2 * 8:
        return False
    halves = [resize(picture.half(n).pixels.astype(np.float32), 64, 64).mean(2) for n in (0, 1)]
    # Detail, since any two halves of a landscape share their sky.
    left, right = (np.diff(half, axis=1).ravel() for half in halves)
    return bool(abs(left @ right) > ALIKE * np.linalg.norm(left) * np.linalg.norm(right))
