"""A run's losses over time: log.jsonl, TensorBoard and the curves."""

import importlib.util
import json

from ponoms.basics.charts import curves
from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.files import write_atomically
from ponoms.runs.log import Rows, series
from ponoms.runs.run import Run


class RunLog:
    def __init__(self, run: Run, step: int) -> None:
        """Rows after `step` belong to work that was lost, and are dropped."""
        self.file = run.log_file
        self.rows = [row for row in run.log() if row["step"] <= step]
        write_atomically(self.file, "".join(json.dumps(row) + "\n" for row in self.rows))
        self.board = None
        if run.config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(str(run.tensorboard_folder), purge_step=step + 1)

    def add(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        with self.file.open("a") as file:
            file.write(json.dumps(row) + "\n")
        if self.board is not None:
            for name in row.keys() - {"step"}:
                self.board.add_scalar(name, row[name], row["step"])

    def close(self) -> None:
        if self.board is not None:
            self.board.close()


def loss_curves(rows: Rows) -> bytes:
    return curves({name: {"": points} for name, points in series(rows).items()}, "step")


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise PonomsError(Phrase("{tensorboard} needs its package: pip install tensorboard"))
