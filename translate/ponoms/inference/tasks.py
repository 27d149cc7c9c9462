"""Deciding where each input's outputs go."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.data.named_sides import folder_of, matches_anything, samples_at
from ponoms.inference.output_header import output_format
from ponoms.inference.output_names import ending_for, output_name
from ponoms.inference.overwriting import refuse_collisions, refuse_replacing_inputs
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.media.channel_files import paths_of_channel
from ponoms.media.listings import forget_listings
from ponoms.media.registry import (
    files_of,
    find_images,
    format_by_suffix,
    format_named,
    format_of,
    images_in,
    is_image_folder,
    split_name,
)

FILE_COST = 4096  # in bytes, so that tiny files are spread too


@dataclass(frozen=True, slots=True)
class Task:
    """Plain data, which can go to another process."""

    input: Path
    outputs: dict[Output, Path]
    image: int | None = None  # of a file that holds several
    format: str | None = None  # of the outputs, if their names imply it
    channel_words: tuple[str, ...] = ()  # by which the files of its other channels are found

    def files(self) -> list[Path]:
        return files_of(self.input, self.image, self.channel_words)


def plan_tasks(
    pipeline: Pipeline, input: Path, out: Path, spared: Iterable[Path] = ()
) -> list[Task]:
    """List each input with its outputs, none of which may replace an input or a `spared` file."""
    forget_listings()
    if not matches_anything(input):
        raise PonomsError(f"{input} does not exist. INPUT is an image, a folder or a pattern.")
    is_one_file = names_one_file(input, out)
    if is_one_file:
        _require_one_result(pipeline, input, out)
    elif out.exists() and not out.is_dir():
        raise PonomsError(Phrase("{out} is a file; it has to be a folder.", out=str(out)))
    elif input.resolve() == out.resolve():
        cause = Phrase("{out} is the input folder.", out=str(out))
        raise PonomsError(cause, "Choose another: inputs stay as they are.")
    root, found = _inputs_at(input, out)
    words = pipeline.network.source.channel_words
    files = _first_channels(found, words)
    if not files:
        raise PonomsError(f"{input} holds no image files.")
    tasks: list[Task] = []
    for file in files:
        folder = out.parent if is_one_file else out / file.parent.relative_to(root)
        tasks += _tasks_for(file, folder, pipeline, out if is_one_file else None)
    pairs = [(task.input, output) for task in tasks for output in task.outputs.values()]
    parts = [x for file in files if not file.is_dir() for x in files_of(file, None, words)]
    refuse_replacing_inputs([*found, *parts, *spared], [output for _, output in pairs])
    refuse_collisions(pairs)
    return tasks


def names_one_file(input: Path, out: Path) -> bool:
    """Tell if `out` is a single image's own name, rather than a folder to put it in."""
    is_one = input.is_file() or is_image_folder(input)
    is_plain_folder = out.is_dir() and not is_image_folder(out)
    return is_one and format_by_suffix(out) is not None and not is_plain_folder


def _require_one_result(pipeline: Pipeline, input: Path, out: Path) -> None:
    named, suffix = format_by_suffix(out), pipeline.settings.suffix
    if suffix and format_by_suffix(Path(f"x{suffix}")) != named:
        raise PonomsError(Phrase("{out} and {format} name two formats; give one.", out=str(out)))
    if named and named.written_as:
        raise named.cannot_hold("outputs")
    if out.exists() and not pipeline.settings.overwrite and not out.samefile(input):
        raise PonomsError(f"{out} exists.", Phrase("{overwrite} replaces it.", overwrite=True))


def _inputs_at(input: Path, out: Path) -> tuple[Path, list[Path]]:
    """List the images of a file, a folder or a pattern, after the folder that outputs mirror."""
    if input.is_dir() and not is_image_folder(input):
        return input, find_images(input, skip=[out])
    if input.exists():
        return input.parent, [input]
    files = dict.fromkeys(sample.path for sample in samples_at(input))
    return folder_of(input), [x for x in files if not x.resolve().is_relative_to(out.resolve())]


def _first_channels(files: list[Path], words: tuple[str, ...]) -> list[Path]:
    """Keep the files of the first channel, where a model takes its channels from several."""
    others = {
        x: [y for word in words[1:] for y in paths_of_channel(x, words[0], word)] for x in files
    }
    named = {other for found in others.values() for other in found}
    return [x for x in files if others[x] and x.absolute() not in named] or files


def _tasks_for(file: Path, folder: Path, pipeline: Pipeline, named: Path | None) -> Iterator[Task]:
    settings = pipeline.settings
    try:
        own = format_of(file)
    except FileError:  # reading it will name the cause
        own = format_by_suffix(file) or format_named("tiff")
    written = output_format(own, pipeline.network.target, settings)
    name, suffix = file, settings.suffix
    if named is not None:
        name, suffix, written = named, split_name(named)[1], format_by_suffix(named) or written
    for image in images_in(file):
        outputs = {}
        for output in pipeline.outputs:
            ending = ending_for(image, output, settings)
            outputs[output] = folder / output_name(name, ending, output, own, written, suffix)
        yield Task(file, outputs, image, written.name, pipeline.network.source.channel_words)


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
        return sum(file.stat().st_size for file in task.files())
    return 0
