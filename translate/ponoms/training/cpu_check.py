"""Comparing the plain step on a device with the same step on the CPU.

A device's faulty kernel spoils its plain step and its fast one alike, so only this can find it.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.batches import Batch
from ponoms.training.learner import Learner
from ponoms.training.self_check import Reference
from ponoms.training.step import Acceleration, Step
from ponoms.training.world import World

CPU = torch.device("cpu")
MOST_IMAGES = 2  # a GPU's batch would take the CPU minutes
DRAWS = (torch.rand, torch.randn, torch.randint, torch.randperm)
DRAWS_LIKE = (torch.rand_like, torch.randn_like)


class _DrawnOnCpu(TorchFunctionMode):
    """Each kind of device has random numbers of its own."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function in DRAWS:
            device = kwargs.pop("device", CPU)
            return function(*args, **kwargs).to(device)
        if function in DRAWS_LIKE:
            return function(args[0].cpu(), **kwargs).to(args[0].device)
        return function(*args, **kwargs)


def require_agreement_with_cpu(learner: Learner, batch: Batch) -> None:
    device, frozen = learner.world.device, learner.method.frozen
    config = learner.config.changed(batch_size=min(learner.config.batch_size, MOST_IMAGES))
    on_cpu = replace(
        frozen,
        dino=frozen.dino and copy.deepcopy(frozen.dino).cpu(),
        lpips=frozen.lpips and copy.deepcopy(frozen.lpips).cpu(),
    )
    ours = Learner(config, learner.spec, frozen, World(device))
    theirs = Learner(config, learner.spec, on_cpu, World(CPU))
    batch = Batch(*(x if x is None else x[: ours.samples_per_step] for x in batch))  # type: ignore[arg-type]
    with _DrawnOnCpu():
        reference = Reference(theirs, [batch])
        fault = reference.disagreement(Step(ours, Acceleration()), learner=ours)
    if fault:
        raise PonomsError(
            f"A step on {device} disagrees with the same step on the CPU ({fault}), so this "
            f"device would train wrongly with torch {torch.__version__}.",
            Phrase(
                "Try another torch, or use {device}; {self_check} goes on all the same.",
                device="cpu",
                self_check=False,
            ),
        )
