"""Remembering what each output was made from, so that a stale one is not taken for done."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TextIO

from pydantic_core import to_json

from ponoms.inference.tasks import Task
from ponoms.media.listings import file_version
from ponoms.media.registry import files_of
from ponoms.runs.models import SavedModel
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import Model

FOLDER = ".ponoms"  # in the output folder
FORMAT_VERSION = 1
INCIDENTAL = {
    *("tile", "scratch", "styles", "style_image", "uncertainty"),
    *("overwrite", "max_megapixels", "device", "shard", "cluster"),
}
# The order of a domain's fields in a model's digest is part of the record's format.
DIGESTED = (
    *("channels", "depth", "low", "high", "colour", "labels", "stack", "bands", "file_bands"),
    *("level", "metres_per_pixel", "normalise", "familiar", "has_tail", "storage", "palette"),
    *("axes", "names", "calibrated", "ignored", "slices"),
)


class Record:
    """A line of JSON for each output. Every run writes a file of its own, since machines cannot
    safely append to one. For an output that it does not know, the times of change decide."""

    def __init__(
        self, out: Path, saved: SavedModel, settings: TranslationSettings, is_kept: bool = True
    ) -> None:
        """None is kept beside a single file, whose folder is not ours."""
        self.is_kept = is_kept
        self.out, self.model_changed = out, saved.path.stat().st_mtime_ns
        self.model_digest = _model_digest(saved.model, settings)
        self.file = out / FOLDER / f"record-{uuid.uuid4().hex}.jsonl"
        options = settings.model_dump(mode="json", exclude_defaults=True, exclude=INCIDENTAL)
        self.facts = {
            "model": "/".join(saved.path.absolute().parts[-3:]),
            "step": saved.model.spec.step,
            "options": options,
            "maker": self.model_digest,
            "ponoms": version("pono-ms"),
            "format_version": FORMAT_VERSION,
        }

    def note(self, task: Task, input_digest: str, output: Path) -> None:
        entry: dict[str, object] = {
            "output": self._name(output),
            "output_version": _version(output),
        }
        entry |= {"input": task.input.name, "image": task.image, "input_digest": input_digest}
        if self.is_kept:
            self._open_file.write(json.dumps(entry | self.facts) + "\n")

    def forget_entries(self) -> None:
        """Read them again when they are next needed, since other runs add theirs."""
        vars(self).pop("_entries", None)

    def close(self) -> None:
        if "_open_file" in vars(self):
            self._open_file.close()

    def why_stale(self, task: Task, output: Path) -> str | None:
        if entry := self._entries.get((self._name(output), _version(output))):
            model_digest, digest, image = entry
            if model_digest != self.model_digest:
                return "it was made by another model or with other options"
            files = replace(task, image=image).files()
            return None if digest == digest_of(files) else "its input has changed"
        made = output.stat().st_mtime_ns
        if made < self.model_changed:
            return "it is older than the model"
        return "it is older than its input" if made < task.input.stat().st_mtime_ns else None

    @cached_property
    def _open_file(self) -> TextIO:
        self.file.parent.mkdir(exist_ok=True)
        return self.file.open("a", buffering=1)

    @cached_property
    def _entries(self) -> dict[tuple[str, str], tuple[str, str, int | None]]:
        entries = {}
        for file in sorted(self.file.parent.glob("record-*.jsonl"), key=os.path.getmtime):
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # a kill can leave half a line
                    x = json.loads(line)
                    entries[x["output"], x["output_version"]] = (
                        x["maker"],
                        x["input_digest"],
                        x.get("image"),
                    )
        return entries

    def _name(self, output: Path) -> str:
        return output.relative_to(self.out).as_posix()


def version_of(files: list[Path]) -> tuple[tuple[Path, object], ...]:
    """Give something that changes whenever any of these files does."""
    return tuple((file, file_version(file)) for file in files)


def digest_of(files: list[Path]) -> str:
    return digest_of_version(version_of(files))


@lru_cache(8)  # a file of several images is a task for each
def digest_of_version(version: tuple[tuple[Path, object], ...]) -> str:
    digest = hashlib.sha256()
    for part, _ in version:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def _version(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}"


def _model_digest(model: Model, settings: TranslationSettings) -> str:
    """Digest all that decides a result. More styles leave the first ones as they are."""
    deciding = settings.model_dump(exclude_defaults=True, exclude=INCIDENTAL)
    digest = hashlib.sha256(json.dumps(deciding).encode())
    for domain in model.domains(settings.reverse):
        facts = domain.model_dump(mode="json", exclude_defaults=True)
        digest.update(to_json({name: facts[name] for name in DIGESTED if name in facts} | facts))
    digest.update(model.spec.architecture.model_dump_json(exclude_defaults=True).encode())
    for _, tensor in sorted(model.of_way(settings.reverse).items()):
        digest.update(tensor.float().numpy().tobytes())
    if settings.style_image is not None:
        digest.update(digest_of(files_of(settings.style_image)).encode())
    return digest.hexdigest()[:32]
