"""Starting and resuming runs."""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.interrupts import Stopped, stop_requests
from ponoms.basics.progress import Callback, Cancelled, duration, each_warning_once
from ponoms.data.dataset import Dataset
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.methods.table import METHODS
from ponoms.planning.completion import complete
from ponoms.planning.places import with_absolute_paths
from ponoms.planning.plan import Planned, make_plan
from ponoms.planning.resuming import load_plan
from ponoms.runs.claims import claimed, require_unused
from ponoms.runs.held_out import HeldOut
from ponoms.runs.plan_file import Plan, Row
from ponoms.runs.resuming import checked_progress, mend_model
from ponoms.runs.run import Run
from ponoms.settings.training import TrainConfig
from ponoms.training.acceleration import choose_acceleration
from ponoms.training.auditing import audited_pixels
from ponoms.training.crop_scorer import CropScorer
from ponoms.training.held_out_scorer import HeldOutScorer
from ponoms.training.live_run import LiveRun
from ponoms.training.logs import require_tensorboard
from ponoms.training.loop import CANCELLED, Loop, Revision
from ponoms.training.optimisers import rate_factor
from ponoms.training.ranking import Ranking, RankingByCrops, RankingByScore
from ponoms.training.time_budget import TimeBudget
from ponoms.training.world import World, joined_world

log = logging.getLogger(__name__)

CLOSING_SECONDS = 5  # for the last save with its pictures, and for leaving
TIMED = "From a few steps on this machine, without compiling."


def start(
    config: TrainConfig, began: float | None = None, progress: Callback | None = None
) -> Path:
    """`began` is when the caller did, by `time.monotonic`, if --minutes are to count from then."""
    began = began or time.monotonic()
    if (folder := config.out) is None:
        raise PonomsError(Phrase("Name the run folder to create with {out}."))
    with joined_world(config.device) as world:
        require_unused(folder)
        world.gather("no rank writes until all have looked")
        launch = Launch(folder, make_plan(config, world.device), world, began)
        with _claimed(launch.run, world):
            if world.writes:
                require_unused(folder)  # another process may have come first
            launch.train(progress)
    return folder


def resume(folder: Path, changes: dict[str, Any]) -> None:
    began, stored = time.monotonic(), Run.open(folder)
    config = stored.config.changed(**changes)
    if config.method is None:
        raise PonomsError(
            f"The config.toml in {folder} is not a run's.",
            Phrase("Give it to ponoms train as {config}."),
        )
    checked_progress(Run(folder, config))  # before any folder is made
    listed = {"loss_weights": config.loss_weights} if config.loss_weights else {}  # and no others
    run = Run(folder, with_absolute_paths(complete(config)).model_copy(update=listed))
    with joined_world(config.device) as world, _claimed(run, world):
        saves = checked_progress(run)
        for inner in run.innermost() if world.writes else ():
            mend_model(inner)
        reached = max((saved.spec.step for saved in saves), default=0)
        planned = load_plan(run, saves, world.device)
        Launch(folder, planned, world, began, reached, extends=stored.is_finished()).train()


def dry_run(config: TrainConfig) -> Plan:
    """Make a run's plan and time a few of its steps. Nothing is written to its folder."""
    with joined_world(config.device) as world, TemporaryDirectory() as nowhere:
        planned = make_plan(config, world.device)
        if minutes := planned.config.minutes:
            seconds, why = 60 * minutes, "The steps are counted to fill that time."
        else:
            seconds, why = Launch(Path(nowhere), planned, world, 0).expected_seconds(), TIMED
        return planned.plan.with_rows(Row("expected time", duration(seconds), why))


class Launch:
    """Takes a run's seeds, one after another, from where they are to their end."""

    def __init__(
        self,
        folder: Path,
        planned: Planned,
        world: World,
        began: float,
        reached: int = 0,
        extends: bool = False,
    ) -> None:
        config, data, self.plan = planned
        _check_machine(config, world)
        self.data, self.world, self.reached, self.extends = data, world, reached, extends
        self.began = began
        self.run = Run(folder, _epochs_as_steps(config, data, world))
        self.held_out = HeldOut.of(data.division, config.direction)
        self.frozen = FrozenNetworks.for_recipe(config, world.device, with_encoder=not config.init)
        self.ranking = _ranking(config, data, self.frozen, world)
        self.how = choose_acceleration(self.run.config, world.device)
        self.checks = world.device.type != "cpu" if config.self_check is None else config.self_check

    def expected_seconds(self) -> float:
        seed = self.run.seeds()[0].changed(copying_steps=0)
        loop = Loop(
            [LiveRun(x, self.data, self.frozen, self.world) for x in seed.twins()],
            seed.config,
        )
        with loop.accelerated(replace(self.how, compile=False), check=False):
            return loop.seconds_per_step() * (seed.config.steps or 0) * self.run.config.seeds

    def train(self, progress: Callback | None = None) -> None:
        log.info(
            "%s\nDevice: %s%s%s.",
            self.plan,
            self.world.device,
            ", in bfloat16" if self.how.bf16 else "",
            f", in {self.world.size} processes" if self.world.size > 1 else "",
        )
        unfinished = [seed for seed in self.run.seeds() if not seed.is_finished()]
        with _naming_remedies(self.run):
            if not unfinished:
                self._store_facts()
                log.info(Phrase("Nothing is left to do. A larger {steps} extends the run."))
            for index, seed in enumerate(unfinished):
                self._train_seed(seed, index == 0, _within(progress, index, len(unfinished)))
                gc.collect()  # the next seed needs its memory
        steps, argument = self.run.config.steps, self.run.argument
        log.info("Finished at step %d. Look at the result: ponoms demo %s", steps, argument)

    def _train_seed(self, seed: Run, first: bool, progress: Callback | None) -> None:
        twins = [LiveRun(t, self.data, self.frozen, self.world, self.ranking) for t in seed.twins()]
        loop = Loop(twins, seed.config)
        with loop.accelerated(self.how, self.checks and first) as fast:
            self.how = fast.how
            # Only now, so that a run that cannot start leaves its folder free.
            revise = self._settle_length(loop) if first else None
            if first:
                self._store_facts()
            assert self.run.config.steps is not None
            title = " + ".join(twin.run.config.shortcut for twin in twins)
            with stop_requests() as stop, each_warning_once():
                title = f"{seed.folder.name} {title}"
                number = loop.run(self.run.config.steps, stop, title, revise, progress)
                if number == CANCELLED:
                    raise Cancelled(f"Cancelled and saved. {_how_to_resume(self.run)}")
                if number:
                    raise Stopped(f"Stopped and saved. {_how_to_resume(self.run)}", number)

    def _settle_length(self, loop: Loop) -> Revision | None:
        """Turn the length into steps, so that all twins, seeds and later resumes share it."""
        config, revise = self.run.config, None
        if config.minutes is not None:
            per_step = loop.seconds_per_step()
            closing = per_step * _closing_steps(config, self.data) + CLOSING_SECONDS
            budget = TimeBudget(60 * config.minutes, self.began, config.seeds, closing)
            steps = self.world.gather(budget.steps(per_step))[0]
            log.info("%g minutes are about %d steps here.", config.minutes, steps)
            self.run = self.run.changed(steps=steps)
            revise = None if self.reached else partial(self._revise_length, budget)
        steps = self.run.config.steps or 0
        if steps < self.reached:
            raise PonomsError(
                f"{self.run.folder} has reached step {self.reached}, beyond a length of {steps} "
                "steps. Give the whole length, not the part to add."
            )
        if self.extends and steps > self.reached:
            log.info(
                "The run had finished at step %d, with its rate near zero. It goes on at a rate of "
                "%.2g (of %g at first), which falls to zero again at step %d.",
                *(self.reached, config.lr * rate_factor(self.reached, steps), config.lr, steps),
            )
        return revise

    def _revise_length(self, budget: TimeBudget, steps: int, done: int, seconds: float) -> int:
        steps = self.world.gather(budget.revised(steps, done, seconds))[0]
        self.run = self.run.changed(steps=steps)
        self._store_facts()
        return steps

    def _store_facts(self) -> None:
        if self.world.writes:
            self.run.write_facts(self.held_out, self.plan)


def _ranking(
    config: TrainConfig, data: Dataset, frozen: FrozenNetworks, world: World
) -> Callable[[Run, str], Ranking]:
    """Twins and seeds share one scorer."""
    if config.score:
        return partial(RankingByScore, scorer=HeldOutScorer(config, data, world.device))
    if data.division.origin == "trained on" or config.has_no_targets:
        return Ranking
    return partial(RankingByCrops, scorer=CropScorer(config, data, frozen.dino, world.device))


def _within(progress: Callback | None, seed: int, seeds: int) -> Callback | None:
    """Count one seed's steps among those of all."""
    return progress and (lambda step, steps: progress(seed * steps + step, seeds * steps))


def _closing_steps(config: TrainConfig, data: Dataset) -> float:
    """Count the steps that take as long as the audit. Translating is a third of a step's work."""
    pixels = audited_pixels(data) if data.train.in_step else 0
    return pixels / (3 * config.batch_size * config.size**2)


@contextmanager
def _claimed(run: Run, world: World) -> Iterator[None]:
    with ExitStack() as stack:
        for inner in run.family() if world.writes else ():
            stack.enter_context(claimed(inner.folder))
        yield


def _check_machine(config: TrainConfig, world: World) -> None:
    if config.tensorboard:
        require_tensorboard()
    if world.size > 1 and config.norm == "syncbatch" and world.device.type != "cuda":
        raise PonomsError(
            Phrase("{norm} needs GPUs across processes.", norm="syncbatch"),
            Phrase("Use {norm}.", norm="instance"),
        )
    if world.size > 1 and config.norm == "batch":
        log.warning(
            Phrase("{norm} normalises in each process apart; syncbatch joins them.", norm="batch")
        )


def _epochs_as_steps(config: TrainConfig, data: Dataset, world: World) -> TrainConfig:
    if config.epochs is None or config.method is None:
        return config
    per_step = config.batch_size * METHODS[config.method].batches_per_step * world.size
    return config.changed(
        steps=math.ceil(config.epochs * max(len(data.train.a), len(data.train.b)) / per_step)
    )


@contextmanager
def _naming_remedies(run: Run) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename or run.folder}: {error.strerror or error}."
        raise PonomsError(f"{cause} The last save is intact. {_how_to_resume(run)}") from error
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise PonomsError(
            "Out of memory.",
            Phrase("Lower {batch_size}, {size} or {width}, or train without {twin}."),
        ) from error


def _how_to_resume(run: Run) -> str:
    return f"Go on with: ponoms resume {run.argument}"
