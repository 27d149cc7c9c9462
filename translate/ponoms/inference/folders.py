"""Translating a file or a folder into a folder, and skipping what is done."""

import errno
import logging
import os
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError, needs_extra
from ponoms.basics.files import partials_of, remove, require_writable
from ponoms.basics.progress import progress_bar
from ponoms.inference.journal import Journals
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.record import Record
from ponoms.inference.runner import Outcome, Runner
from ponoms.inference.tasks import Task, plan_tasks, shard_of
from ponoms.runs.models import SavedModel

log = logging.getLogger(__name__)


@dataclass
class Report:
    """What became of each input. Its lists are public."""

    translated: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # as done
    stale: list[Path] = field(default_factory=list)
    failed: list[FileError] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)  # of the translated and the skipped ones

    def raise_if_incomplete(self) -> None:
        causes = []
        if self.failed:
            count = len(self.translated + self.skipped + self.stale) + len(self.failed)
            causes.append(f"{len(self.failed)} of {count} files failed, as named above.")
        if self.stale:
            causes.append(f"{len(self.stale)} stale outputs were left as they are.")
        if causes:
            remedy = Phrase("{overwrite} redoes them.", overwrite=True) if self.stale else None
            raise Incomplete(self, " ".join(causes), remedy)


class Incomplete(PonomsError):
    def __init__(self, report: Report, cause: str, remedy: Phrase | None) -> None:
        super().__init__(cause, remedy)
        self.report = report


def translate_folder(pipeline: Pipeline, saved: SavedModel, input: Path, out: Path) -> Report:
    """Whatever goes wrong with one file, it is named and the rest go on."""
    settings, report = pipeline.settings, Report()
    tasks = own = plan_tasks(pipeline, input, out)
    if settings.shard:
        tasks = own = shard_of(tasks, *settings.shard_and_count)
    record = Record(out, saved, settings)
    if not settings.overwrite:
        tasks = [left for task in tasks if (left := _left_to_do(task, record, report))]
    if tasks:
        require_writable(out, Phrase("Choose another {out}."))
    journals, outputs = Journals(out, record.maker), [x for y in own for x in y.outputs.values()]
    left_by_others = partials_of(outputs)
    with (
        closing(record),
        progress_bar(len(tasks), "Translating", "file") as bar,
        closing(_outcomes(tasks, pipeline, saved, journals, bar.set_postfix_str)) as outcomes,
    ):
        for task, digest, error in outcomes:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise error  # every later file would fail too
            if error is None:
                report.translated.append(task.input)
                for path in task.outputs.values():
                    report.outputs.append(path)
                    record.note(task.input, digest, path)
            else:
                report.failed.append(FileError.of(task.input, error))
                log.warning(report.failed[-1])
            bar.update()
    journals.clear(own)
    # One that has changed meanwhile is alive. But a worker can have died during this run.
    for partial, changed in partials_of(outputs).items():
        if settings.cluster or left_by_others.get(partial) == changed:
            remove(partial)
    for paths in (report.translated, report.outputs):
        paths.sort()
    return report


def _outcomes(
    tasks: list[Task],
    pipeline: Pipeline,
    saved: SavedModel,
    journals: Journals,
    show: Callable[[str], object],
) -> Generator[Outcome]:
    if not (pipeline.settings.cluster and tasks):
        with closing(Runner(pipeline, journals).run(tasks)) as jobs:
            yield from (Outcome(job.task, job.digest, job.error) for job in jobs)
        return
    try:
        from ponoms.inference.cluster import run_on_cluster
    except ImportError:
        raise needs_extra("A cluster", "cluster") from None
    yield from run_on_cluster(tasks, pipeline, saved.model, journals, show)


def _left_to_do(task: Task, record: Record, report: Report) -> Task | None:
    # Unlike Path's, this one takes a name that is too long for absent.
    missing = {key: x for key, x in task.outputs.items() if not os.path.exists(x)}  # noqa: PTH110
    present = [path for key, path in task.outputs.items() if key not in missing]
    try:
        stale = {path: why for path in present if (why := record.why_stale(task.input, path))}
    except OSError:  # reading the input will name the cause
        return replace(task, outputs=missing)
    for path, why in stale.items():
        log.warning("%s is stale: %s.", path, why)
    if stale:
        report.stale.append(task.input)
        return None
    report.outputs += present
    if not missing:
        report.skipped.append(task.input)
    return replace(task, outputs=missing) if missing else None
