"""One allowance of memory for the networks of all jobs together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ponoms.web.jobs import LOOK_SECONDS


class MemoryBudget:
    def __init__(self, bytes: float) -> None:
        self.bytes, self._claims, self._changed = bytes, list[float](), threading.Condition()

    @contextmanager
    def claimed(self, check: Callable[[], None], bytes: float) -> Iterator[None]:
        """Wait until there is room. `check` stops the wait by raising."""
        with self._changed:
            while self._claims and sum(self._claims) + bytes > self.bytes:
                check()
                self._changed.wait(LOOK_SECONDS)
            self._claims.append(bytes)
        try:
            yield
        finally:
            with self._changed:
                self._claims.remove(bytes)
                self._changed.notify_all()
