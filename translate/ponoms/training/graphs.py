"""A whole step as one CUDA graph."""

import gc
import warnings
from contextlib import suppress

import torch
from torch import Tensor

from ponoms.data.batches import Batch
from ponoms.training.step import Step

WARM_UP_STEPS = 3


class GraphedStep:
    def __init__(self, step: Step, example: Batch) -> None:
        self.step = step  # the graph points into its memory
        self.inputs = [x.to(step.device, copy=True) for x in example if x is not None]
        self.graph = torch.cuda.CUDAGraph()
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        try:
            with torch.cuda.stream(side):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*capturable=True")
                    for _ in range(WARM_UP_STEPS):
                        step(*self.inputs)
                self.losses = self._capture()
        finally:
            main.wait_stream(side)
        self.terms = step.terms

    def __call__(self, real_a: Tensor, real_b: Tensor, mask: Tensor | None = None) -> Tensor:
        given = [x for x in (real_a, real_b, mask) if x is not None]
        for fixed, batch in zip(self.inputs, given, strict=True):
            fixed.copy_(batch, non_blocking=True)
        self.graph.replay()
        return self.losses

    def close(self) -> None:
        """Free the graph at once, since a traceback can keep this object alive for long."""
        self.graph.reset()

    def _capture(self) -> Tensor:
        """Capture the step. `torch.cuda.graph` would hide a failure's cause and keep its stream."""
        self.step.learner.method.zero_grad()
        torch.cuda.synchronize()
        gc.collect()  # freeing an older graph in the middle of a capture would spoil it
        torch.cuda.empty_cache()
        random = torch.cuda.default_generators[torch.cuda.current_device()]
        spare = random.clone_state()
        try:
            # Other threads, such as NCCL's watchdog, may call CUDA meanwhile.
            self.graph.capture_begin(capture_error_mode="thread_local")
            losses = self.step(*self.inputs)
            self.graph.capture_end()
        except BaseException:
            with suppress(RuntimeError):
                if torch.cuda.is_current_stream_capturing():
                    self.graph.capture_end()
            with suppress(RuntimeError):
                self.close()
            # torch 2.11 leaves the generator in capture mode (pytorch 171263).
            random.graphsafe_set_state(spare)
            raise
        return losses
