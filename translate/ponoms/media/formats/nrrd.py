"""NRRD, whose header pynrrd reads and writes."""

import bz2
import gzip
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.damage import Unsupported
from ponoms.media.format import Format
from ponoms.media.grid import MILLIMETRES, VolumePosition, usual_name
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.scratch import FileArray, chunks_of
from ponoms.media.tiles import Tile
from ponoms.media.volume import BEST_DEFLATE_RATIO, LPS, Stored, Volume, gathered, require_room

UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
# For each encoding, the most bytes of pixels that a byte of the file can hold.
BEST_RATIOS: dict[str, float] = {
    "raw": 1,
    **dict.fromkeys(("ascii", "text", "txt"), 8),
    **dict.fromkeys(("gzip", "gz"), BEST_DEFLATE_RATIO),
    **dict.fromkeys(("bzip2", "bz2"), math.inf),
}
SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")


class Nrrd(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"NRRD000")

    def open(self, path: Path, options: ReadOptions) -> Image:
        import nrrd
        from nrrd.reader import _determine_datatype

        with path.open("rb") as file:
            stated: Any = nrrd.read_header(file)
            offset = file.tell()
        if {"data file", "datafile"} & stated.keys():
            raise PonomsError("its pixels are in another file; save it as one .nrrd")
        sizes, dtype = stated["sizes"].tolist(), _determine_datatype(stated)
        encoding = stated["encoding"].lower()
        if encoding not in BEST_RATIOS:
            raise Unsupported(f"the encoding {encoding}")
        if any(stated.get(name) for name in SKIPS):
            raise Unsupported("skipping lines or bytes before the pixels")
        require_room(sizes, dtype, BEST_RATIOS[encoding] * (path.stat().st_size - offset))
        spacings = np.nan_to_num(stated.get("spacings", np.ones(len(sizes))), nan=1)
        steps = np.array(stated.get("space directions", np.diag(spacings)[:, :3]), float)
        kinds = stated.get("kinds", ["domain"] * len(sizes))
        spatial = [n for n, x in enumerate(steps) if kinds[n] in ("domain", "space") and x.any()]
        spatial = [n for n in spatial if not np.isnan(steps[n]).any()]
        others = [n for n in range(len(sizes)) if n not in spatial]
        if len(spatial) not in (2, 3) or len(others) > 1:
            raise PonomsError(f"an array of sizes {sizes} is not an image")
        matrix, count = np.eye(4), steps.shape[1]
        matrix[:count, : len(spatial)] = steps[spatial].T
        matrix[:count, 3] = stated.get("space origin", np.zeros(count))
        space = stated.get("space", "LPS").upper()
        letters = [word[0] for word in space.split("-")] if "-" in space else space
        matrix[:3] *= np.array([[-1 if letter in "LPI" else 1] for letter in letters[:3]])
        units = stated.get("space units") or [*filter(None, stated.get("units", []))] or [""]
        unit = usual_name(units[0]) if usual_name(units[0]) in MILLIMETRES else "mm"
        matrix[:3] *= MILLIMETRES[unit]
        # Axes of length 1 are added for what it lacks: slices, times and channels.
        padded, added = (*sizes, 1, 1, 1)[:5], iter(range(len(sizes), 5))
        axes = [*spatial, *islice(added, 4 - len(spatial)), *others, *added]
        *shape, channels = (padded[axis] for axis in axes)

        def load() -> FileArray | np.ndarray:
            if encoding == "raw":
                return FileArray(path.open("rb"), padded, dtype, offset).transposed(*axes)
            with path.open("rb") as file:
                file.seek(offset)
                if encoding not in UNPACKERS:
                    return nrrd.read_data(stated, file).reshape(padded).transpose(axes)
                chunks = chunks_of(UNPACKERS[encoding](file))
                return FileArray.unpacked(chunks, padded, dtype).transposed(*axes)

        position = VolumePosition.of(matrix, shape[2])
        dimensions = 2 if len(spatial) == 2 and not matrix[2, [0, 1, 3]].any() else 3
        stored = Stored(tuple(shape), position, None, dimensions, unit)
        return Volume(path, self.name, stored, channels, dtype, load, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        import nrrd

        stored, has_channels = Stored.of(header), header.channels > 1
        count = stored.dimensions
        matrix = LPS @ stored.regular_matrix("NRRD") / MILLIMETRES[stored.unit]
        steps = [[np.nan] * count] * has_channels + matrix[:count, :count].T.tolist()
        space = {"space": "left-posterior-superior"} if count == 3 else {"space dimension": 2}
        stated: Any = {
            **space,
            "space origin": matrix[:count, 3],
            "space directions": np.array(steps),
            "space units": [stored.unit.replace("Å", "angstrom")] * count,
            "kinds": ["vector"] * has_channels + ["domain"] * count,
        }
        with gathered(header, stored, tiles) as array, path.open("wb") as file:
            values = np.moveaxis(array.mapped()[:, :, :, 0], 3, 0)
            values = values if count == 3 else values[..., 0]
            nrrd.write(file, values if has_channels else values[0], stated, compression_level=1)


FORMAT = Nrrd("nrrd", (".nrrd",), holds_stacks=True, holds_marker=True, is_volume=True)
