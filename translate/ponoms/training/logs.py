"""A run's losses over time: log.jsonl, TensorBoard and the curves."""

import importlib.util
import json
from pathlib import Path

from ponoms.basics.charts import curves
from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.runs.log import LOG_FILE, read_log, series


class RunLog:
    def __init__(self, folder: Path, step: int, tensorboard: bool) -> None:
        """Rows after `step` belong to work that was lost, and are dropped."""
        self.folder = folder
        self.rows = [row for row in read_log(folder) if row["step"] <= step]
        write_atomically(folder / LOG_FILE, "".join(json.dumps(row) + "\n" for row in self.rows))
        self.board = None
        if tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)

    def add(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        with (self.folder / LOG_FILE).open("a") as file:
            file.write(json.dumps(row) + "\n")
        if self.board is not None:
            for name in row.keys() - {"step"}:
                self.board.add_scalar(name, row[name], row["step"])

    def close(self) -> None:
        if self.board is not None:
            self.board.close()


def draw_losses(folder: Path, rows: list[dict[str, float]]) -> None:
    panels = {name: {"": points} for name, points in series(rows).items()}
    write_atomically(folder / "losses.png", curves(panels, "step"), durable=False)


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise PonomsError("--tensorboard needs its package: pip install tensorboard")
