"""Standard output and error that can go away, as with `| head` or a dropped ssh."""

import os
import signal
import sys
from io import TextIOWrapper
from typing import Any, ClassVar, TextIO


class Guarded:
    """When nobody reads it any more, that acts as SIGTERM, and what follows is dropped."""

    has_signalled: ClassVar[bool] = False

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            if not Guarded.has_signalled:
                Guarded.has_signalled = True
                signal.raise_signal(signal.SIGTERM)
        return len(text)


def guard_output() -> None:
    for name in ("stdout", "stderr"):
        stream: Any = getattr(sys, name) or open(os.devnull, "w")  # noqa: PTH123, SIM115
        if isinstance(stream, TextIOWrapper):  # a name or an arrow must not crash a narrow terminal
            stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, Guarded(stream))
