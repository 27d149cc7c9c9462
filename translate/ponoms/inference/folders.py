"""Translating many files, with reading and writing on threads beside the network."""

import errno
import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ponoms.basics.prefetch import IO_THREADS, prefetched
from ponoms.basics.progress import progress_bar
from ponoms.inference.conveyor import Conveyor, Transfer, cause_of
from ponoms.inference.destinations import Task
from ponoms.inference.job import Job
from ponoms.inference.ledger import Ledger, digest_of
from ponoms.media.reading import open_source
from ponoms.media.source import Limit, TooManyPixels, UnreadableImage

log = logging.getLogger(__name__)

# Larger images are read and written one at a time, or those in the queues would fill the memory.
MOST_MEGAPIXELS_QUEUED = 16


@dataclass
class Tally:
    translated: int = 0
    skipped: int = 0
    stale: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass(eq=False)
class _File(Transfer):
    path: Path = Path()
    digest: str = ""  # of the input
    large: bool = False


@dataclass(frozen=True)
class FolderJob:
    """Whatever goes wrong with one file, it is named and the rest go on."""

    job: Job
    ledger: Ledger
    overwrite: bool
    max_megapixels: float

    def run(self, tasks: list[Task]) -> Tally:
        tally = Tally()
        pending = tasks if self.overwrite else [t for t in tasks if self._is_pending(t, tally)]
        queued = min(self.max_megapixels, MOST_MEGAPIXELS_QUEUED)
        opened = prefetched(lambda task: (task, self._opened(task, queued)), pending)
        files = (
            self._opened(task, self.max_megapixels, large=True)
            if isinstance(file.error, TooManyPixels)
            else file
            for task, file in opened
        )
        with (
            progress_bar(len(pending), "Translating", "file") as bar,
            closing(Conveyor(self.job).run(files)) as handed_over,
        ):
            for file in _when_written(handed_over):
                self._count(file, tally)
                bar.update()
        return tally

    def _is_pending(self, task: Task, tally: Tally) -> bool:
        # Unlike Path's, this one takes a name that is too long for absent.
        present = [path for path in task.outputs if os.path.exists(path)]  # noqa: PTH110
        try:
            stale = {
                path: why for path in present if (why := self.ledger.why_stale(task.source, path))
            }
        except OSError:  # reading the input will name the cause
            return True
        for path, why in stale.items():
            log.warning("%s is stale: %s.", path, why)
        done = len(present) == len(task.outputs)
        tally.stale += bool(stale)
        tally.skipped += done and not stale
        return not (done or stale)

    def _opened(self, task: Task, megapixels: float, large: bool = False) -> _File:
        wanted = [x if self.overwrite or not os.path.exists(x) else None for x in task.outputs]  # noqa: PTH110
        file, options = _File(wanted, path=task.source, large=large), self.job.options
        limit = Limit(megapixels, options.resize)
        try:
            file.digest = digest_of(task.source)
            file.source = open_source(
                task.source, limit, self.job.network.source.stack, options.level
            )
        except (UnreadableImage, OSError, MemoryError) as error:
            file.error = error
        return file

    def _count(self, file: _File, tally: Tally) -> None:
        if isinstance(file.error, OSError) and file.error.errno == errno.ENOSPC:
            raise file.error  # every later file would fail too
        if file.error is None:
            tally.translated += 1
            for sink in file.sinks.values():
                self.ledger.note(file.digest, sink.path)
        else:
            tally.failures.append(f"{file.path}: {cause_of(file.error)}")
            log.warning("%s", tally.failures[-1])


def _when_written(files: Iterator[_File]) -> Iterator[_File]:
    """A few small ones are written at once, while the network goes on."""
    writing: deque[_File] = deque()
    for file in files:
        writing.append(file)
        while writing and (
            len(writing) > (0 if file.large else IO_THREADS) or writing[0].is_over()
        ):
            yield _written(writing.popleft())
    yield from map(_written, writing)


def _written(file: _File) -> _File:
    file.wait()
    return file
