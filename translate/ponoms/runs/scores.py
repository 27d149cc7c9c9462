"""The scores that are stored beside a model."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ponoms.basics.files import write_atomically

SCORES_FILE = "scores.json"
SCORES_VERSION = 1


@dataclass(frozen=True)
class StoredScores:
    scores: dict[str, float]
    step: int
    data: str
    images: int
    resize: int | None
    format_version: int = SCORES_VERSION

    def write(self, folder: Path) -> None:
        write_atomically(folder / SCORES_FILE, json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def read(folder: Path, step: int) -> "StoredScores | None":
        """None unless they are of the weights of that step."""
        try:
            stored = StoredScores(**json.loads((folder / SCORES_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return stored if stored.step == step and stored.format_version == SCORES_VERSION else None
