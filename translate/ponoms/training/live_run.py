"""A run while it trains: stepping its learner, logging and saving."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import torch
from torch import Tensor

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.batches import Batch
from ponoms.data.dataset import Dataset
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.planning.completion import model_spec
from ponoms.runs.log import CROPPED, HELD_OUT
from ponoms.runs.run import Best, Run
from ponoms.runs.starting_model import starting_model
from ponoms.runs.state import Progress, SavedState, fixed_settings
from ponoms.training import health
from ponoms.training.auditing import audited
from ponoms.training.fine_tuning import load_start
from ponoms.training.learner import Learner
from ponoms.training.logs import RunLog
from ponoms.training.optimisers import rate_factor
from ponoms.training.previews import (
    PREVIEW_ROWS,
    Columns,
    preview_columns,
    preview_images,
    side_by_side,
)
from ponoms.training.ranking import Ranking
from ponoms.training.saving import Save, Saver
from ponoms.training.step import Acceleration, RunStep, Step
from ponoms.training.stopwatch import Stopwatch
from ponoms.training.world import World
from ponoms.weights.model_file import Model
from ponoms.weights.tensor_file import host_copies

log = logging.getLogger(__name__)


class Diverged(PonomsError):
    """That run's weights are no longer worth saving."""

    def __init__(self, run: Run, cause: str) -> None:
        super().__init__(f"{run.folder}: {cause}", Phrase("Try a lower {lr}."))
        self.run = run


class LiveRun:
    def __init__(
        self,
        run: Run,
        data: Dataset,
        frozen: FrozenNetworks,
        world: World,
        ranking: Callable[[Run, str], Ranking] = Ranking,
    ) -> None:
        self.run, self.data, self.world = run, data, world
        saved, self.fingerprint = run.state(), data.train.fingerprint
        self.learner = self._learner(saved, frozen)
        self.is_new = saved is None
        self.steps_done = self.steps_saved = saved.progress.spec.step if saved else 0
        self.stopwatch = Stopwatch(world.device, saved.progress.seconds if saved else 0.0)
        self.run_step: RunStep = Step(self.learner, Acceleration())
        self.preview_images = preview_images(data, run.config.size, PREVIEW_ROWS)
        self.saver, self.ranking = Saver(run), ranking(run, data.held_out.fingerprint)
        self.log: RunLog | None = None
        self.preview: Columns = []
        self._loss_sum: Tensor | float = 0.0
        self._steps_summed = 0
        self._counters: dict[str, float] = {}

    def _learner(self, saved: SavedState | None, frozen: FrozenNetworks) -> Learner:
        config = self.run.config
        start = starting_model(config) if config.init and not saved else None
        earlier = saved.progress.spec if saved else start.model.spec if start else None
        learner = Learner(config, model_spec(config, self.data, earlier), frozen, self.world)
        if saved is not None:
            learner.load_state_dict(saved.of_rank(self.world.rank))
        elif start is not None:
            load_start(learner.method, learner.spec, start, self.fingerprint)
        return learner

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open the log, save on an error, and end only when the last save is on disk."""
        with ExitStack() as stack:
            if self.world.writes:
                self.log = stack.enter_context(closing(RunLog(self.run, self.steps_done)))
            stack.enter_context(closing(self.saver))
            try:
                yield
            except Exception as error:
                if not (isinstance(error, Diverged) and error.run is self.run):
                    with suppress(Exception):  # the first error is the one to tell
                        self._rescue()
                raise

    def step(self, batch: Batch, steps: int) -> None:
        self.learner.begin_step(self.steps_done, steps)
        with self.stopwatch.running():
            self._loss_sum = self._loss_sum + self.run_step(*batch)
        self._steps_summed += 1
        self.steps_done += 1

    def check_health(self, steps: int) -> None:
        if not (self.world.writes and health.is_due(self.steps_done, steps)):
            return
        model, finished = self.learner.model(self.steps_done), self.steps_done == steps
        for symptom in health.symptoms(model, *self.preview_images, self.world.device, finished):
            log.warning(Phrase("{}: at step {}, {}", self.run.folder, self.steps_done, symptom))

    def score_crops(self, steps: int) -> None:
        """Score and rank the present weights, if that is due. It follows `record`."""
        if self.log is not None:
            model = self.learner.model(self.steps_done)
            self._log_scores(CROPPED, self.ranking.at_log(model, steps))

    def _log_scores(self, prefix: str, scores: dict[str, float]) -> None:
        if self.log is not None and scores:
            self.log.add(self._counters | {prefix + name: x for name, x in scores.items()})

    def record(self, steps: int) -> dict[str, float]:
        """Log the mean losses since the last call. This is where the host waits for the GPU."""
        mean = torch.as_tensor(self._loss_sum) / self._steps_summed
        self._loss_sum, self._steps_summed = 0.0, 0
        self.world.average([mean])
        self._require_finite("loss", [mean])
        losses = dict(zip(self.run_step.terms, mean.tolist(), strict=True))
        self._counters = {
            "step": self.steps_done,
            "images": self.steps_done * self.learner.samples_per_step * self.world.size,
            "seconds": round(self.stopwatch.seconds(), 3),
            "lr": self.learner.config.lr * rate_factor(self.steps_done - 1, steps),
        }
        if self.log is not None:
            self.log.add(self._counters | losses)
        self.saver.finish(wait=False)  # a full disk should not go unnoticed until the next save
        return losses

    def save(self, steps: int, twin: "LiveRun | None" = None) -> None:
        """Save and preview. `twin` is the one without PONO-MS, if it has just saved."""
        self.saver.finish()
        state = self._state(self.learner.state_of_all_ranks())
        if self.log is not None:
            if scores := self.ranking.at_save(state.model()):
                self._log_scores(HELD_OUT, scores.scores)
            best = self.ranking.best
            if self.steps_done == steps:
                state, best = self._finished(state, best)
            model = state.model()
            self.preview = preview_columns(model, *self.preview_images, self.world.device)
            previews = {self.run.preview_file(self.steps_done): self.preview}
            if twin is not None:
                both = side_by_side(twin.preview, self.preview, self.run.config.shortcut)
                previews[self.run.preview_file(self.steps_done, of_twins=True)] = both
            self.saver.start(Save(state, previews, [*self.log.rows], scores, best))
        self.steps_saved = self.steps_done

    def _finished(self, state: SavedState, best: Best | None) -> tuple[SavedState, Best | None]:
        """Audit the last weights, and any earlier ones that stand for the run."""
        picked = best.model if best and best.leads else None
        last = self._audited(state.model(), self.run.last_file if picked else self.run.folder)
        if picked and picked.spec.picked:
            log.info(
                "%s: step %d had a better held-out %s than the last, so it is the run's model.",
                *(self.run.folder, picked.spec.step, picked.spec.picked.score),
            )
            best = Best(self._audited(picked, self.run.folder), leads=True)
        progress = state.progress.model_copy(update={"spec": last.spec})
        return SavedState(state.tensors, progress), best

    def _audited(self, model: Model, place: Path) -> Model:
        device = self.world.device
        if self.steps_done >= health.SHORTEST_CHECKED:
            is_unrelated = health.is_unrelated(model, *self.preview_images, device)
            model = model.noting(is_unrelated=is_unrelated)
        return audited(model, place, self.data, self.run.config.has_no_targets, device)

    def _rescue(self) -> None:
        """Save only the weights, without the other ranks, since all else may be the cause."""
        with suppress(Exception):
            self.saver.finish()
        on_disk = self.run.progress()
        if self.world.writes and self.steps_done > (on_disk.spec.step if on_disk else 0):
            self.run.write_weights(self._state(self.learner.state_dict()), self.ranking.best)
            log.warning("%s: saved at step %d, before the error.", self.run.folder, self.steps_done)

    def _state(self, live: dict[str, Tensor]) -> SavedState:
        tensors = host_copies(live)
        self._require_finite("weight", list(tensors.values()))
        progress = Progress(
            spec=self.learner.spec.model_copy(update={"step": self.steps_done}),
            seconds=self.stopwatch.seconds(),
            data_fingerprint=self.fingerprint,
            settings=fixed_settings(self.run.config),
        )
        return SavedState(tensors, progress)

    def _require_finite(self, kind: str, tensors: list[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            self.saver.finish()
            if self.log is not None:
                self.log.add({"step": self.steps_done, "diverged": 1})
            kept = f"The save of step {self.steps_saved} is kept" if self.steps_saved else None
            raise Diverged(
                self.run,
                f"a {kind} is not finite at step {self.steps_done}, so training "
                f"stopped. {kept or 'Nothing was saved'}.",
            )
