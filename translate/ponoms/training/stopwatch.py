"""Each twin's own training time, measured without making the host wait for the GPU."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch


class Stopwatch:
    def __init__(self, device: torch.device, seconds: float = 0.0) -> None:
        self.on_cuda, self._seconds = device.type == "cuda", seconds
        self._spans: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        if self.on_cuda:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            yield
            end.record()
            self._spans.append((start, end))
        else:
            began = time.perf_counter()
            yield
            self._seconds += time.perf_counter() - began

    def seconds(self) -> float:
        for start, end in self._spans:
            end.synchronize()
            self._seconds += start.elapsed_time(end) / 1000
        self._spans.clear()
        return self._seconds


def seconds_per_call(work: Callable[[], object], device: torch.device, repeats: int = 2) -> float:
    """Time it by the median of three rounds, after a round of warming up."""
    rounds = []
    for _ in range(4):
        began = time.perf_counter()
        for _ in range(repeats):
            work()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        rounds.append((time.perf_counter() - began) / repeats)
    return statistics.median(rounds[1:])
