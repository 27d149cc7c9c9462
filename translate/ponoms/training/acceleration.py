"""Making any method's step fast on CUDA: compiled regions inside one CUDA graph."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ponoms.devices import has_bfloat16
from ponoms.errors import first_line
from ponoms.files import cache_folder
from ponoms.methods.judges import Judges
from ponoms.networks.blocks import Region
from ponoms.training.config import TrainConfig
from ponoms.training.learner import Learner
from ponoms.training.step import Acceleration, Step

log = logging.getLogger(__name__)

Batch = tuple[Tensor, Tensor]
RunStep = Callable[[Tensor, Tensor], Tensor]

WARM_UP_STEPS = 3
# Compiling takes a minute or so. About this much work wins it back, in images of 256 px.
IMAGES_WORTH_COMPILING = 10_000
MINUTES_WORTH_COMPILING = 3


def choose_acceleration(config: TrainConfig, device: torch.device) -> Acceleration:
    if device.type != "cuda":
        bf16 = config.bf16 and config.cpu_bf16 and has_bfloat16(device)
        return Acceleration(
            batch_passes=True,
            bf16=bf16,
            channels_last=bf16,
            shared_views=device.type == "cpu",
            compile=bool(config.compile),
        )
    bf16 = config.bf16 and has_bfloat16(device)
    compile = repays_compiling(config) if config.compile is None else config.compile
    return Acceleration(
        batch_passes=True,
        bf16=bf16,
        channels_last=bf16 and compile,
        streams=config.streams,
        compile=compile,
        graph=config.cuda_graph,
    )


def accelerated_judges(config: TrainConfig, device: torch.device, how: Acceleration) -> Judges:
    judges = Judges.for_recipe(config, device)
    if how.bf16 and judges.dino is not None:
        judges.dino.prepare_for_bfloat16()
    return judges.remembering() if how.shared_views else judges


def repays_compiling(config: TrainConfig) -> bool:
    if config.steps is None:
        return (config.minutes or 0) >= MINUTES_WORTH_COMPILING
    images = config.steps * config.batch_size * config.seeds * (2 if config.twin else 1)
    return images * (config.size / 256) ** 2 >= IMAGES_WORTH_COMPILING


def accelerate(step: Step, acceleration: Acceleration, example: Batch) -> RunStep:
    """The quickest form of the step that works here. The learner's state is left as it was."""
    if step.device.type == "cuda":
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")
        warnings.filterwarnings("ignore", ".*capturable=True")  # warming up is outside the graph
        if step.second_stream is not None:  # both streams add to the same gradients, on purpose
            torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)
    if acceleration.compile:
        regions = _compile_regions(step.learner)
        with _or_without("torch.compile", lambda: _uncompile(regions)), undone(step.learner):
            step(*example)
    if acceleration.graph:
        with _or_without("A CUDA graph", torch.cuda.synchronize), undone(step.learner):
            return GraphedStep(step, example)
    return step


class GraphedStep:
    def __init__(self, step: Step, example: Batch) -> None:
        self.step = step  # the graph points into its memory
        self.inputs = [x.to(step.device, copy=True) for x in example]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                step(*self.inputs)
        torch.cuda.current_stream().wait_stream(stream)
        step.learner.method.zero_grad()
        self.graph = torch.cuda.CUDAGraph()
        # Other threads, such as NCCL's watchdog, may call CUDA meanwhile.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.losses = step(*self.inputs)

    def __call__(self, real_a: Tensor, real_b: Tensor) -> Tensor:
        for fixed, batch in zip(self.inputs, (real_a, real_b), strict=True):
            fixed.copy_(batch, non_blocking=True)
        self.graph.replay()
        return self.losses


@contextmanager
def undone(learner: Learner) -> Iterator[None]:
    """Steps taken in here leave no trace."""
    before = {key: tensor.to("cpu", copy=True) for key, tensor in learner.state_dict().items()}
    try:
        yield
    finally:
        learner.load_state_dict(before)


@contextmanager
def _or_without(feature: str, clean_up: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # compilers and drivers fail in every way
        clean_up()
        log.warning("%s is not possible here (%s); going on without.", feature, first_line(error))


def _compile_regions(learner: Learner) -> list[Region]:
    log.info("Compiling; the first time takes a minute or two (--no-compile skips it).")
    # The default place is under /tmp, which a reboot empties.
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder("compiled"))
    # A region's code is compiled anew for each width, batch size and twin.
    torch._dynamo.config.recompile_limit = 256
    torch._dynamo.config.accumulated_recompile_limit = 2048
    networks = [learner.method, *learner.method.judges.networks()]
    regions = [region for network in networks for region in _outermost_regions(network)]
    for region in regions:
        if "forward" not in vars(region):  # twins share their judges
            vars(region)["forward"] = torch.compile(region.forward, dynamic=False)
    return regions


def _uncompile(regions: list[Region]) -> None:
    for region in regions:
        vars(region).pop("forward", None)


def _outermost_regions(module: nn.Module) -> Iterator[Region]:
    if isinstance(module, Region):
        yield module
    else:
        for child in module.children():
            yield from _outermost_regions(child)
