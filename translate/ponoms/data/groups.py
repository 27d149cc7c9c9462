"""Files that must not be parted when some are held out: copies, and those of one subfolder."""

import hashlib
import os
from collections.abc import Iterable

import numpy as np

from ponoms.media.raster import Raster

SCRAMBLER = np.uint32(0x9E3779B1)


def mark_of(raster: Raster) -> str:
    """The same for an image and its mirrored or turned copies. Empty for a flat one."""
    if (raster.pixels == raster.pixels[0, 0]).all():
        return ""
    mixed = np.zeros(raster.size, np.uint32)
    for channel in np.moveaxis(raster.pixels, 2, 0):
        mixed = (mixed ^ channel.astype(np.float32).view(np.uint32)) * SCRAMBLER
        mixed ^= mixed >> 15
    # Neighbours count too, or two masks with equal sums of rows and columns would be alike.
    down, across = mixed[1:] ^ mixed[:-1], mixed[:, 1:] ^ mixed[:, :-1]
    lines = [mixed.sum(0), mixed.sum(1), down.sum(0), down.sum(1), across.sum(0), across.sum(1)]
    either_way = sorted(min(line.tobytes(), line[::-1].tobytes()) for line in lines)
    return hashlib.sha256(b"".join(either_way)).hexdigest()[:24]


def subfolders_of(names: Iterable[str]) -> dict[str, str]:
    """For each name: the first folder in which names differ, or itself if it lies in none."""
    parts = {name: name.split("/") for name in names}
    shared = len(os.path.commonprefix([x[:-1] for x in parts.values()]))  # noqa: RUF071
    return {name: "/".join(x[: shared + 1]) for name, x in parts.items()}


def groups_of(names: list[str], marks: Iterable[tuple[str, str]]) -> list[set[str]]:
    """In the order of their first names. `marks` has a name and a mark for each image."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    joined, first = DisjointSet(names), dict[tuple[str, str], str]()
    links = [(name, ("folder", x)) for name, x in subfolders_of(names).items()]
    for name, link in links + [(name, ("mark", mark)) for name, mark in marks if mark]:
        joined.merge(name, first.setdefault(link, name))
    groups: dict[str, set[str]] = {}
    for name in names:
        groups.setdefault(joined[name], set()).add(name)
    return [*groups.values()]
