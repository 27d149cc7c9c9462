"""Translating a file or a folder into a folder, and skipping what is done."""

import errno
import logging
import os
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.basics.files import require_writable
from ponoms.basics.progress import progress_bar
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.record import Record
from ponoms.inference.runner import Runner
from ponoms.inference.tasks import Task, plan_tasks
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
    tasks, report = plan_tasks(pipeline, input, out), Report()
    record = Record(out, saved, pipeline.settings)
    if not pipeline.settings.overwrite:
        tasks = [left for task in tasks if (left := _left_to_do(task, record, report))]
    if tasks:
        require_writable(out, Phrase("Choose another {out}."))
    with (
        progress_bar(len(tasks), "Translating", "file") as bar,
        closing(Runner(pipeline).run(tasks)) as jobs,
    ):
        for job in jobs:
            if isinstance(job.error, OSError) and job.error.errno == errno.ENOSPC:
                raise job.error  # every later file would fail too
            if job.error is None:
                report.translated.append(job.task.input)
                for path in job.task.outputs.values():
                    report.outputs.append(path)
                    record.note(job.digest, path)
            else:
                report.failed.append(FileError.of(job.task.input, job.error))
                log.warning(report.failed[-1])
            bar.update()
    return report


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
