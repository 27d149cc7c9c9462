"""The processes that train together under torchrun; usually just this one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed

from ponoms.basics.devices import choose_device


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def average(self, tensors: list[Tensor]) -> None:
        """Average them over the ranks, in place and in one message."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            parts = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
            shaped = [part.view(t.shape) for part, t in zip(parts, tensors, strict=True)]
            torch._foreach_copy_(tensors, shaped)

    def gather(self, value: Any) -> list[Any]:
        """Collect every rank's value. This is also a barrier."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values


@contextmanager
def joined_world(device_name: str) -> Iterator[World]:
    """Join the other processes. Close every CUDA graph inside, or NCCL hangs (pytorch 115388)."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    device = choose_device(device_name, int(os.environ["LOCAL_RANK"]) if size > 1 else None)
    if device.type == "cuda":
        device = torch.device("cuda", device.index or 0)
        torch.cuda.set_device(device)
    if size == 1:
        yield World(device)
        return
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        world = World(
            device if device.type == "cuda" else torch.device("cpu"), distributed.get_rank(), size
        )
        if not world.writes:
            logging.getLogger("ponoms").setLevel(logging.ERROR)
        yield world
        world.gather("no rank leaves until the files are written")
    finally:
        if ours:
            distributed.destroy_process_group()
