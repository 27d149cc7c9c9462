"""Progress bars and messages that do not garble each other."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from ponoms.basics.errors import PonomsError, as_flag, worded

log = logging.getLogger("ponoms")


# A callback is given how much is done and how much there is. Returning False cancels the work.
Callback = Callable[[float, int], object]
Progress = bool | Callback


class Cancelled(PonomsError):
    """A progress callback returned False."""


def tell(callback: Callback | None, done: float, total: int) -> None:
    if callback and callback(done, total) is False:
        raise Cancelled("Cancelled.")


@contextmanager
def counting(
    total: int, title: str, unit: str, progress: Progress
) -> Iterator[Callable[[int], None]]:
    """Give a function that counts work as done, on a bar or for a callback."""
    done, callback = 0, progress if callable(progress) else None

    def count(more: int) -> None:
        nonlocal done
        done += more
        bar.update(more)
        tell(callback, done, total)

    with progress_bar(total, title, unit, hidden=progress is not True) as bar:
        count(0)
        yield count


def progress_bar(total: int, title: str, unit: str, hidden: bool = False, **options: Any) -> tqdm:
    """Silent where warnings are, as on all ranks but the first; sparse in a log file."""
    terminal = sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=title,
        unit=unit,
        dynamic_ncols=True,
        mininterval=0.2 if terminal else 10,
        delay=0 if options.get("leave", True) else 2,
        disable=hidden or not log.isEnabledFor(logging.WARNING),
        **options,
    )


class _AboveBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage() if record.args else worded(record.msg, as_flag)
        if record.levelno >= logging.WARNING:
            tqdm.write(f"warning: {text}", sys.stderr)
        else:
            tqdm.write(text, sys.stdout)
            sys.stdout.flush()


def show_messages() -> None:
    """In the command line's words."""
    log.handlers = [_AboveBars()]
    log.setLevel(logging.INFO)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Drop repeated warnings, for work that may start over or meet a file again."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if text in seen:
            return False
        seen.add(text)
        return True

    loggers = [
        logging.getLogger(x) for x in logging.root.manager.loggerDict if x.startswith("ponoms.")
    ]
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
