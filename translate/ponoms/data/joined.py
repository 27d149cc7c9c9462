"""Telling whether images really are two pictures side by side."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError
from ponoms.media.raster import Raster, resize
from ponoms.media.registry import open_image

SAMPLES = 8
SEAM_CONTRAST = 2.5  # against the changes between other columns near the middle
ALIKE = 0.5


def has_seam(raster: Raster) -> bool:
    middle = raster.size[1] // 2
    if middle < 6:
        return False
    near = raster.pixels[:, middle - 6 : middle + 6].astype(np.float32)
    changes = np.abs(np.diff(near, axis=1)).mean((0, 2))
    return bool(changes[5] > SEAM_CONTRAST * np.delete(changes, [4, 5, 6]).max())


def is_twice_as_wide(raster: Raster) -> bool:
    return abs(raster.size[1] / raster.size[0] - 2) < 0.05


def look_joined(files: list[Path]) -> bool:
    """Judge by the usual shape, a seam in the middle, or halves that show the same."""
    votes = []
    for path in files[:: len(files) // SAMPLES + 1]:
        with suppress(FileError), open_image(path) as image:
            votes.append(not image.is_large and _is_joined(image.read()))
    return 2 * sum(votes) >= len(votes)


def _is_joined(raster: Raster) -> bool:
    return is_twice_as_wide(raster) or has_seam(raster) or _halves_agree(raster)


def _halves_agree(raster: Raster) -> bool:
    if raster.size[1] < 2 * 8:
        return False
    halves = [resize(raster.half(n).pixels.astype(np.float32), 64, 64).mean(2) for n in (0, 1)]
    # Detail, since any two halves of a landscape share their sky.
    left, right = (np.diff(half, axis=1).ravel() for half in halves)
    return bool(abs(left @ right) > ALIKE * np.linalg.norm(left) * np.linalg.norm(right))
