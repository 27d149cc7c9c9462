"""Writing and drawing a save on a thread of its own, so that a GPU goes on meanwhile."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.files import write_atomically
from ponoms.evaluation.summary import StoredScores
from ponoms.training.logs import draw_losses
from ponoms.training.previews import Columns, preview_picture
from ponoms.training.state_file import SavedState
from ponoms.weights.model_file import MODEL_FILE, Model


@dataclass(frozen=True)
class Save:
    """Copies on the host. Writing them takes no random number, which training would miss."""

    model: Model
    state: SavedState
    preview: Columns
    log: list[dict[str, float]]
    scores: StoredScores | None

    def write(self, folder: Path) -> None:
        self.model.save(folder / MODEL_FILE)
        path = folder / "previews" / f"step-{self.model.spec.step:07d}.png"
        write_atomically(path, preview_picture(self.preview), durable=False)
        if self.scores is not None:
            self.scores.write(folder)
        draw_losses(folder, self.log)
        # Last, so that whatever a crash cuts short above is made again on resuming.
        self.state.write(folder)


class Saver:
    """Holds at most one save that is not yet on disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def start(self, save: Save) -> None:
        self.finish()
        self._pending = self._thread.submit(save.write, self.folder)

    def finish(self, wait: bool = True) -> None:
        """Raises what the writing raised."""
        if self._pending is not None and (wait or self._pending.done()):
            pending, self._pending = self._pending, None
            pending.result()

    def close(self) -> None:
        self._thread.shutdown()
        self.finish()
