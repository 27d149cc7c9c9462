"""A pair of twins, as the page uses it."""

import json
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageColor
from pydantic import TypeAdapter

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.data.side_names import Names, directed, names_in_title
from ponoms.inference.translator import Translator
from ponoms.runs.models import SavedModel
from ponoms.weights.model_file import ModelSpec

PALETTE = TypeAdapter(dict[str, str])

Palette = dict[str, tuple[int, ...]]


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
    names: Names  # of what it takes and makes
    palette: Palette  # a painting starts in the first colour, and the brush in the second

    @property
    def spec(self) -> ModelSpec:
        return self.twins[-1].spec

    def way(self, reverse: bool) -> Names:
        return self.names[::-1] if reverse else self.names

    def domains(self, reverse: bool) -> tuple[Domain, Domain]:
        return self.twins[-1].saved.model.domains(reverse)


def side_names(saved: SavedModel, given: Names | None) -> Names:
    """`given` is in the data's order. Models of version 1 have no names, but their data may."""
    spec, data = saved.model.spec, saved.run and saved.run.config.data
    of_data = given or (names_in_title(data) if data and not spec.names else None)
    if of_data:
        return directed(of_data, spec.direction)
    return spec.way() if spec.names or spec.two_way else ("input", "output")


def read_palette(folder: Path) -> Palette:
    file = folder / "palette.json"
    try:
        named = PALETTE.validate_python(json.loads(file.read_bytes())) if file.is_file() else {}
        return {label: ImageColor.getrgb(colour)[:3] for label, colour in named.items()}
    except ValueError as error:
        example = '{"wall": "#0030ff", "door": "red"}'
        raise PonomsError(f"{file} must be JSON of labels and colours: {example}") from error
