"""Reading a run's log.jsonl."""

import json
import math
from contextlib import suppress
from pathlib import Path

LOG_FILE = "log.jsonl"
COUNTERS = {"step", "images", "seconds", "lr", "diverged"}
# The starts of the names of scores: on all held-out images, and on a few crops of them.
HELD_OUT, CROPPED = "val_", "preview_"
OF_INPUT = "_input"  # the end of the name of what doing nothing scores

Rows = list[dict[str, float]]


def read_log(folder: Path) -> Rows:
    rows = []
    with suppress(FileNotFoundError):
        for line in (folder / LOG_FILE).read_bytes().splitlines():
            with suppress(ValueError):  # a killed run can leave half a line
                rows.append(json.loads(line))
    return rows


def is_score(name: str) -> bool:
    return name.startswith((HELD_OUT, CROPPED))


def has_diverged(rows: Rows) -> bool:
    """A score may be NaN where it has no meaning."""
    losses = (x for row in rows for name, x in row.items() if not is_score(name))
    return any("diverged" in row for row in rows) or not all(map(math.isfinite, losses))


def series(rows: Rows) -> dict[str, list[tuple[float, float]]]:
    """Each loss term and score, as (step, value) points."""
    points: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        for name, value in row.items():
            if name not in COUNTERS and not name.endswith(OF_INPUT):
                points.setdefault(name, []).append((row["step"], value))
    return points


def of_doing_nothing(rows: Rows, name: str) -> float | None:
    return next((row[name + OF_INPUT] for row in reversed(rows) if name + OF_INPUT in row), None)
