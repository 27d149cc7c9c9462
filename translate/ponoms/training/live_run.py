"""A learner together with its folder: stepping, logging and saving."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from ponoms.basics.errors import PonomsError
from ponoms.data.batches import preview_images
from ponoms.data.survey import Dataset
from ponoms.methods.judges import Judges
from ponoms.training import health
from ponoms.training.held_out import HeldOutScorer
from ponoms.training.learner import Learner, rate_factor
from ponoms.training.logs import RunLog
from ponoms.training.plan import Member, model_spec
from ponoms.training.previews import PREVIEW_ROWS, preview_columns
from ponoms.training.saving import Save, Saver
from ponoms.training.state_file import SavedState, state_of_all_ranks
from ponoms.training.step import Acceleration, Batch, RunStep, Step
from ponoms.training.stopwatch import Stopwatch
from ponoms.training.world import World
from ponoms.weights.model_file import Model
from ponoms.weights.tensor_file import host_copies

log = logging.getLogger(__name__)


class LiveRun:
    def __init__(
        self,
        member: Member,
        data: Dataset,
        judges: Judges,
        world: World,
        scorer: HeldOutScorer | None,
    ) -> None:
        self.folder: Path = member.folder
        self.data, self.world, self.scorer = data, world, scorer
        self.learner = Learner(member.config, model_spec(member.config, data), judges, world)
        saved = SavedState.read(self.folder)
        if saved is not None:
            self.learner.load_state_dict(saved.of_rank(world.rank))
        self.steps_done = self.steps_saved = saved.spec.step if saved else 0
        self.stopwatch = Stopwatch(world.device, saved.seconds if saved else 0.0)
        self.run_step: RunStep = Step(self.learner, Acceleration())
        self.saver = Saver(self.folder)
        self.log: RunLog | None = None
        self._loss_sum: Tensor | float = 0.0
        self._steps_summed = 0
        self._counters: dict[str, float] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Opens the log, and ends only when the last save is on disk."""
        with ExitStack() as stack:
            if self.world.writes:
                log = RunLog(self.folder, self.steps_done, self.learner.config.tensorboard)
                self.log = stack.enter_context(closing(log))
            stack.enter_context(closing(self.saver))
            yield

    @cached_property
    def preview_images(self) -> Batch:
        return preview_images(self.data, self.learner.spec.size, PREVIEW_ROWS)

    def step(self, batch: Batch, steps: int) -> None:
        self.learner.begin_step(self.steps_done, steps)
        with self.stopwatch.running():
            self._loss_sum = self._loss_sum + self.run_step(*batch)
        self._steps_summed += 1
        self.steps_done += 1

    def check_health(self, steps: int) -> None:
        if not (self.world.writes and health.is_due(self.steps_done, steps)):
            return
        images = (x.to(self.world.device) for x in self.preview_images)
        for symptom in health.symptoms(self.learner.model(self.steps_done), *images):
            log.warning("%s: at step %d, %s.", self.folder, self.steps_done, symptom)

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

    def save(self) -> None:
        self.saver.finish()
        tensors = host_copies(state_of_all_ranks(self.learner))
        self._require_finite("weight", list(tensors.values()))
        if self.log is not None:
            live = self.learner.model(self.steps_done)
            model = Model(live.spec, host_copies(live.tensors))
            scores = self.scorer(model) if self.scorer else None
            if scores is not None:
                self.log.add(self._counters | {f"val_{k}": v for k, v in scores.scores.items()})
            state = SavedState(tensors, model.spec, self.stopwatch.seconds(), self.data.fingerprint)
            preview = preview_columns(model, *self.preview_images, self.world.device)
            self.saver.start(Save(model, state, preview, [*self.log.rows], scores))
        self.steps_saved = self.steps_done

    def _require_finite(self, kind: str, tensors: list[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            self.saver.finish()
            kept = f"The save of step {self.steps_saved} is kept" if self.steps_saved else None
            raise PonomsError(
                f"{self.folder}: a {kind} is not finite at step {self.steps_done}, so training "
                f"stopped. {kept or 'Nothing was saved'}. Try a lower --lr."
            )
