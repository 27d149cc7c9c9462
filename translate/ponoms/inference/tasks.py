"""Deciding where each input's outputs go, and refusing plans that would lose a file."""

import os
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.inference.pipeline import Output, Pipeline
from ponoms.media.registry import find_images, images_in, is_image_folder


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
