"""Each visitor has one job at a time, which a newer one stops. Visitors take turns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MOST_AT_ONCE = 3  # so that a long image holds up no short one
LOOK_SECONDS = 0.1


class Cancelled(BaseException):
    """It passes the handlers that keep an error to its file."""


@dataclass(eq=False)
class VisitorJob:
    number: int = 0  # a visitor's later jobs have higher ones
    is_stopped: bool = False
    share: float | None = None  # of it that is done, if that is known
    doing: str = ""

    def check(self, *_: object) -> None:
        """Also a hook for a network's layers."""
        if self.is_stopped:
            raise Cancelled

    def report(self, doing: str, done: float, total: int) -> None:
        self.check()
        self.doing, self.share = doing, done / total


class Jobs:
    def __init__(self) -> None:
        self._newest: dict[str, VisitorJob] = {}
        self._line: list[VisitorJob] = []
        self._changed = threading.Condition()

    def supersede(self, visitor: str, number: int) -> VisitorJob:
        """Calls can overtake each other, so the new job may be the one that is stopped."""
        job = VisitorJob(number)
        with self._changed:
            older, self._newest[visitor] = sorted(
                (self._newest.get(visitor, VisitorJob(-1)), job), key=lambda x: x.number
            )
        older.is_stopped = True
        return job

    def of(self, visitor: str) -> VisitorJob:
        return self._newest.get(visitor, VisitorJob())

    def are_done(self) -> bool:
        return not self._line

    def stop_all(self) -> None:
        for job in [*self._newest.values()]:
            job.is_stopped = True

    @contextmanager
    def turn(self, job: VisitorJob) -> Iterator[None]:
        """In the order of asking. A stopped job gives up its place at once."""
        try:
            with self._changed:
                self._line.append(job)
                while job not in [x for x in self._line if not x.is_stopped][:MOST_AT_ONCE]:
                    job.check()
                    self._changed.wait(LOOK_SECONDS)
            yield
        finally:
            with self._changed:
                self._line.remove(job)
                self._changed.notify_all()
