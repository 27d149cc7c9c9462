"""How a run ranks its weights, and whether earlier ones are its model."""

from contextlib import suppress

from ponoms.basics.errors import PonomsError
from ponoms.runs.models import read_model
from ponoms.runs.run import Best, Run
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import METRICS
from ponoms.training.crop_scorer import CropScorer, CropScores, scoring_interval
from ponoms.training.held_out_scorer import HeldOutScorer
from ponoms.weights.model_file import Model, Pick
from ponoms.weights.tensor_file import host_copies


class Ranking:
    """This one scores nothing, and keeps what the run has found before."""

    def __init__(self, run: Run, held_out_fingerprint: str) -> None:
        self.run, self.held_out_fingerprint = run, held_out_fingerprint
        self.best: Best | None = None
        with suppress(PonomsError, FileNotFoundError):
            self.best = Best(read_model(run.best_file), leads=run.last_file.exists())

    def at_log(self, model: Model, steps: int) -> dict[str, float]:
        """Rank the model if that is due, and give its scores."""
        return {}

    def at_save(self, model: Model) -> StoredScores | None:
        """Likewise."""
        return None

    def _keep(self, model: Model, score: str, value: float) -> None:
        pick = Pick(score=score, value=value, images=self.held_out_fingerprint)
        kept = Model(model.spec, host_copies(model.tensors)).noting(picked=pick)
        self.best = Best(kept, leads=False)


class RankingByCrops(Ranking):
    """Few crops are noisy, and later weights usually better. So a lead has to be clear."""

    def __init__(self, run: Run, held_out_fingerprint: str, scorer: CropScorer) -> None:
        super().__init__(run, held_out_fingerprint)
        self.scorer = scorer
        self._of_best: CropScores | None = None

    def at_log(self, model: Model, steps: int) -> dict[str, float]:
        step = model.spec.step
        if step % scoring_interval(steps, self.run.config.batch_size) and step != steps:
            return {}
        scores = self.scorer(model)
        if scores.criteria:
            self._rank(model, scores)
        return scores.logged

    def _rank(self, model: Model, scores: CropScores) -> None:
        name, newest = next(iter(scores.criteria.items()))
        if self.best and self._of_best is None:  # after a resume; the crops may have changed
            self._of_best = self.scorer(self.best.model)
        best = self._of_best.criteria if self._of_best else {}
        if self.best and name in best and best[name].value > newest.value:
            leads = all(best[key].clearly_exceeds(x) for key, x in scores.criteria.items())
            self.best = Best(self.best.model, leads)
        else:
            self._keep(model, name, newest.value)
            self._of_best = scores


class RankingByScore(Ranking):
    """Goes by the first score that the user asked for."""

    def __init__(self, run: Run, held_out_fingerprint: str, scorer: HeldOutScorer) -> None:
        super().__init__(run, held_out_fingerprint)
        self.scorer = scorer

    def at_save(self, model: Model) -> StoredScores | None:
        scores = self.scorer(model)
        if scores is not None:
            name, value = next(iter(scores.scores.items()))
            if self.best and self._beats(self.best.model.spec.picked, name, value):
                self.best = Best(self.best.model, leads=True)
            else:
                self._keep(model, name, value)
        return scores

    def _beats(self, best: Pick | None, name: str, value: float) -> bool:
        if best is None or (best.score, best.images) != (name, self.held_out_fingerprint):
            return False  # values of another score, or on other images, do not compare
        return best.value > value if METRICS[name].higher_is_better else best.value < value
