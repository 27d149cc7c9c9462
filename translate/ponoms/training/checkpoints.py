"""Which weights are kept besides the last, and whether earlier ones are the run's model."""

from contextlib import suppress
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.runs.models import read_model
from ponoms.runs.run import Run
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import METRICS
from ponoms.training.crop_scorer import CropScorer, CropScores
from ponoms.weights.model_file import Model, Pick
from ponoms.weights.tensor_file import host_copies


class Checkpoints:
    def __init__(self, run: Run, held_out_fingerprint: str) -> None:
        self.run, self.held_out_fingerprint = run, held_out_fingerprint
        self.best: Model | None = None
        with suppress(PonomsError, FileNotFoundError):
            self.best = read_model(run.best_file)
        self._best_is_saved = True
        self._best_crops: CropScores | None = None
        self._best_leads = run.last_file.exists()  # at the newest scoring

    @property
    def picked(self) -> Model | None:
        """The weights that stand for the run, unless the last do."""
        return self.best if self._best_leads else None

    def rank_by_crops(self, model: Model, scores: CropScores, scorer: CropScorer) -> None:
        """Few crops are noisy, and later weights usually better. So a lead has to be clear."""
        if not scores.criteria:
            return
        name, newest = next(iter(scores.criteria.items()))
        if self.best and self._best_crops is None:  # after a resume; the crops may have changed
            self._best_crops = scorer(self.best)
        best = self._best_crops.criteria if self._best_crops else {}
        if name in best and best[name].value > newest.value:
            leads = (best[key].clearly_exceeds(x) for key, x in scores.criteria.items())
            self._best_leads = all(leads)
        else:
            self._keep(model, name, newest.value)
            self._best_crops = scores

    def rank(self, model: Model, scores: StoredScores) -> None:
        """Go by the first score that the user asked for."""
        name, value = next(iter(scores.scores.items()))
        best = self.best.spec.picked if self.best else None
        # Values of another score, or on other images, do not compare.
        if best and (best.score, best.images) == (name, self.held_out_fingerprint):
            is_higher = METRICS[name].higher_is_better
            self._best_leads = best.value > value if is_higher else best.value < value
            if self._best_leads:
                return
        self._keep(model, name, value)

    def to_keep(self, model: Model) -> dict[Path, Model]:
        step, every = model.spec.step, self.run.config.keep_every
        kept = {self.run.checkpoint_file(step): model} if every and step % every == 0 else {}
        if self.best and not self._best_is_saved:
            kept[self.run.best_file], self._best_is_saved = self.best, True
        return kept

    def _keep(self, model: Model, score: str, value: float) -> None:
        pick = Pick(score=score, value=value, images=self.held_out_fingerprint)
        self.best = Model(model.spec, host_copies(model.tensors)).noting(picked=pick)
        self._best_is_saved = self._best_leads = False
