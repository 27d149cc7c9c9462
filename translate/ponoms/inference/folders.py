"""Translating many files, with reading and writing on threads beside the network."""

import errno
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

from ponoms.basics.errors import PonomsError, first_line
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.inference.destinations import Task
from ponoms.inference.job import Job
from ponoms.inference.ledger import Ledger, digest_of
from ponoms.media.picture import Picture
from ponoms.media.reading import TooManyPixels, UnreadableImage, read_picture
from ponoms.media.writing import write_picture

log = logging.getLogger(__name__)

# Larger images are read and written one at a time, or those in the queues would fill the memory.
MOST_MEGAPIXELS_QUEUED = 16


@dataclass
class Tally:
    translated: int = 0
    skipped: int = 0
    stale: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass
class _Item:
    """A file on its way through. It holds its input first, and its outputs later."""

    task: Task
    pictures: list[Picture] = field(default_factory=list)
    digest: str = ""  # of the input
    failure: str | None = None
    large: bool = False

    def kind(self) -> object:
        """Items of one kind can share a batch."""
        if not self.pictures:
            return self.task
        return self.pictures[0].pixels.shape, self.pictures[0].pixels.dtype, self.pictures[0].format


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
        items = prefetched(lambda task: self._read(task, queued), pending)
        with progress_bar(len(pending), "Translating", "image") as bar:
            for item in prefetched(self._write, self._translated(items)):
                if item.failure is None:
                    tally.translated += 1
                else:
                    tally.failures.append(f"{item.task.source}: {item.failure}")
                    log.warning("%s", tally.failures[-1])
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

    def _read(self, task: Task, max_megapixels: float) -> _Item:
        try:
            digest = digest_of(task.source)
            picture = read_picture(
                task.source, max_megapixels, self.job.options.resize, self.job.network.source.stack
            )
        except (UnreadableImage, OSError, MemoryError) as error:
            return _Item(task, failure=_cause(error), large=isinstance(error, TooManyPixels))
        return _Item(task, [picture], digest)

    def _translated(self, items: Iterator[_Item]) -> Iterator[_Item]:
        for _, alike in groupby(items, _Item.kind):
            for item in alike:
                if item.large:
                    yield self._write(self._run([self._read(item.task, self.max_megapixels)])[0])
                else:
                    limit = self.job.batch_limit(item.pictures[0]) if item.pictures else 1
                    yield from self._run([item, *islice(alike, limit - 1)])  # noqa: B031

    def _run(self, batch: list[_Item]) -> list[_Item]:
        if batch[0].failure is not None:
            return batch
        try:
            outputs = self.job.translate([item.pictures[0] for item in batch])
        except Exception as error:  # of a resizer or a kernel, at a shape that it cannot take
            return [_Item(item.task, failure=_cause(error)) for item in batch]
        return [replace(item, pictures=found) for item, found in zip(batch, outputs, strict=True)]

    def _write(self, item: _Item) -> _Item:
        try:
            for path, picture in zip(item.task.outputs, item.pictures, strict=False):
                if self.overwrite or not path.exists():
                    write_picture(path, picture)
                    self.ledger.note(item.digest, path)
        except Exception as error:  # each encoder has errors of its own
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise  # every later file would fail too
            return _Item(item.task, failure=_cause(error))
        return _Item(item.task, failure=item.failure)


def _cause(error: BaseException) -> str:
    if isinstance(error, PonomsError):
        return getattr(error, "cause", str(error))
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {first_line(error)}"
