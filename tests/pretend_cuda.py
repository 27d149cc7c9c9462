"""CUDA's streams and graphs, modelled on CPU tensors."""

import bisect
import weakref
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class Stream:
    def __init__(self, cuda):
        self.cuda, self.waited_until = cuda, {}
        cuda.streams.append(self)

    def wait_stream(self, other):
        self.cuda.clock += 1
        self.waited_until[other] = self.cuda.clock

    def has_waited(self, other, time):
        return other is self or self.waited_until.get(other, 0) >= time


class Graph(TorchDispatchMode):
    """Replays the captured operations on the captured memory, and runs no Python of the step."""

    def __init__(self, cuda):
        super().__init__()
        self.cuda, self.calls = cuda, []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        results = operation(*arguments, **(options or {}))
        if operation.namespace == "aten" and not operation.is_view:
            self.calls.append((operation, arguments, options or {}, tensors_in(results)))
        return results

    def capture_begin(self, capture_error_mode):
        self.began = self.cuda.clock
        self.cuda.capturing = self.cuda.random.in_capture_mode = True
        self.cuda.live_graphs.add(self)
        self.cuda.captures += 1
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        self.cuda.capturing, own = False, self.cuda.current
        forks = {stream: stream.waited_until.get(own, 0) for stream in self.cuda.streams}
        if any(time > self.began and not own.has_waited(s, time) for s, time in forks.items()):
            raise RuntimeError("capturing stream has unjoined work")
        if self.cuda.spoilt:
            raise RuntimeError("operation failed due to a previous error during capture")
        self.cuda.random.in_capture_mode = False  # as in torch 2.11, only after a success

    @torch.no_grad()
    def replay(self):
        assert self in self.cuda.live_graphs
        for operation, arguments, options, places in self.calls:
            results = tensors_in(operation(*arguments, **options))
            for place, result in zip(places, results, strict=True):
                if place.data_ptr() != result.data_ptr():
                    place.copy_(result)

    def reset(self):
        self.cuda.live_graphs.discard(self)


class PretendCuda:
    def __init__(self, monkeypatch):
        self.clock, self.streams, self.captures = 0, [], 0
        self.main = self.current = Stream(self)
        self.switches = [(0, self.main)]  # by autograd's count of nodes
        self.live_graphs, self.capturing, self.spoilt = set(), False, False
        self.random = SimpleNamespace(in_capture_mode=False)
        self.random.clone_state = lambda: {"in_capture_mode": self.random.in_capture_mode}
        self.random.graphsafe_set_state = vars(self.random).update
        stand_ins = {
            "Stream": lambda: Stream(self),
            "CUDAGraph": lambda: Graph(self),
            "stream": self.on,
            "current_stream": lambda: self.current,
            "is_current_stream_capturing": lambda: self.capturing,
            "default_generators": [self.random],
            "current_device": lambda: 0,
            "synchronize": lambda: None,
        }
        for name, stand_in in stand_ins.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)

    @contextmanager
    def on(self, stream):
        before = self.current
        self._switch(stream)
        try:
            yield
        finally:
            self._switch(before)

    def stream_of(self, node):
        """A backward operation runs on the stream of its forward one."""
        if node is None or "AccumulateGrad" in node.name():
            return self.current
        index = bisect.bisect_right(self.switches, node._sequence_nr(), key=lambda pair: pair[0])
        return self.switches[index - 1][1]

    def _switch(self, stream):
        self.current = stream
        self.switches.append((torch.autograd._get_sequence_nr(), stream))


@dataclass
class Memory:
    owner: Stream
    made_at: int
    made_by: str
    guest: Stream | None = None
    visited_at: int = 0


class RaceFinder(TorchDispatchMode):
    """Finds memory that one stream reads before the other has written it, or that its own stream
    may hand out again while the other still uses it. Autograd looks after gradients."""

    def __init__(self, cuda, monkeypatch):
        super().__init__()
        self.cuda, self.memory, self.freed = cuda, {}, []
        self.races, self.busy = set(), set()
        backward = torch.Tensor.backward

        def fenced_backward(loss, **options):
            for stream in cuda.streams:
                stream.wait_stream(cuda.current)
            backward(loss, **options)
            for stream in cuda.streams:
                cuda.current.wait_stream(stream)

        monkeypatch.setattr(torch.Tensor, "backward", fenced_backward)

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        results = operation(*arguments, **(options or {}))
        if operation.is_view:
            return results
        self.cuda.clock += 1
        node = torch._C._current_autograd_node()
        stream, now = self.cuda.stream_of(node), self.cuda.clock
        self.busy.add(stream)
        for memory in self.freed:
            if memory.owner is stream and not stream.has_waited(memory.guest, memory.visited_at):
                self.races.add(f"{memory.made_by} freed too early")
        self.freed = [memory for memory in self.freed if memory.owner is not stream]

        used = {tensor.untyped_storage()._cdata for tensor in tensors_in(arguments, options)}
        for memory in filter(None, map(self.memory.get, used)):
            if memory.owner is not stream:
                memory.guest, memory.visited_at = stream, now
                if node is None and not stream.has_waited(memory.owner, memory.made_at):
                    self.races.add(f"{memory.made_by} read too early")
        if node is None and "ones_like" not in str(operation):  # that one starts a backward pass
            for storage in (tensor.untyped_storage() for tensor in tensors_in(results)):
                if storage._cdata not in used and storage._cdata not in self.memory:
                    self.memory[storage._cdata] = Memory(stream, now, str(operation))
                    weakref.finalize(storage, self._free, storage._cdata)
        return results

    def _free(self, key):
        if (memory := self.memory.pop(key)).guest is not None:
            self.freed.append(memory)
