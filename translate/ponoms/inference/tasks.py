"""Deciding where each input's outputs go, and refusing plans that would lose a file."""

import heapq
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.inference.pipeline import Output, Pipeline
from ponoms.media.registry import files_of, find_images, images_in, is_image_folder

FILE_COST = 4096  # in bytes, so that tiny files are spread too


@dataclass(frozen=True, slots=True)
class Task:
    """Plain data, which can go to another process."""

    input: Path
    outputs: dict[Output, Path]
    image: int | None = None  # of a file that holds several


def plan_tasks(pipeline: Pipeline, input: Path, out: Path) -> list[Task]:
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
    tasks = []
    for file in files:
        folder = out / file.parent.relative_to(input) if is_folder else out
        for image in images_in(file):
            names = {x: pipeline.name_for(file, image, x) for x in pipeline.outputs}
            tasks.append(Task(file, {x: folder / name for x, name in names.items()}, image))
    _refuse_losses(tasks)
    return tasks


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
        return sum(file.stat().st_size for file in files_of(task.input))
    return 0


def _refuse_losses(tasks: list[Task]) -> None:
    inputs = {os.path.realpath(task.input) for task in tasks}
    claimed: dict[str, Path] = {}
    taken: set[Path] = set()
    for task in tasks:
        for output in task.outputs.values():
            if os.path.realpath(output) in inputs:
                raise PonomsError(
                    f"{output} is one of the inputs.", Phrase("Choose another {out}.")
                )
            # Names that differ only in case are one file on Windows and macOS, unless their inputs
            # show that this system tells them apart.
            rival = claimed.setdefault(str(output).casefold(), task.input)
            if output in taken or str(rival).casefold() != str(task.input).casefold():
                raise PonomsError(
                    f"{rival} and {task.input} would both become {output}. Nothing was written.",
                    Phrase("Rename one, or choose another {format}."),
                )
            taken.add(output)
