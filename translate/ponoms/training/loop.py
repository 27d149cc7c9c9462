"""The training loop. Twins take each step in turn on the very same batch."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from ponoms.basics.errors import Phrase
from ponoms.basics.interrupts import StopRequest
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import Callback, duration, progress_bar
from ponoms.data.batches import Batch, Batches
from ponoms.settings.training import TrainConfig
from ponoms.training.acceleration import Accelerated, accelerated
from ponoms.training.live_run import LiveRun
from ponoms.training.step import Acceleration
from ponoms.training.time_budget import REVISED_AT

log = logging.getLogger(__name__)

FEWEST_STEPS_UNSAVED = 100  # unless --save-every asks for more saves
FEWEST_SECONDS_UNSAVED = 60  # likewise
MOST_SECONDS_UNSAVED = 600
TIMING_SECONDS = 3.0
CANCELLED = 1000  # in place of a signal's number
LONG_SECONDS = 3600
SHOWN = ("gan", "l1", "dice", "cycle", "nce", "discriminator")  # the terms that fit beside the bar

# It gives a new length, from the old one, the steps done and their time.
Revision = Callable[[int, int, float], int]


class Loop:
    def __init__(self, twins: list[LiveRun], config: TrainConfig) -> None:
        self.twins, self.config = twins, config
        first = twins[0]
        self.world, self.samples = first.world, first.learner.samples_per_step
        on_cuda = self.world.device.type == "cuda"
        self.batches = Batches(
            first.data, config.size, config.flips, config.seed, on_cuda, config.max_shift or 0
        )
        self.log_every = 50 if on_cuda else 10
        workers = 0 if self.world.device.type == "cpu" else 4
        self.workers = workers if config.workers is None else config.workers
        for twin in twins:
            if twin.is_new:  # on the same samples in every process
                size = config.batch_size
                twin.learner.start_from(
                    self.batches.take(n, size) for n in itertools.count(0, size)
                )

    @contextmanager
    def accelerated(self, wanted: Acceleration, check: bool) -> Iterator[Accelerated]:
        learners = [twin.learner for twin in self.twins]
        with accelerated(learners, wanted, [self.batch(0), self.batch(1)], check) as result:
            for twin, step in zip(self.twins, result.steps, strict=True):
                twin.run_step = step
            yield result

    def batch(self, step: int) -> Batch:
        """Take this rank's slice of what one process would take as a larger batch."""
        first = (step * self.world.size + self.world.rank) * self.samples
        return self.batches.take(first, self.samples)

    def seconds_per_step(self) -> float:
        """Time a few steps, and undo them."""
        example = self.batch(0)
        numbers = itertools.count()

        def timed(count: int) -> float:
            began = time.perf_counter()
            for step in itertools.islice(numbers, count):
                inputs = example if self.workers else self.batch(step)  # unless threads hide it
                losses = []
                for twin in self.twins:  # with equal random numbers, twins share work
                    twin.learner.begin_step(step, step + 1)
                    losses.append(twin.run_step(*inputs))
            losses[-1].tolist()
            return max(self.world.gather(time.perf_counter() - began)) / count

        with ExitStack() as stack:
            for twin in self.twins:
                stack.enter_context(twin.learner.undone())
            rough = timed(1)  # the first step is slow
            if rough > TIMING_SECONDS:
                return rough
            return timed(max(1, int(TIMING_SECONDS / 2 / timed(1))))

    def run(
        self,
        steps: int,
        stop: StopRequest,
        title: str,
        revise: Revision | None = None,
        progress: Callback | None = None,
    ) -> int:
        """Train up to `steps`. Returns the number of the signal that stopped it early, or 0."""
        # A kill between the twins' saves leaves one of them ahead; the other catches up.
        start = min(twin.steps_done for twin in self.twins)
        save_every = self.config.save_every or max(steps // 10, FEWEST_STEPS_UNSAVED)
        began = saved_at = time.monotonic()
        estimated, revised_at = False, math.ceil(REVISED_AT * steps)
        with ExitStack() as stack:
            for twin in self.twins:
                stack.enter_context(twin.writing())
            bar = stack.enter_context(progress_bar(steps, title, "step", initial=start))
            numbers = itertools.takewhile(lambda step: step < steps, itertools.count(start))
            batches = prefetched(self.batch, numbers, self.workers)
            for step, batch in enumerate(stack.enter_context(closing(batches)), start + 1):
                active = [twin for twin in self.twins if twin.steps_done < step]
                # The first to step pays for what twins share, so they take turns.
                for twin in active[:: 1 if step % 2 else -1]:
                    twin.step(batch, steps)
                    twin.check_health(steps)
                bar.update()
                if revise and step == revised_at < steps:
                    steps = bar.total = revise(steps, step, time.monotonic() - began)
                if progress and progress(step, steps) is False:
                    stop.signal_number = CANCELLED
                if not estimated and step < steps and time.monotonic() - began > TIMING_SECONDS:
                    estimated = True
                    self._say_estimate((time.monotonic() - began) / (step - start) * (steps - step))

                required = step == steps or step % (self.config.keep_every or steps) == 0
                at_mark = required or step % save_every == 0
                # Ranks must act together, so they heed a signal only where they meet anyway.
                urgent = stop.signal_number and self.world.size == 1
                if not (at_mark or urgent or step % self.log_every == 0):
                    continue
                losses = [twin.record(steps) for twin in active][-1]
                for twin in active:
                    twin.score_crops(steps)
                bar.set_postfix({k: f"{v:.3f}" for k, v in losses.items() if k in SHOWN}, False)
                due = required or self._save_is_due(at_mark, time.monotonic() - saved_at)
                signals, dues = zip(*self.world.gather((stop.signal_number, due)), strict=True)
                if any(signals) or any(dues):
                    for before, twin in zip([None, *active], active, strict=False):
                        twin.save(steps, before)
                    saved_at = time.monotonic()
                if any(signals) and step < steps:
                    return max(signals)
                if step == steps:  # batches may have been read ahead for a longer run
                    break
        return 0

    def _save_is_due(self, at_mark: bool, seconds_unsaved: float) -> bool:
        if at_mark and (self.config.save_every or seconds_unsaved > FEWEST_SECONDS_UNSAVED):
            return True
        return seconds_unsaved > MOST_SECONDS_UNSAVED

    def _say_estimate(self, seconds: float) -> None:
        if self.world.device.type == "cuda":
            return
        log.info("Expect about %s on this %s.", duration(seconds), self.world.device.type.upper())
        if seconds > LONG_SECONDS and self.config.recipe != "quick":
            log.info(Phrase("For a first result without a GPU, try {recipe}", recipe="quick"))
