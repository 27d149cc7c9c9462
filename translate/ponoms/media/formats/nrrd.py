"""NRRD, through pynrrd, which holds a volume whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.format import Format
from ponoms.media.grid import VolumePosition
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile
from ponoms.media.volume import LPS, Stored, Volume, gathered


class Nrrd(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"NRRD000")

    def open(self, path: Path, options: ReadOptions) -> Image:
        import nrrd
        from nrrd.reader import _determine_datatype

        with path.open("rb") as file:
            stated: Any = nrrd.read_header(file)
        if {"data file", "datafile"} & stated.keys():
            raise PonomsError("its pixels are in another file; save it as one .nrrd")
        sizes = stated["sizes"].tolist()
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
        shape = (*[*(sizes[n] for n in spatial), 1][:3], 1)
        channels = sizes[others[0]] if others else 1

        def load() -> np.ndarray:
            with path.open("rb") as file:
                array = nrrd.read_data(nrrd.read_header(file), file)
            return array.transpose(*spatial, *others).reshape(*shape, channels)

        stored = Stored(shape, VolumePosition.of(matrix, shape[2]))
        return Volume(path, self.name, stored, channels, _determine_datatype(stated), load, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        import nrrd

        stored = Stored.of(header)
        matrix, has_channels = LPS @ stored.regular_matrix("NRRD"), header.channels > 1
        stated: Any = {
            "space": "left-posterior-superior",
            "space origin": matrix[:3, 3],
            "space directions": np.array([[np.nan] * 3] * has_channels + matrix[:3, :3].T.tolist()),
            "kinds": ["vector"] * has_channels + ["domain"] * 3,
        }
        with gathered(header, stored, tiles) as array, path.open("wb") as file:
            values = np.moveaxis(array.mapped()[:, :, :, 0], 3, 0)
            nrrd.write(file, values if has_channels else values[0], stated, compression_level=1)


FORMAT = Nrrd("nrrd", (".nrrd",), holds_stacks=True, holds_marker=True, is_volume=True)
