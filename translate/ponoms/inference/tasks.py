"""Deciding where each input's outputs go."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.inference.output_header import output_format
from ponoms.inference.output_names import ending_for, output_name
from ponoms.inference.overwriting import refuse_collisions, refuse_replacing_inputs
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.media.listings import forget_listings
from ponoms.media.registry import (
    files_of,
    find_images,
    format_by_suffix,
    format_named,
    format_of,
    images_in,
    is_image_folder,
)

FILE_COST = 4096  # in bytes, so that tiny files are spread too


@dataclass(frozen=True, slots=True)
class Task:
    """Plain data, which can go to another process."""

    input: Path
    outputs: dict[Output, Path]
    image: int | None = None  # of a file that holds several
    format: str | None = None  # of the outputs, if their names imply it


def plan_tasks(
    pipeline: Pipeline, input: Path, out: Path, spared: Iterable[Path] = ()
) -> list[Task]:
    """List each input with its outputs, none of which may replace an input or a `spared` file."""
    forget_listings()
    if not input.exists():
        raise PonomsError(f"{input} does not exist. INPUT is an image file or a folder of them.")
    if out.exists() and not out.is_dir():
        raise PonomsError(Phrase("{out} is a file; it has to be a folder.", out=str(out)))
    if input.resolve() == out.resolve():
        cause = Phrase("{out} is the input folder.", out=str(out))
        raise PonomsError(cause, "Choose another: inputs stay as they are.")
    is_folder = input.is_dir() and not is_image_folder(input)
    files = find_images(input, skip=[out]) if is_folder else [input]
    if not files:
        raise PonomsError(f"{input} holds no image files.")
    tasks: list[Task] = []
    for file in files:
        folder = out / file.parent.relative_to(input) if is_folder else out
        tasks += _tasks_for(file, folder, pipeline)
    pairs = [(task.input, output) for task in tasks for output in task.outputs.values()]
    parts = [part for file in files if not file.is_dir() for part in files_of(file)]
    refuse_replacing_inputs([*files, *parts, *spared], [output for _, output in pairs])
    refuse_collisions(pairs)
    return tasks


def _tasks_for(file: Path, folder: Path, pipeline: Pipeline) -> Iterator[Task]:
    settings = pipeline.settings
    try:
        own = format_of(file)
    except FileError:  # reading it will name the cause
        own = format_by_suffix(file) or format_named("tiff")
    written = output_format(own, pipeline.network.target, settings)
    for image in images_in(file):
        outputs = {}
        for output in pipeline.outputs:
            ending = ending_for(image, output, settings)
            outputs[output] = folder / output_name(
                file, ending, output, own, written, settings.suffix
            )
        yield Task(file, outputs, image, written.name)


def shard_of(tasks: list[Task], number: int, count: int) -> list[Task]:
    """Each goes to the shard with the least so far, the largest first. Only the inputs decide, so
    all shards agree whenever they start."""
    loads, chosen = [(0, shard) for shard in range(1, count + 1)], set()
    for size, index in sorted((-bytes_of(task) - FILE_COST, n) for n, task in enumerate(tasks)):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load - size, shard))
        if shard == number:
            chosen.add(index)
    return [tasks[index] for index in sorted(chosen)]


def bytes_of(task: Task) -> int:
    with suppress(OSError):  # reading it will name the cause
        return sum(file.stat().st_size for file in files_of(task.input, task.image))
    return 0
