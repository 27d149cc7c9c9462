"""Scores as people read them, and as they are stored beside a model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ponoms.basics.files import write_atomically
from ponoms.settings.metrics import METRICS

SCORES_FILE = "scores.json"
SCORES_VERSION = 1
FEW_IMAGES = 50
FEW_FOR_FRECHET = 2048
FLATTERED = "* The model was trained against these features, which flatters the score."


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


def sample_note(images: int, data: str, resize: int | None) -> str:
    size = f"resized to {resize} px" if resize else "at their own size"
    return f"{images} images of {data}, {size}."


def sample_warnings(images: int, names: Sequence[str]) -> list[str]:
    warnings = []
    if images < FEW_IMAGES:
        warnings.append(f"{images} images are a small sample, so every score is rough.")
    if images < FEW_FOR_FRECHET and any(METRICS[name].kind == "frechet" for name in names):
        warnings.append(
            f"On a sample as small as {images} images, Fréchet distances come out too high: "
            "compare them only at equal counts. Kernel distances have no such bias."
        )
    return warnings


def label(name: str, flattered: bool) -> str:
    return f"{name} {'↑' if METRICS[name].higher_is_better else '↓'}{' *' if flattered else ''}"


def number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.0f}" if abs(value) >= 1000 else f"{value:{sign}#.4g}"
