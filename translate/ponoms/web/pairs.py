"""The model pairs that the page offers."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter

from ponoms.basics.errors import PonomsError
from ponoms.data.formats import find_images
from ponoms.evaluation.summary import StoredScores
from ponoms.inference.translator import Translator
from ponoms.runs.locate import SHIPPED, model_paths, read_model
from ponoms.weights.model_file import MODEL_FILE, ModelSpec

TWIN_FOLDERS = ("none", "ms", "dms")
PALETTE = TypeAdapter(dict[str, str])


@dataclass(frozen=True)
class Twin:
    path: Path
    translator: Translator

    @property
    def spec(self) -> ModelSpec:
        return self.translator.model.spec

    @property
    def shortcut(self) -> str:
        return self.spec.architecture.shortcut

    def stored_scores(self) -> StoredScores | None:
        in_run = self.path.name == MODEL_FILE
        return StoredScores.read(self.path.parent, self.spec.step) if in_run else None


@dataclass(frozen=True)
class Pair:
    """The twin without PONO-MS, then the one with. A single model is a pair of one."""

    twins: list[Twin]
    folder: Path  # may hold examples/ and palette.json

    @property
    def spec(self) -> ModelSpec:
        return self.twins[-1].spec

    def slots(self) -> list[Twin | None]:
        """Without and with."""
        return [
            next((twin for twin in self.twins if (twin.shortcut == "none") == without), None)
            for without in (True, False)
        ]

    def examples(self) -> list[Path]:
        return find_images(self.folder / "examples")

    def palette(self) -> dict[str, str]:
        """Label names and colours. The canvas starts in the first, the brush in the second."""
        file = self.folder / "palette.json"
        try:
            return PALETTE.validate_python(json.loads(file.read_bytes())) if file.is_file() else {}
        except ValueError as error:
            example = '{"wall": "#0030ff", "door": "red"}'
            raise PonomsError(f"{file} must be JSON of labels and colours: {example}") from error


def find_pairs(names: list[str], device: torch.device) -> dict[str, Pair]:
    """The runs and models in the given places, then the shipped ones."""
    given = _grouped([file for name in names for file in model_paths(name)], device)
    lone = [pair.twins[0] for pair in given.values() if len(pair.twins) == 1]
    if len(names) == len(lone) == len(given) == 2:  # two runs, one with and one without
        joined = Pair(sorted(lone, key=lambda twin: twin.shortcut != "none"), lone[0].path.parent)
        if all(joined.slots()) and _same_task(*lone):
            given = {" and ".join(given): joined}
    shipped = _grouped(model_paths(SHIPPED), device).items()
    return given | {f"{name} (shipped)" if name in given else name: pair for name, pair in shipped}


def _grouped(files: list[Path], device: torch.device) -> dict[str, Pair]:
    groups: dict[Path, list[Twin]] = {}
    for file in dict.fromkeys(files):
        place = file.parent if file.name == MODEL_FILE else file
        twin = Twin(file, Translator(read_model(file), device))
        siblings = groups.get(place.parent, [])
        fits = all((other.shortcut == "none") != (twin.shortcut == "none") for other in siblings)
        fits = fits and all(_same_task(twin, other) for other in siblings)
        home = place.parent if place.name in TWIN_FOLDERS and fits else place
        groups.setdefault(home, []).append(twin)
    pairs: dict[str, Pair] = {}
    for place, twins in groups.items():
        # The last parts of the path alone, since visitors need not see this machine's folders.
        parts = place.absolute().parts
        name = "/".join(parts[-2:]) if parts[-1].startswith("seed-") else parts[-1]
        while name in pairs:
            name += "′"
        pairs[name] = Pair(sorted(twins, key=lambda twin: twin.shortcut != "none"), place)
    return pairs


def _same_task(first: Twin, second: Twin) -> bool:
    tasks = [
        (t.spec.a.channels, t.spec.b.channels, t.spec.two_way, t.spec.styled)
        for t in (first, second)
    ]
    return tasks[0] == tasks[1]
