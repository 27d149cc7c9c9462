"""Carrying out tasks: reading ahead, batches that span files, and writing behind."""

import shutil
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sized
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ponoms.basics.errors import FileError, PonomsError, is_disk_full
from ponoms.basics.prefetch import IO_THREADS, ahead, prefetched
from ponoms.basics.progress import Callback, Cancelled, progress_bar, tell
from ponoms.inference.journal import Journal, Journals
from ponoms.inference.parts import OutputTiles, Part, Parts
from ponoms.inference.pipeline import Pipeline, Plane
from ponoms.inference.plan import FilePlan, Output
from ponoms.inference.record import digest_of_version, version_of
from ponoms.inference.tasks import Task
from ponoms.inference.writer import Writer
from ponoms.media.image import Image, Region, TooLarge
from ponoms.media.raster import whole_window
from ponoms.media.registry import open_image
from ponoms.media.tiles import Tile

# Larger images are read and written one at a time, or those in the queues would fill the memory.
MOST_MEGAPIXELS_QUEUED = 16


class Outcome(NamedTuple):
    task: Task
    digest: str  # of the input
    error: BaseException | None
    by_others: tuple[Path, ...] = ()  # outputs that another run has written meanwhile


@dataclass(eq=False)
class Job:
    """A task under way. Whatever goes wrong with it ends here, as its `error`."""

    task: Task
    overwrite: bool
    digest: str = ""  # of the input
    version: object = None  # of the input, before anything was read
    image: Image | None = None
    error: BaseException | None = None
    goes_alone: bool = False
    journal: Journal | None = None
    writers: dict[Output, Writer] = field(default_factory=dict)

    def put_all(self, tiles: OutputTiles, plan: FilePlan, most_waiting: int = 2) -> None:
        for output, tile in tiles:
            if output not in self.task.outputs:  # it exists already
                continue
            if output not in self.writers:
                path, header = self.task.outputs[output], plan.headers[output.name]
                self.writers[output] = Writer(
                    path, header, most_waiting, self.require_same_input, self.overwrite
                )
            self.writers[output].put(tile)
            self.error = self.error or self.writers[output].error
            if self.error:
                return

    def require_same_input(self) -> None:
        if version_of(self.task.files()) != self.version:
            raise PonomsError("it changed while it was read")

    def outcome(self) -> Outcome:
        """Sum it up as plain data, which pickles; a decoder's own error may not."""
        error = self.error
        if error and not (isinstance(error, FileError) or is_disk_full(error)):
            error = FileError.of(self.task.input, error)
        late = (self.task.outputs[key] for key, x in self.writers.items() if x.came_second)
        return Outcome(self.task, self.digest, error, tuple(late))

    def is_written(self) -> bool:
        return all(writer.written.done() for writer in self.writers.values())

    def when_written(self) -> "Job":
        wait([writer.written for writer in self.writers.values()])
        for writer in self.writers.values():
            self.error = self.error or writer.error
        if self.journal:
            shutil.rmtree(self.journal.folder, ignore_errors=True)
        return self


class Runner:
    def __init__(
        self, pipeline: Pipeline, journals: Journals | None = None, progress: Callback | None = None
    ) -> None:
        """`progress` counts the tasks, and the planes or blocks within one as its fractions."""
        self.progress, self._taken, self._total = progress, 0, 0
        self.pipeline, self.options, self.journals = pipeline, pipeline.read_options(), journals
        self._batch: list[tuple[Job, Plane]] = []
        self._begun: deque[Job] = deque()

    def run(self, tasks: Iterable[Task]) -> Generator[Job]:
        """Yields each, in order, when it is written or has failed."""
        writing: deque[Job] = deque()
        self._taken, self._total = 0, len(tasks) if isinstance(tasks, Sized) else 0
        with closing(self._translated(tasks)) as jobs:
            for job in jobs:
                writing.append(job)
                most = 0 if job.goes_alone else IO_THREADS
                while writing and (len(writing) > most or writing[0].is_written()):
                    yield writing.popleft().when_written()
        yield from (job.when_written() for job in writing)

    def _translated(self, tasks: Iterable[Task]) -> Generator[Job]:
        try:
            for job in prefetched(self._opened, tasks):
                if isinstance(job.error, TooLarge):
                    job = self._opened(job.task, alone=True)
                self._begun.append(job)
                self._take(job)
                self._taken += 1
                tell(self.progress, self._taken, self._total)
                yield from self._handed_over()
            self._run_batch()
            yield from self._handed_over()
        finally:
            for job in self._begun:
                for writer in job.writers.values():
                    writer.abandon()

    def _opened(self, task: Task, alone: bool = False) -> Job:
        job, limit = (
            Job(task, self.pipeline.settings.overwrite, goes_alone=alone),
            self.options.limit,
        )
        if not alone:
            limit = replace(limit, megapixels=min(limit.megapixels, MOST_MEGAPIXELS_QUEUED))
        try:
            job.version = version = version_of(task.files())
            job.digest = digest_of_version(version)
            image = open_image(task.input, replace(self.options, limit=limit, image=task.image))
            image.limit = self.options.limit  # for what is read when its turn has come
            if image.header.planes == 1 and not image.is_large:
                with image as opened:
                    image = opened.loaded()
            job.image = self.pipeline.on_output_grid(image)
        except Exception as error:
            job.error = error
        return job

    def _take(self, job: Job) -> None:
        image, job.image = job.image, None  # its pixels need not outlive their batch
        if image is None:
            return
        try:
            with image:
                plan = self.pipeline.plan(image, job.task.format)
                if plan.input.planes == 1 and not plan.by_window:
                    self._add(job, Plane(plan, image.read()))
                    return
                job.journal = (
                    self.journals.of(job.task, job.digest, plan) if self.journals else None
                )
                self._take_parts(job, Parts(self.pipeline, image, plan))
        except Cancelled:
            raise
        except Exception as error:  # also of a resizer or a kernel, at a shape that it cannot take
            job.error = error

    def _take_parts(self, job: Job, parts: Parts) -> None:
        """Whole planes that are yet to be translated go in batches."""
        plan, journal = parts.plan, job.journal
        batched = {x for x in parts.all if not (plan.by_window or (journal and journal.has(x)))}
        rasters = (parts.image.read(Region(x.plane)) for x in parts.all if x in batched)
        title, unit = ("Tiling", "block") if plan.by_window else ("Planes", "plane")
        with (
            progress_bar(len(parts.all), title, unit, len(parts.all) == 1, leave=False) as bar,
            closing(ahead(rasters, self.pipeline.batch_limit(plan))) as decoded,
        ):
            for number, part in enumerate(parts.all):
                tell(self.progress, self._taken + number / len(parts.all), self._total)
                if part in batched:
                    self._add(job, Plane(plan, next(decoded), part.plane))
                else:
                    self._run_batch()  # planes reach a writer in their order
                    tiles = (
                        journal.tiles(part, parts.translated) if journal else parts.translated(part)
                    )
                    job.put_all(tiles, plan)
                bar.update()
                if job.error:
                    return

    def _add(self, job: Job, plane: Plane) -> None:
        if self._batch and self._batch[0][1].plan.shape != plane.plan.shape:
            self._run_batch()
        self._batch.append((job, plane))
        if len(self._batch) >= self.pipeline.batch_limit(plane.plan):
            self._run_batch()

    def _run_batch(self) -> None:
        batch, self._batch = [entry for entry in self._batch if not entry[0].error], []
        if not batch:
            return
        try:
            results = self.pipeline.translate_planes([plane for _, plane in batch])
        except Exception as error:
            for job, _ in batch:
                job.error = error
            return
        for (job, plane), rasters in zip(batch, results, strict=True):
            tiles: OutputTiles = ((key, Tile(x, plane.number)) for key, x in rasters.items())
            if job.journal:
                part = Part(plane.number, whole_window(plane.plan.input.size))
                tiles = job.journal.keeping(part, tiles)
            job.put_all(tiles, plane.plan, len(batch) + 1)

    def _handed_over(self) -> Iterator[Job]:
        """Those whose writers have all their tiles."""
        while self._begun and not (self._batch and self._batch[0][0] is self._begun[0]):
            job = self._begun[0]
            for writer in job.writers.values():
                if job.error:
                    writer.abandon()
                else:
                    writer.finish()
            yield self._begun.popleft()
