"""Writing and drawing a save on a thread of its own, so that a GPU goes on meanwhile."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.files import write_atomically
from ponoms.runs.log import Rows
from ponoms.runs.run import Best, Run
from ponoms.runs.scores import StoredScores
from ponoms.runs.state import SavedState
from ponoms.training.logs import loss_curves
from ponoms.training.previews import Columns, preview_picture


@dataclass(frozen=True)
class Save:
    """Copies on the host. Writing them takes no random number, which training would miss."""

    state: SavedState
    previews: dict[Path, Columns]
    log: Rows
    scores: StoredScores | None
    best: Best | None

    def write(self, run: Run) -> None:
        # Before the state, so that whatever a crash cuts short is made again on resuming.
        step, every = self.state.progress.spec.step, run.config.keep_every
        if every and step % every == 0:
            self.state.model().save(run.checkpoint_file(step))
        for path, columns in self.previews.items():
            _write_picture(path, preview_picture(columns))
        _write_picture(run.curves_file, loss_curves(self.log))
        run.write_weights(self.state, self.best)
        if self.scores is not None:
            self.scores.write(run.folder)


def _write_picture(path: Path, content: bytes) -> None:
    with suppress(PermissionError):  # on Windows a viewer holds it, and the next save tries again
        write_atomically(path, content, durable=False)


class Saver:
    """Holds at most one save that is not yet on disk."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def start(self, save: Save) -> None:
        self.finish()
        self._pending = self._thread.submit(save.write, self.run)

    def finish(self, wait: bool = True) -> None:
        """Raises what the writing raised."""
        if self._pending is not None and (wait or self._pending.done()):
            pending, self._pending = self._pending, None
            pending.result()

    def close(self) -> None:
        self._thread.shutdown()
        self.finish()
