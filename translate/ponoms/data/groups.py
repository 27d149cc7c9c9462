"""Files that must not be parted when some are held out: copies, and those of one subfolder."""

import hashlib
import os
from collections.abc import Iterable

import numpy as np

from ponoms.media.raster import Raster

SCRAMBLER = np.uint32(0x9E3779B1)


def content_hash(raster: Raster) -> str:
    """Hash an image, so that its mirrored and turned copies agree. A flat one gets no hash."""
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
    """Give for each name the first folder in which names differ, or itself if it lies in none."""
    parts = {name: name.split("/") for name in names}
    shared = len(os.path.commonprefix([x[:-1] for x in parts.values()]))  # noqa: RUF071
    return {name: "/".join(x[: shared + 1]) for name, x in parts.items()}


def groups_of(names: list[str], hashes: Iterable[tuple[str, str]]) -> list[set[str]]:
    """Group names, in the order of each group's first. Names with an equal hash go together."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    joined, first = DisjointSet(names), dict[tuple[str, str], str]()
    links = [(name, ("folder", x)) for name, x in subfolders_of(names).items()]
    for name, link in links + [(name, ("key", key)) for name, key in hashes if key]:
        joined.merge(name, first.setdefault(link, name))
    groups: dict[str, set[str]] = {}
    for name in names:
        groups.setdefault(joined[name], set()).add(name)
    return [*groups.values()]
