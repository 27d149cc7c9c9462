"""Carrying out tasks: reading ahead, batches that span files, and writing behind."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass, field, replace

from ponoms.basics.errors import PonomsError
from ponoms.basics.prefetch import IO_THREADS, ahead, prefetched
from ponoms.basics.progress import progress_bar
from ponoms.inference.pipeline import Output, Pipeline, Plan, Plane
from ponoms.inference.record import digest_of, version_of
from ponoms.inference.tasks import Task
from ponoms.inference.writer import Writer
from ponoms.media.image import Image, Region, TooLarge
from ponoms.media.registry import open_image
from ponoms.media.tiles import Tile

# Larger images are read and written one at a time, or those in the queues would fill the memory.
MOST_MEGAPIXELS_QUEUED = 16


@dataclass(eq=False)
class Job:
    """A task under way. Whatever goes wrong with it ends here, as its `error`."""

    task: Task
    digest: str = ""  # of the input
    version: object = None  # of the input, before anything was read
    image: Image | None = None
    error: BaseException | None = None
    goes_alone: bool = False
    writers: dict[Output, Writer] = field(default_factory=dict)

    def put(self, output: Output, tile: Tile, plan: Plan, most_waiting: int = 2) -> None:
        if output not in self.task.outputs:  # it exists already
            return
        if output not in self.writers:
            path, header = self.task.outputs[output], plan.headers[output.name]
            self.writers[output] = Writer(path, header, most_waiting, self.require_same_input)
        self.writers[output].put(tile)
        self.error = self.error or self.writers[output].error

    def require_same_input(self) -> None:
        if version_of(self.task.input) != self.version:
            raise PonomsError("it changed while it was read")

    def is_written(self) -> bool:
        return all(writer.written.done() for writer in self.writers.values())

    def when_written(self) -> "Job":
        wait([writer.written for writer in self.writers.values()])
        for writer in self.writers.values():
            self.error = self.error or writer.error
        return self


class Runner:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.options = pipeline, pipeline.read_options()
        self._batch: list[tuple[Job, Plane]] = []
        self._begun: deque[Job] = deque()

    def run(self, tasks: Iterable[Task]) -> Generator[Job]:
        """Yields each, in order, when it is written or has failed."""
        writing: deque[Job] = deque()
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
                yield from self._handed_over()
            self._run_batch()
            yield from self._handed_over()
        finally:
            for job in self._begun:
                for writer in job.writers.values():
                    writer.abandon()

    def _opened(self, task: Task, alone: bool = False) -> Job:
        job, limit = Job(task, goes_alone=alone), self.options.limit
        if not alone:
            limit = replace(limit, megapixels=min(limit.megapixels, MOST_MEGAPIXELS_QUEUED))
        try:
            job.version, job.digest = version_of(task.input), digest_of(task.input)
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
        count = image.header.planes
        try:
            with (
                image,
                progress_bar(count, "Frames", "frame", leave=False, hidden=count == 1) as bar,
            ):
                plan = self.pipeline.plan(image)
                take = self._take_windows if plan.by_window else self._take_planes
                with closing(take(job, image, plan)) as planes:
                    for _ in planes:
                        bar.update()
                        if job.error:
                            break
        except Exception as error:  # also of a resizer or a kernel, at a shape that it cannot take
            job.error = error

    def _take_planes(self, job: Job, image: Image, plan: Plan) -> Generator[None]:
        count, limit = image.header.planes, self.pipeline.batch_limit(plan)
        rasters = (image.read(Region(number)) for number in range(count))
        with closing(ahead(rasters, limit) if count > 1 else rasters) as decoded:
            for number, raster in enumerate(decoded):
                if self._batch and self._batch[0][1].plan.working_size != plan.working_size:
                    self._run_batch()
                self._batch.append((job, Plane(plan, raster, number)))
                if len(self._batch) >= limit:
                    self._run_batch()
                yield

    def _take_windows(self, job: Job, image: Image, plan: Plan) -> Generator[None]:
        for number in range(image.header.planes):
            for style in sorted({output.style for output in job.task.outputs}):
                for output, tile in self.pipeline.translate_by_window(image, number, plan, style):
                    job.put(output, tile, plan)
                    if job.error:
                        return
            yield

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
            for output, raster in rasters.items():
                job.put(output, Tile(raster, plane.number), plane.plan, len(batch) + 1)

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
