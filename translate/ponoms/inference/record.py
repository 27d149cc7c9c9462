"""Remembering what each output was made from, so that a stale one is not taken for done."""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ponoms.basics.files import writable_cache_folder
from ponoms.media.registry import files_of
from ponoms.runs.models import SavedModel
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import Model

INCIDENTAL = {
    *("tile", "scratch", "styles", "style_image", "uncertainty"),
    *("overwrite", "max_megapixels", "device"),
}


class Record:
    """It lives in the cache folder, so that an output folder holds outputs alone. For a file that
    it does not know, the times of change decide."""

    def __init__(self, out: Path, saved: SavedModel, settings: TranslationSettings) -> None:
        self.out, self.model_changed = out, saved.path.stat().st_mtime_ns
        self.maker = _digest_of_maker(saved.model, settings)
        self.file = (
            writable_cache_folder("records") / hashlib.sha256(bytes(out.resolve())).hexdigest()[:32]
        )
        self.entries: dict[str, list[str]] = {}
        with suppress(OSError):
            for line in self.file.read_bytes().splitlines():
                with suppress(ValueError):  # a killed process can leave half a line
                    name, *entry = json.loads(line)
                    self.entries[name] = entry

    def note(self, source_digest: str, output: Path) -> None:
        line = json.dumps([self._name(output), _version(output), source_digest, self.maker])
        with self.file.open("a") as file:
            file.write(f"\n{line}")

    def why_stale(self, source: Path, output: Path) -> str | None:
        version, source_digest, maker = self.entries.get(self._name(output), [None] * 3)
        if version == _version(output):
            if maker != self.maker:
                return "it was made by another model or with other options"
            return None if source_digest == digest_of(source) else "its input has changed"
        made = output.stat().st_mtime_ns
        if made < self.model_changed:
            return "it is older than the model"
        return "it is older than its input" if made < source.stat().st_mtime_ns else None

    def _name(self, output: Path) -> str:
        return os.path.relpath(output, self.out)


def version_of(path: Path) -> tuple[tuple[int, ...], ...]:
    """Changes whenever any of its files does."""
    stats = [file.stat() for file in files_of(path)]
    return tuple((x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in stats)


def digest_of(path: Path) -> str:
    return _digest_of(path, version_of(path))


@lru_cache(8)  # a file of several images is a task for each
def _digest_of(path: Path, version: object) -> str:
    digest = hashlib.sha256()
    for part in files_of(path):
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def _version(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}"


def _digest_of_maker(model: Model, settings: TranslationSettings) -> str:
    """Of all that decides a result. More styles leave the first ones as they are."""
    deciding = settings.model_dump(exclude_defaults=True, exclude=INCIDENTAL)
    digest = hashlib.sha256(json.dumps(deciding).encode())
    for facts in (*model.domains(settings.reverse), model.spec.architecture):
        digest.update(facts.model_dump_json(exclude_defaults=True).encode())
    for _, tensor in sorted(model.of_way(settings.reverse).items()):
        digest.update(tensor.float().numpy().tobytes())
    if settings.style_image is not None:
        digest.update(digest_of(settings.style_image).encode())
    return digest.hexdigest()[:32]
