"""Which saves are kept besides the last."""

from contextlib import suppress
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.runs.models import read_model
from ponoms.runs.run import Run
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import METRICS
from ponoms.weights.model_file import Model, Pick


class Checkpoints:
    def __init__(self, run: Run, held_out_fingerprint: str) -> None:
        self.run, self.held_out_fingerprint = run, held_out_fingerprint
        self.best: Pick | None = None
        with suppress(PonomsError, FileNotFoundError):
            self.best = read_model(run.best_file).spec.picked

    def to_keep(self, model: Model, scores: StoredScores | None) -> dict[Path, Model]:
        step, every = model.spec.step, self.run.config.keep_every
        kept = {self.run.checkpoint_file(step): model} if every and step % every == 0 else {}
        if scores is not None:
            name, value = next(iter(scores.scores.items()))
            pick = Pick(score=name, value=value, images=self.held_out_fingerprint)
            if self._is_best(pick):
                self.best, spec = pick, model.spec.model_copy(update={"picked": pick})
                kept[self.run.best_file] = Model(spec, model.tensors)
        return kept

    def _is_best(self, pick: Pick) -> bool:
        best = self.best
        if best is None or (best.score, best.images) != (pick.score, pick.images):
            return True  # values of another score, or on other images, do not compare
        return (
            pick.value > best.value
            if METRICS[pick.score].higher_is_better
            else pick.value < best.value
        )
