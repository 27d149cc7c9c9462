"""The scores that are stored beside a model, in a file for each of its directions."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ponoms.basics.files import write_atomically
from ponoms.runs.migrations import score_facts
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import DEFINITION
from ponoms.weights.model_file import ModelSpec

FILES = {False: "scores.json", True: "scores_reverse.json"}
SCORES_VERSION = 3


@dataclass(frozen=True)
class StoredScores:
    scores: dict[str, float]
    step: int
    data: str
    images: int
    resize: int | None
    direction: Direction  # of the data's sides
    definition: int = DEFINITION
    earlier: dict[str, dict[str, float]] = field(default_factory=dict)  # by a checkpoint's step
    format_version: int = SCORES_VERSION

    @property
    def by_step(self) -> dict[int, dict[str, float]]:
        return {int(step): x for step, x in self.earlier.items()} | {self.step: self.scores}

    def write(self, folder: Path, reverse: bool = False) -> None:
        write_atomically(folder / FILES[reverse], json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def parsed(file: Path, direction: Direction) -> "StoredScores":
        """`direction` is the model's own."""
        return StoredScores(**score_facts(json.loads(file.read_bytes()), direction))

    @staticmethod
    def read(folder: Path, spec: ModelSpec, reverse: bool = False) -> "StoredScores | None":
        """None unless they are of that model's weights."""
        try:
            stored = StoredScores.parsed(folder / FILES[reverse], spec.direction)
        except (OSError, ValueError, TypeError, LookupError):
            return None
        is_known = stored.format_version in range(1, SCORES_VERSION + 1)
        return stored if is_known and stored.step == spec.step else None
