"""Deciding where each input's outputs go, and refusing plans that would lose a file."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.media.formats import find_images


@dataclass(frozen=True, slots=True)
class Task:
    source: Path
    outputs: tuple[Path, ...]  # one for each style


def plan_tasks(
    input: Path, out: Path, suffix_for: Callable[[str], str], styles: int | None
) -> list[Task]:
    if not input.exists():
        raise PonomsError(f"{input} does not exist. INPUT is an image file or a folder of them.")
    if out.exists() and not out.is_dir():
        raise PonomsError(f"--out {out} is a file; it has to be a folder.")
    if input.resolve() == out.resolve():
        raise PonomsError(
            f"--out {out} is the input folder. Choose another: inputs stay as they are."
        )
    root = input if input.is_dir() else input.parent
    sources = find_images(input, skip=[out]) if input.is_dir() else [input]
    if not sources:
        raise PonomsError(f"{input} holds no image files.")
    tags = [f"_style{number + 1}" for number in range(styles)] if styles else [""]
    tasks = []
    for source in sources:
        folder = out / source.parent.relative_to(root)
        names = (f"{source.stem}{tag}{suffix_for(source.suffix)}" for tag in tags)
        tasks.append(Task(source, tuple(folder / name for name in names)))
    _refuse_losses(
        tasks, renamed=any(task.outputs[0].suffix != task.source.suffix for task in tasks)
    )
    return tasks


def _refuse_losses(tasks: list[Task], renamed: bool) -> None:
    inputs = {os.path.realpath(task.source) for task in tasks}
    claimed: dict[str, Path] = {}
    for task in tasks:
        for output in task.outputs:
            if os.path.realpath(output) in inputs:
                raise PonomsError(f"{output} is one of the inputs. Choose another --out.")
            # Names that differ only in case are one file on Windows and macOS.
            rival = claimed.setdefault(str(output).casefold(), task.source)
            if renamed and rival != task.source:
                raise PonomsError(
                    f"{rival} and {task.source} would both become {output}. "
                    "Rename one, or choose another --format. Nothing was written."
                )
