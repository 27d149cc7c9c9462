"""Starting and resuming runs."""

import gc
import logging
import math
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import PonomsError
from ponoms.basics.interrupts import Stopped, stop_requests
from ponoms.data.survey import Dataset
from ponoms.methods.judges import Judges
from ponoms.methods.table import METHODS
from ponoms.runs.claims import CONFIG_FILE, claimed, require_unused
from ponoms.settings.toml_file import write_toml
from ponoms.settings.training import TrainConfig, read_settings
from ponoms.training.acceleration import choose_acceleration
from ponoms.training.held_out import HeldOutScorer
from ponoms.training.live_run import LiveRun
from ponoms.training.logs import require_tensorboard
from ponoms.training.loop import Loop
from ponoms.training.plan import Member, prepare
from ponoms.training.state_file import SavedState
from ponoms.training.world import World, joined_world

log = logging.getLogger(__name__)


def start(config: TrainConfig) -> Path:
    if config.out is None:
        raise PonomsError("Name the run folder to create with --out.")
    with joined_world(config.device) as world:
        require_unused(config.out)
        world.gather("no rank writes until all have looked")
        _train(config.out, *prepare(config), world, fresh=True)
    return config.out


def resume(folder: Path, changes: dict[str, Any]) -> None:
    if not (folder / CONFIG_FILE).is_file():
        raise PonomsError(f"{folder} is not a run folder: it has no {CONFIG_FILE}.")
    config = TrainConfig.checked(read_settings(folder / CONFIG_FILE)).changed(**changes)
    with joined_world(config.device) as world:
        _train(folder, *prepare(config), world, fresh=False)


def _train(folder: Path, config: TrainConfig, data: Dataset, world: World, fresh: bool) -> None:
    _check_machine(config, world)
    scorer = HeldOutScorer(config, data, world.device) if config.score else None
    run = Member(folder, _epochs_as_steps(config, data, world))
    how = choose_acceleration(run.config, world.device)
    check = world.device.type != "cpu" if config.self_check is None else config.self_check
    judges = Judges.for_recipe(config, world.device)
    with ExitStack() as stack:
        if world.writes:
            for member in run.family():
                stack.enter_context(claimed(member.folder))
            if fresh:
                require_unused(folder)  # another process may have come first
        data, reached = _saved_so_far(run, data)
        stack.enter_context(_naming_remedies(folder))
        log.info(
            "Recipe: %s. Device: %s%s%s.",
            config.recipe,
            world.device,
            ", in bfloat16" if how.bf16 else "",
            f", in {world.size} processes" if world.size > 1 else "",
        )
        unfinished = [seed for seed in run.seeds() if not _is_finished(seed)]
        if not unfinished:
            run = _settle_length(run, None, reached, world)
        for index, seed in enumerate(unfinished):
            twins = seed.twins()
            loop = Loop([LiveRun(twin, data, judges, world, scorer) for twin in twins], seed.config)
            with loop.accelerated(how, check and index == 0) as fast, stop_requests() as stop:
                how = fast.how
                if index == 0:
                    run = _settle_length(run, loop, reached, world)
                assert run.config.steps is not None
                title = " + ".join(twin.config.shortcut for twin in twins)
                if signal_number := loop.run(run.config.steps, stop, f"{seed.folder.name} {title}"):
                    raise Stopped(f"Stopped and saved. {_how_to_resume(folder)}", signal_number)
            del loop, fast  # the next seed needs their memory
            gc.collect()
    log.info(
        "Finished at step %d. Look at the result: ponoms demo %s",
        run.config.steps,
        shlex.quote(str(folder)),
    )


def _check_machine(config: TrainConfig, world: World) -> None:
    if config.tensorboard:
        require_tensorboard()
    if world.size > 1 and config.norm == "syncbatch" and world.device.type != "cuda":
        raise PonomsError("--norm syncbatch needs GPUs across processes; use --norm instance.")
    if world.size > 1 and config.norm == "batch":
        log.warning("--norm batch normalises in each process apart; syncbatch joins them.")


def _epochs_as_steps(config: TrainConfig, data: Dataset, world: World) -> TrainConfig:
    if config.epochs is None or config.method is None:
        return config
    per_step = config.batch_size * METHODS[config.method].batches_per_step * world.size
    return config.changed(steps=math.ceil(config.epochs * data.epoch_length / per_step))


def _saved_so_far(run: Member, data: Dataset) -> tuple[Dataset, int]:
    """The data with the bands and ranges that the run began with, and the furthest step saved."""
    reached, fingerprints = 0, {data.fingerprint}
    for member in run.family():
        if saved := SavedState.read(member.folder):
            data = replace(data, a=saved.spec.a, b=saved.spec.b)
            reached = max(reached, saved.spec.step)
            fingerprints.add(saved.data_fingerprint)
    if len(fingerprints) > 1:
        log.warning("The training files have changed since the last save; using them as they are.")
    return data, reached


def _is_finished(seed: Member) -> bool:
    saves = [SavedState.read(twin.folder) for twin in seed.twins()]
    return all(saved and saved.spec.step == seed.config.steps for saved in saves)


def _settle_length(run: Member, loop: Loop | None, reached: int, world: World) -> Member:
    """Fix the step count and store it, so that all twins, seeds and later resumes share it."""
    config = run.config
    if config.minutes is not None and loop is not None:
        steps = max(1, round(config.minutes * 60 / config.seeds / loop.seconds_per_step()))
        log.info("%g minutes are about %d steps here.", config.minutes, steps)
        run = Member(run.folder, config.changed(steps=steps))
    if (run.config.steps or 0) < reached:
        raise PonomsError(
            f"{run.folder} has reached step {reached}, beyond a length of {run.config.steps} "
            "steps. Give the whole length, not the part to add."
        )
    if world.writes:
        for member in run.family():
            write_toml(member.folder / CONFIG_FILE, member.config)
    return run


@contextmanager
def _naming_remedies(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename or folder}: {error.strerror or error}."
        raise PonomsError(f"{cause} The last save is intact. {_how_to_resume(folder)}") from error
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise PonomsError(
            "Out of memory. Lower --batch-size, --size or --width, or train without --twin."
        ) from error


def _how_to_resume(folder: Path) -> str:
    return f"Go on with: ponoms resume {shlex.quote(str(folder))}"
