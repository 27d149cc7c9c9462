"""Running a method's step: precision, batched passes, two streams and the optimiser updates."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ponoms.layers.norms import mixes_samples
from ponoms.methods.step_tools import Result
from ponoms.training.blanking import blanked
from ponoms.training.learner import Learner


@dataclass(frozen=True)
class Acceleration:
    """With everything off, this is the plain step that the others are tested against."""

    batch_passes: bool = False
    bf16: bool = False
    streams: bool = False
    compile: bool = False
    graph: bool = False


class RunStep(Protocol):
    terms: list[str]

    def __call__(self, real_a: Tensor, real_b: Tensor, mask: Tensor | None = None) -> Tensor:
        """Learn from a batch. Gives the loss terms as one tensor, in the order of `terms`."""


class Step:
    def __init__(self, learner: Learner, how: Acceleration) -> None:
        self.learner, self.how, self.device = learner, how, learner.world.device
        self.terms: list[str] = []
        self.mask: Tensor | None = None
        # Batch norms would mix the batched passes, and race for their statistics on two streams.
        independent = not mixes_samples(learner.method)
        self.batch_passes = how.batch_passes and independent
        self.second_stream = torch.cuda.Stream() if how.streams and independent else None
        if self.second_stream is not None:  # both streams add to the same gradients, on purpose
            torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)

    def __call__(self, real_a: Tensor, real_b: Tensor, mask: Tensor | None = None) -> Tensor:
        # Only CUDA keeps a batch alive until it is copied; MPS would read freed memory.
        in_background = self.device.type == "cuda"
        real_a, real_b = (x.to(self.device, non_blocking=in_background) for x in (real_a, real_b))
        self.mask = None if mask is None else mask.to(self.device, non_blocking=in_background)
        eagerly = nullcontext() if self.how.compile else torch.compiler.set_stance("force_eager")
        with eagerly, self._precision(reduced=True), blanked(self.learner.method, self.mask):
            losses = self.learner.method.step(real_a, real_b, self)
        self.learner.update_average()
        self.terms = list(losses)
        return torch.stack([loss.detach().float() for loss in losses.values()])

    def update(self, group: str, loss: Tensor) -> None:
        members, optimisers = self.learner.groups[group], self.learner.optimisers[group].values()
        with self._precision(reduced=False):
            for optimiser in optimisers:
                optimiser.zero_grad()
            loss.backward(inputs=members.parameters)
            self.learner.world.average([p.grad for p in members.parameters if p.grad is not None])
            if members.clip is not None:
                torch.nn.utils.clip_grad_norm_(members.parameters, members.clip)
            for optimiser in optimisers:
                optimiser.step()

    def each(self, network: Callable[[Tensor], Any], *inputs: Tensor) -> list[Any]:
        if not self.batch_passes:
            return [network(x) for x in inputs]
        joined = network(torch.cat(inputs))
        return [_part(joined, index, len(inputs)) for index in range(len(inputs))]

    def both(
        self, first: Callable[[], Result], second: Callable[[], Result]
    ) -> tuple[Result, Result]:
        if self.second_stream is None:
            return first(), second()
        main = torch.cuda.current_stream()
        self.second_stream.wait_stream(main)
        try:
            first_result = first()
            with torch.cuda.stream(self.second_stream):
                second_result = second()
        except BaseException:
            with suppress(RuntimeError):  # no capture can end while a stream is astray
                main.wait_stream(self.second_stream)
            raise
        main.wait_stream(self.second_stream)
        return first_result, second_result

    def _precision(self, reduced: bool) -> AbstractContextManager[object]:
        if not self.how.bf16:
            return nullcontext()
        # Cached casts would outlive an update, and a graph would replay stale weights.
        return torch.autocast(self.device.type, torch.bfloat16, reduced, cache_enabled=False)


def _part(result: Any, index: int, parts: int) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.chunk(parts)[index], result)
