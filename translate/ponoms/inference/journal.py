"""The finished parts of a long image, kept until its outputs are whole.

So a killed run goes on from about where it was, and several workers can share one image, whatever
the outputs' format. Whatever a journal lacks is translated.
"""

import hashlib
import math
import os
import shutil
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np

from ponoms.basics.files import atomic
from ponoms.inference.parts import OutputTiles, Part
from ponoms.inference.plan import FilePlan, Output
from ponoms.inference.record import FOLDER
from ponoms.inference.tasks import Task
from ponoms.media.raster import Raster
from ponoms.media.tiles import Tile

ROOM = 2  # times the outputs' pixels, so that a journal never takes the outputs' space


@dataclass(frozen=True)
class Journal:
    folder: Path

    def has(self, part: Part) -> bool:
        return self._file(part).exists()

    def tiles(self, part: Part, translate: Callable[[Part], OutputTiles]) -> OutputTiles:
        """Those that were kept, or else new ones, which it keeps."""
        try:
            archive = zipfile.ZipFile(self._file(part))
        except (OSError, zipfile.BadZipFile):  # a power cut can leave it empty
            return self.keeping(part, translate(part))
        return _read(archive, part)

    def keeping(self, part: Part, tiles: Iterable[tuple[Output, Tile]]) -> OutputTiles:
        """Pass the tiles on, and keep them unless a run that has finished clears the journal."""
        tiles = iter(tiles)
        with (
            suppress(FileNotFoundError, FileExistsError),
            atomic(self._file(part), durable=False) as path,
            zipfile.ZipFile(path, "w") as archive,
        ):
            for output, tile in tiles:
                name = " ".join(map(str, (*output, *tile.corner)))
                archive.writestr(name, _packed(tile.raster))
                yield output, tile
        yield from tiles

    def _file(self, part: Part) -> Path:
        edges = "-".join(f"{span.start}-{span.stop}" for span in part.window)
        return self.folder / f"{part.plane}-{edges}"


@dataclass(frozen=True)
class Journals:
    """Of one output folder. It is plain data, and pickles."""

    out: Path
    model_digest: str  # a digest of the model and the options

    def of(self, task: Task, digest: str, plan: FilePlan) -> Journal | None:
        """A clip has none, since its frames would be far larger than its file."""
        header = plan.input
        if header.timeline or not (plan.by_window or header.planes > 1):
            return None
        made = _digest(self.model_digest, digest, sorted(task.outputs))
        folder = self.out / FOLDER / f"parts-{self._name(task)}-{made}"
        depth = sum(x.channels * np.dtype(x.dtype).itemsize for x in plan.targets.values())
        needed = ROOM * depth * len(task.outputs) * header.planes * math.prod(header.size)
        has_room = folder.exists() or needed < shutil.disk_usage(self.out).free
        return Journal(folder) if has_room else None

    def clear(self, tasks: Iterable[Task]) -> None:
        """Also those that another model or an older input left."""
        if folders := [*(self.out / FOLDER).glob("parts-*")]:
            names = {*map(self._name, tasks)}
            for folder in (x for x in folders if x.name.split("-")[1] in names):
                shutil.rmtree(folder, ignore_errors=True)

    def _name(self, task: Task) -> str:
        place = os.path.relpath(next(iter(task.outputs.values())).parent, self.out)
        return _digest(place, task.input.name, task.image)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _packed(raster: Raster) -> bytes:
    content = BytesIO()
    np.savez(content, **{name: x for name, x in vars(raster).items() if x is not None})
    return bytes(imagecodecs.zstd_encode(content.getvalue(), 1))


def _read(archive: zipfile.ZipFile, part: Part) -> OutputTiles:
    with archive:
        for entry in archive.namelist():
            name, style, top, left = entry.split()
            with np.load(BytesIO(imagecodecs.zstd_decode(archive.read(entry)))) as arrays:
                tile = Tile(Raster(**arrays), part.plane, (int(top), int(left)))
            yield Output(name, int(style)), tile
