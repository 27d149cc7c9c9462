"""Image-to-image translation with Positional Normalization and Moment Shortcuts.

Public: `load`, `shipped`, `translate`, `train`, `plan`, `evaluate`, `compare`, `report`,
`PonomsError`, `Cancelled` and `ponoms.layers`. All else is internal.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.progress import Callback, Cancelled

if TYPE_CHECKING:
    from ponoms.inference.folders import Report
    from ponoms.inference.translator import Translator
    from ponoms.runs.plan_file import Plan
    from ponoms.settings.training import TrainConfig

__all__ = [
    "Cancelled",
    "PonomsError",
    "compare",
    "evaluate",
    "load",
    "plan",
    "report",
    "shipped",
    "train",
    "translate",
]

# These libraries call home unless told otherwise before their import.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")


def load(model: str | os.PathLike[str], *, device: str = "auto") -> Translator:
    """Open a run folder, a model file, a shipped name or a Hugging Face Hub repository."""
    from ponoms.inference.translator import Translator

    return Translator.open(model, device)


def shipped() -> list[str]:
    """Name the models that come with the package."""
    from ponoms.runs.models import shipped_pairs

    return [*shipped_pairs()]


def translate(
    model: str | os.PathLike[str] | Translator,
    input: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    progress: Callback | None = None,
    **flags: Any,
) -> Report:
    """What `ponoms translate` does, with its flags as keywords.

    If any file fails or is stale, the others are translated, and then a `PonomsError` is raised
    that has the `report`. `progress` is given the files done, in fractions for planes, and their
    total. It cancels by returning False.
    """
    from ponoms.basics.files import in_home
    from ponoms.inference.translator import Translator
    from ponoms.settings.translation import TranslationSettings

    settings = TranslationSettings.checked(flags)
    if not isinstance(model, Translator):
        model = Translator.open(model, settings.device)
    elif "device" in flags:
        raise PonomsError(Phrase("{device} belongs to ponoms.load, for a model that is loaded."))
    report = model.translate_folder(in_home(Path(input)), in_home(Path(out)), settings, progress)
    report.raise_if_incomplete()
    return report


def train(
    config: Mapping[str, Any] | str | os.PathLike[str], *, progress: Callback | None = None
) -> Path:
    """Train from a mapping of settings or a TOML file of them, and return the run folder.

    `data`, or `a` and `b`, can be arrays or lists of them, with `axes` and `pixel_size`. `progress`
    is given the steps done and their total. If it returns False, the run is saved and stopped.
    """
    began = time.monotonic()

    from ponoms.training.launch import start

    with _train_config(config) as checked:
        return start(checked, began, progress)


def plan(config: Mapping[str, Any] | str | os.PathLike[str]) -> Plan:
    """Say what `train` would decide and how long it would take, and train nothing.

    Print the result for its table. Each of its `decisions` has a `name`, a `value`, its `evidence`
    and a `flag`, and `plan["method"]` gives one by its name.
    """
    from ponoms.training.launch import dry_run

    with TemporaryDirectory() as nowhere, _train_config(config, Path(nowhere)) as checked:
        return dry_run(checked)


@contextmanager
def _train_config(
    config: Mapping[str, Any] | str | os.PathLike[str], for_arrays: Path | None = None
) -> Iterator[TrainConfig]:
    from ponoms.basics.files import in_home
    from ponoms.runs.claims import require_unused
    from ponoms.settings.training import TrainConfig, read_settings
    from ponoms.training.from_arrays import arrays_in, as_files

    settings = config if isinstance(config, Mapping) else read_settings(Path(config))
    if not arrays_in(settings):
        yield TrainConfig.checked(settings)
        return
    if not (for_arrays or settings.get("out")):
        raise PonomsError(Phrase("Name the run folder to create with {out}."))
    require_unused(folder := for_arrays or in_home(Path(settings["out"])))
    with as_files(settings, folder) as checked:
        yield checked


def evaluate(
    model: str | os.PathLike[str] | Translator | None,
    data: str | os.PathLike[str],
    metrics: Iterable[str] | None = None,
    **options: Any,
) -> dict[str, float]:
    """The scores that `ponoms evaluate --json` writes. The options are that command's flags."""
    from ponoms.evaluation.assessment import assess
    from ponoms.inference.translator import Translator
    from ponoms.runs.models import choose_model
    from ponoms.settings.scoring import EvaluationSettings

    if isinstance(model, Translator):
        saved, options = model.saved, {"device": str(model.device)} | options
    else:
        saved = None if model is None else choose_model(model)
    settings = EvaluationSettings.checked({"metrics": metrics} | options)
    if saved is None and settings.outputs is None:
        raise PonomsError("Give a model, or outputs=DIR.")
    result = assess(saved, Path(data), settings)
    result.warn()
    return result.values()


def compare(
    *runs: str | os.PathLike[str], metrics: Iterable[str] | None = None, **options: Any
) -> list[dict[str, object]]:
    """The rows that `ponoms compare --csv` writes. The options are that command's flags."""
    from ponoms.evaluation.comparison import Comparison
    from ponoms.settings.scoring import ComparisonSettings

    settings = ComparisonSettings.checked({"metrics": metrics} | options)
    comparison = Comparison.of([os.fspath(run) for run in runs], settings)
    comparison.warn()
    return comparison.records()


def report(
    run: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    metrics: Iterable[str] | None = None,
    **options: Any,
) -> Path:
    """What `ponoms report` does, with its flags as keywords. It returns the page's path."""
    from ponoms.basics.files import in_home
    from ponoms.evaluation.report import write_report
    from ponoms.settings.scoring import ComparisonSettings

    settings = ComparisonSettings.checked({"metrics": metrics} | options)
    return write_report(os.fspath(run), None if out is None else in_home(Path(out)), settings)
