"""Making any method's step fast: adding one speedup after another, and keeping those that work."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import torch

from ponoms.basics.devices import failure_of, has_bfloat16, is_out_of_memory, tf32
from ponoms.basics.errors import Phrase, PonomsError, first_line, setting
from ponoms.data.batches import Batch
from ponoms.settings.training import TrainConfig
from ponoms.training.compiling import compile_regions, repays_compiling
from ponoms.training.cpu_check import require_agreement_with_cpu
from ponoms.training.graphs import GraphedStep
from ponoms.training.learner import Learner
from ponoms.training.self_check import Reference
from ponoms.training.step import Acceleration, RunStep, Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Speedup:
    name: str  # in `Acceleration`
    title: str
    setting: str
    fragile: bool = False  # it is tried before the run even without the self-check


SPEEDUPS = (
    Speedup("batch_passes", "Batching the passes", "batch_passes"),
    Speedup("bf16", "bfloat16", "bf16"),
    Speedup("streams", "A second stream", "streams"),
    Speedup("compile", "torch.compile", "compile", fragile=True),
    Speedup("graph", "A CUDA graph", "cuda_graph", fragile=True),
)


@dataclass(frozen=True)
class Accelerated:
    steps: list[RunStep]  # one for each learner
    how: Acceleration
    faults: dict[Speedup, str]  # why each speedup that was wanted is not used


def choose_acceleration(config: TrainConfig, device: torch.device) -> Acceleration:
    on_cuda = device.type == "cuda"
    worth_compiling = on_cuda and repays_compiling(config)
    return Acceleration(
        batch_passes=config.batch_passes,
        bf16=config.bf16 and (on_cuda or config.cpu_bf16) and has_bfloat16(device),
        streams=on_cuda and config.streams,
        compile=worth_compiling if config.compile is None else config.compile,
        graph=on_cuda and config.cuda_graph,
    )


@contextmanager
def accelerated(
    learners: list[Learner], wanted: Acceleration, batches: Sequence[Batch], check: bool
) -> Iterator[Accelerated]:
    """Yield the quickest steps that work here, alike for all twins and ranks.

    The learners' state is left as it was. `check` compares each speedup with the plain step.
    """
    with ExitStack() as stack:
        stack.enter_context(tf32(learners[0].spec.suits_low_precision))
        stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        how, faults = Acceleration(), {}
        _tune_kernels(how, wanted)
        if check and learners[0].world.device.type != "cpu":
            log.info("Checking a step on this device against one on the CPU.")
            require_agreement_with_cpu(learners[-1], batches[0])
        references = _references(learners, batches) if check else []
        steps: list[RunStep] = []
        for speedup in [speedup for speedup in SPEEDUPS if getattr(wanted, speedup.name)]:
            trial = replace(how, **{speedup.name: True})
            _tune_kernels(trial, wanted)
            with ExitStack() as graphs:
                steps, fault = _try(speedup, trial, learners, batches[0], references, graphs)
                if fault is None:
                    how = trial
                    stack.enter_context(graphs.pop_all())
            if fault is not None:
                steps, faults[speedup] = [], fault
                wanted = replace(wanted, **{speedup.name: False})
                off = setting(speedup.setting, False)
                log.warning(Phrase("{} {}; going on without ({}).", speedup.title, fault, off))
        references.clear()
        torch.backends.cudnn.benchmark = True
        yield Accelerated(steps or [_fitted_step(each, how) for each in learners], how, faults)


def _fitted_step(learner: Learner, how: Acceleration) -> Step:
    """Make a learner's step. That can move its weights, which no CUDA graph survives."""
    learner.set_memory_format(_suits_channels_last(how, learner.world.device))
    if how.bf16 and learner.method.frozen.dino is not None:
        learner.method.frozen.dino.prepare_for_bfloat16()
    return Step(learner, how)


def _suits_channels_last(how: Acceleration, device: torch.device) -> bool:
    """Tell if channels-last is quicker. On a GPU it is only if it is compiled."""
    return how.bf16 and (how.compile or device.type == "cpu")


def _tune_kernels(how: Acceleration, wanted: Acceleration) -> None:
    """Keep cuDNN's slow search for the type and layout that the run will have."""
    torch.backends.cudnn.benchmark = (how.bf16, how.compile) == (wanted.bf16, wanted.compile)


def _references(learners: list[Learner], batches: Sequence[Batch]) -> list[Reference]:
    note = "Checking the fast step against the plain one ({self_check} skips it)."
    log.info(Phrase(note, self_check=False))
    try:
        return [Reference(learner, batches) for learner in learners]
    except torch.OutOfMemoryError:
        log.warning("The plain step does not fit in memory, so the fast one goes unchecked.")
        return []


def _try(
    speedup: Speedup,
    how: Acceleration,
    learners: list[Learner],
    example: Batch,
    references: list[Reference],
    graphs: ExitStack,
) -> tuple[list[RunStep], str | None]:
    steps: list[RunStep] = []
    fault = None
    try:
        if speedup.name == "compile":
            compile_regions([learner.method for learner in learners])
        for learner in learners:
            steps.append(step := _fitted_step(learner, how))
            if how.graph:
                with learner.undone():
                    steps[-1] = graphs.enter_context(closing(GraphedStep(step, example)))
            elif speedup.fragile and not references:
                with learner.undone():
                    step(*example)
        # A graph that ignored its inputs would pass on the batch that it was captured with.
        replays = 2 if how.graph else 1
        pairs = zip(references, steps, strict=False)
        if found := [text for ref, step in pairs if (text := ref.disagreement(step, replays))]:
            fault = f"disagrees with the plain step here ({found[0]})"
    except Exception as error:  # compilers and drivers fail in every way
        if is_out_of_memory(error):
            raise
        fault = f"is not possible here ({first_line(error)})"
        if failure_of(learners[0].world.device):
            raise PonomsError(
                f"{speedup.title} {fault}, and has left the device unusable.",
                Phrase("Run again with {}.", setting(speedup.setting, False)),
            ) from error
    return steps, next(filter(None, learners[0].world.gather(fault)), None)
