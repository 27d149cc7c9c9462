"""A learner together with its folder: stepping, logging and saving."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from ponoms.data.batches import preview_images
from ponoms.data.survey import Dataset
from ponoms.errors import PonomsError
from ponoms.files import write_atomically
from ponoms.methods.judges import Judges
from ponoms.training import health
from ponoms.training.acceleration import Batch, RunStep, accelerate
from ponoms.training.held_out import HeldOutScorer
from ponoms.training.learner import Learner, rate_factor
from ponoms.training.logs import RunLog
from ponoms.training.plan import Member, model_spec
from ponoms.training.previews import PREVIEW_ROWS, preview
from ponoms.training.state_file import SavedState, state_of_all_ranks
from ponoms.training.step import Acceleration, Step
from ponoms.training.stopwatch import Stopwatch
from ponoms.training.world import World
from ponoms.weights.model_file import MODEL_FILE

log = logging.getLogger(__name__)


class Trainee:
    def __init__(
        self,
        member: Member,
        data: Dataset,
        judges: Judges,
        world: World,
        how: Acceleration,
        scorer: HeldOutScorer | None,
    ) -> None:
        self.folder: Path = member.folder
        self.data, self.world, self.how = data, world, how
        spec = model_spec(member.config, data)
        self.learner = Learner(member.config, spec, judges, world, channels_last=how.channels_last)
        saved = SavedState.read(self.folder)
        if saved is not None:
            self.learner.load_state_dict(saved.of_rank(world.rank))
        self.steps_done = self.steps_saved = saved.spec.step if saved else 0
        self.stopwatch = Stopwatch(world.device, saved.seconds if saved else 0.0)
        self.plain_step = Step(self.learner, how)
        self.run_step: RunStep = self.plain_step
        self.log: RunLog | None = None
        self.scorer = scorer
        self._loss_sum: Tensor | float = 0.0
        self._steps_summed = 0
        self._counters: dict[str, float] = {}

    def warm_up(self, example: Batch) -> None:
        self.run_step = accelerate(self.plain_step, self.how, example)

    def open_log(self) -> None:
        if self.world.writes:
            self.log = RunLog(self.folder, self.steps_done, self.learner.config.tensorboard)

    def close_log(self) -> None:
        if self.log is not None:
            self.log.close()

    def step(self, batch: Batch, steps: int) -> None:
        self.learner.begin_step(self.steps_done, steps)
        with self.stopwatch.running():
            self._loss_sum = self._loss_sum + self.run_step(*batch)
        self._steps_summed += 1
        self.steps_done += 1

    def check_health(self, steps: int) -> None:
        if not (self.world.writes and health.is_due(self.steps_done, steps)):
            return
        model = self.learner.model(self.steps_done)
        images = preview_images(self.data, model.spec.size, PREVIEW_ROWS)
        for symptom in health.symptoms(model, *(x.to(self.world.device) for x in images)):
            log.warning("%s: at step %d, %s.", self.folder, self.steps_done, symptom)

    def record(self, steps: int) -> dict[str, float]:
        """Log the mean losses since the last call. This is where the host waits for the GPU."""
        mean = torch.as_tensor(self._loss_sum) / self._steps_summed
        self._loss_sum, self._steps_summed = 0.0, 0
        self.world.average([mean])
        self._require_finite("loss", [mean])
        losses = dict(zip(self.plain_step.terms, mean.tolist(), strict=True))
        self._counters = {
            "step": self.steps_done,
            "images": self.steps_done * self.learner.samples_per_step * self.world.size,
            "seconds": round(self.stopwatch.seconds(), 3),
            "lr": self.learner.config.lr * rate_factor(self.steps_done - 1, steps),
        }
        if self.log is not None:
            self.log.add(self._counters | losses)
        return losses

    def save(self) -> None:
        state = state_of_all_ranks(self.learner)
        self._require_finite("weight", list(state.values()))
        if self.log is not None:
            model = self.learner.model(self.steps_done)
            model.save(self.folder / MODEL_FILE)
            images = preview_images(self.data, model.spec.size, PREVIEW_ROWS)
            path = self.folder / "previews" / f"step-{self.steps_done:07d}.png"
            write_atomically(path, preview(model, *images, self.world.device), durable=False)
            if self.scorer is not None:
                self.log.add(self._counters | self.scorer(model, self.folder))
            self.log.draw()
            # Last, so that whatever a crash cuts short above is made again on resuming.
            seconds = self.stopwatch.seconds()
            SavedState(state, model.spec, seconds, self.data.fingerprint).write(self.folder)
        self.steps_saved = self.steps_done

    def _require_finite(self, kind: str, tensors: list[Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            kept = f"The save of step {self.steps_saved} is kept" if self.steps_saved else None
            raise PonomsError(
                f"{self.folder}: a {kind} is not finite at step {self.steps_done}, so training "
                f"stopped. {kept or 'Nothing was saved'}. Try a lower --lr."
            )
