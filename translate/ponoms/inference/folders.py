"""Translating many files, with reading and writing on threads beside the network."""

import errno
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

from ponoms.basics.errors import PonomsError
from ponoms.basics.prefetch import prefetched
from ponoms.basics.progress import progress_bar
from ponoms.data.picture import Picture
from ponoms.data.reading import TooManyPixels, UnreadableImage, read_picture
from ponoms.data.writing import write_picture
from ponoms.inference.destinations import Task
from ponoms.inference.job import Job

log = logging.getLogger(__name__)

# Larger images are read and written one at a time, or those in the queues would fill the memory.
MOST_MEGAPIXELS_QUEUED = 16


@dataclass
class Tally:
    translated: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass
class _Item:
    """A file on its way through. It holds its input first, and its outputs later."""

    task: Task
    pictures: list[Picture] = field(default_factory=list)
    failure: str | None = None
    large: bool = False

    def kind(self) -> object:
        """Items of one kind can share a batch."""
        if not self.pictures:
            return self.task
        return self.pictures[0].pixels.shape, self.pictures[0].pixels.dtype, self.pictures[0].format


def translate_files(job: Job, tasks: list[Task], overwrite: bool, max_megapixels: float) -> Tally:
    pending = [task for task in tasks if overwrite or not all(p.exists() for p in task.outputs)]
    tally = Tally(skipped=len(tasks) - len(pending))
    queued = min(max_megapixels, MOST_MEGAPIXELS_QUEUED)
    items = prefetched(lambda task: _read(task, queued), pending)
    translated = _translated(job, items, overwrite, max_megapixels)
    with progress_bar(len(pending), "Translating", "image") as bar:
        for item in prefetched(lambda item: _write(item, overwrite), translated):
            if item.failure is None:
                tally.translated += 1
            else:
                tally.failures.append(f"{item.task.source}: {item.failure}")
                log.warning("%s", tally.failures[-1])
            bar.update()
    return tally


def _read(task: Task, max_megapixels: float) -> _Item:
    try:
        return _Item(task, [read_picture(task.source, max_megapixels)])
    except UnreadableImage as error:
        return _Item(task, failure=error.cause, large=isinstance(error, TooManyPixels))


def _translated(
    job: Job, items: Iterator[_Item], overwrite: bool, max_megapixels: float
) -> Iterator[_Item]:
    for _, alike in groupby(items, _Item.kind):
        for item in alike:
            if item.large:
                yield _write(_run(job, [_read(item.task, max_megapixels)])[0], overwrite)
            else:
                limit = job.batch_limit(item.pictures[0]) if item.pictures else 1
                yield from _run(job, [item, *islice(alike, limit - 1)])  # noqa: B031


def _run(job: Job, batch: list[_Item]) -> list[_Item]:
    if batch[0].failure is not None:
        return batch
    try:
        outputs = job.translate([item.pictures[0] for item in batch])
    except PonomsError as error:
        return [_Item(item.task, failure=str(error)) for item in batch]
    return [_Item(item.task, pictures) for item, pictures in zip(batch, outputs, strict=True)]


def _write(item: _Item, overwrite: bool) -> _Item:
    try:
        for path, picture in zip(item.task.outputs, item.pictures, strict=False):
            if overwrite or not path.exists():
                write_picture(path, picture)
    except (PonomsError, OSError) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise  # every later file would fail too
        return _Item(item.task, failure=str(error))
    return _Item(item.task, failure=item.failure)
