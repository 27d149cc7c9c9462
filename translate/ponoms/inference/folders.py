"""Translating a file or a folder into a folder, and skipping what is done."""

import logging
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError, needs_extra
from ponoms.basics.files import require_writable
from ponoms.basics.progress import Callback, progress_bar, tell
from ponoms.basics.staging import remove_abandoned
from ponoms.inference.journal import Journals
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.record import Record
from ponoms.inference.runner import Outcome, Runner
from ponoms.inference.tasks import Task, names_one_file, plan_tasks, shard_of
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


def translate_folder(
    pipeline: Pipeline, saved: SavedModel, input: Path, out: Path, progress: Callback | None = None
) -> Report:
    """Whatever goes wrong with one file, it is named and the rest go on."""
    settings, report = pipeline.settings, Report()
    spared = [path for path in (saved.path, settings.style_image) if path]
    tasks = own = plan_tasks(pipeline, input, out, spared)
    if settings.shard:
        tasks = own = shard_of(tasks, *settings.shard_and_count)
    is_one_file = names_one_file(input, out)
    out = out.parent if is_one_file else out
    record = Record(out, saved, settings, is_kept=not is_one_file)
    if not settings.overwrite:
        tasks = [left for task in tasks if (left := _left_to_do(task, record, report))]
    if tasks:
        require_writable(out, Phrase("Choose another {out}."))
    journals, outputs = (
        Journals(out, record.model_digest),
        [x for y in own for x in y.outputs.values()],
    )
    remove_abandoned(outputs)  # their space may be needed
    with (
        closing(record),
        progress_bar(len(tasks), "Translating", "file") as bar,
        closing(
            _outcomes(tasks, pipeline, saved, journals, bar.set_postfix_str, progress)
        ) as outcomes,
    ):
        for outcome in outcomes:
            _account_for(outcome, record, report)
            bar.update()
    journals.clear(own)
    remove_abandoned(outputs)  # a worker can have died during this run
    for paths in (report.translated, report.outputs):
        paths.sort()
    return report


def _account_for(outcome: Outcome, record: Record, report: Report) -> None:
    task, error = outcome.task, outcome.error
    if isinstance(error, FileError):
        report.failed.append(error)
        log.warning(error)
        return
    if error is not None:
        raise error  # the disk is full, so every later file would fail too
    written = [path for path in task.outputs.values() if path not in outcome.by_others]
    for path in written:
        record.note(task, outcome.digest, path)
    report.outputs += written
    if outcome.by_others:
        record.forget_entries()
        if not _are_up_to_date(task, outcome.by_others, record, report):
            return
    (report.translated if written else report.skipped).append(task.input)


def _outcomes(
    tasks: list[Task],
    pipeline: Pipeline,
    saved: SavedModel,
    journals: Journals,
    show: Callable[[str], object],
    progress: Callback | None,
) -> Generator[Outcome]:
    if not (pipeline.settings.cluster and tasks):
        with closing(Runner(pipeline, journals, progress).run(tasks)) as jobs:
            yield from (job.outcome() for job in jobs)
        return
    try:
        from ponoms.inference.cluster import run_on_cluster
    except ImportError:
        raise needs_extra("A cluster", "cluster") from None
    with closing(run_on_cluster(tasks, pipeline, saved.model, journals, show)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            yield outcome
            tell(progress, done, len(tasks))


def _left_to_do(task: Task, record: Record, report: Report) -> Task | None:
    # Unlike Path's, this one takes a name that is too long for absent.
    missing = {key: x for key, x in task.outputs.items() if not os.path.exists(x)}  # noqa: PTH110
    present = [path for key, path in task.outputs.items() if key not in missing]
    try:
        if not _are_up_to_date(task, present, record, report):
            return None
    except OSError:  # reading the input will name the cause
        return replace(task, outputs=missing)
    if not missing:
        report.skipped.append(task.input)
    return replace(task, outputs=missing) if missing else None


def _are_up_to_date(task: Task, outputs: Sequence[Path], record: Record, report: Report) -> bool:
    """Check outputs that exist, and enter them in the report as outputs or as stale."""
    stale = {path: why for path in outputs if (why := record.why_stale(task, path))}
    for path, why in stale.items():
        log.warning("%s is stale: %s.", path, why)
    if stale:
        report.stale.append(task.input)
    else:
        report.outputs += outputs
    return not stale
