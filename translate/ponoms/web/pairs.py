"""The model pairs that the page offers."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter

from ponoms.basics.errors import PonomsError
from ponoms.inference.translator import Translator
from ponoms.media.formats import find_images
from ponoms.runs.locate import SHIPPED
from ponoms.runs.models import SavedModel, Siblings, could_be_twins, find_models, with_twins_joined
from ponoms.weights.model_file import ModelSpec

PALETTE = TypeAdapter(dict[str, str])


@dataclass(frozen=True)
class ServedModel:
    saved: SavedModel
    translator: Translator

    @property
    def spec(self) -> ModelSpec:
        return self.saved.model.spec

    @property
    def shortcut(self) -> str:
        return self.saved.shortcut


@dataclass(frozen=True)
class Pair:
    """The twin without PONO-MS, then the one with. A single model is a pair of one."""

    twins: list[ServedModel]
    folder: Path  # may hold examples/ and palette.json

    @property
    def spec(self) -> ModelSpec:
        return self.twins[-1].spec

    def slots(self) -> list[ServedModel | None]:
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
    given = _named([siblings for name in names for siblings in find_models(name)], device)
    lone = [pair.twins[0] for pair in given.values() if len(pair.twins) == 1]
    if len(names) == len(lone) == len(given) == 2:  # two runs, one with and one without
        without, with_ = sorted(lone, key=lambda twin: twin.shortcut != "none")
        if could_be_twins(without.saved, with_.saved):
            given = {" and ".join(given): Pair([without, with_], lone[0].saved.path.parent)}
    shipped = _named(find_models(SHIPPED), device).items()
    return given | {f"{name} (shipped)" if name in given else name: pair for name, pair in shipped}


def _named(found: list[Siblings], device: torch.device) -> dict[str, Pair]:
    pairs: dict[str, Pair] = {}
    for siblings in with_twins_joined(found):
        # The last parts of the path alone, since visitors need not see this machine's folders.
        parts = siblings.place.absolute().parts
        name = "/".join(parts[-2:]) if parts[-1].startswith("seed-") else parts[-1]
        while name in pairs:
            name += "′"
        twins = [ServedModel(saved, Translator(saved.model, device)) for saved in siblings.models]
        pairs[name] = Pair(twins, siblings.place)
    return pairs
