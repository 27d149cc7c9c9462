"""Turning Ctrl-C, SIGTERM and a hang-up into a request that the loop honours between steps."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class Stopped(KeyboardInterrupt):
    """Work stopped in good order at a signal's request."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@dataclass
class StopRequest:
    signal_number: int = 0


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """Any of the signals unwinds the stack, so that half-written files are removed."""

    def stop(number: int, frame: object) -> None:
        raise Stopped("Interrupted.", number)

    with _handled_by(stop):
        yield


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()

    def note(number: int, frame: object) -> None:
        if request.signal_number == number == signal.SIGINT:  # the second Ctrl-C does not wait
            raise KeyboardInterrupt
        request.signal_number = number

    with _handled_by(note):
        yield request


@contextmanager
def _handled_by(handle: Callable[[int, object], None]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no hang-up, and under nohup it is meant to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handle) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
