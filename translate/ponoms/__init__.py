"""Image-to-image translation with Positional Normalization and Moment Shortcuts.

Public: `load`, `translate`, `train`, `plan`, `evaluate`, `compare`, `PonomsError` and
`ponoms.layers`. All else is internal.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ponoms.basics.errors import PonomsError

if TYPE_CHECKING:
    from ponoms.inference.folders import Report
    from ponoms.inference.translator import Translator
    from ponoms.runs.plan_file import Plan
    from ponoms.settings.training import TrainConfig

__all__ = ["PonomsError", "compare", "evaluate", "load", "plan", "train", "translate"]

# These libraries call home unless told otherwise before their import.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")


def load(model: str | os.PathLike[str], *, device: str = "auto") -> Translator:
    """Open a run folder, a model file, a shipped name or a Hugging Face Hub repository."""
    from ponoms.inference.translator import Translator

    return Translator.open(model, device)


def translate(
    model: str | os.PathLike[str] | Translator,
    input: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    **flags: Any,
) -> Report:
    """What `ponoms translate` does, with its flags as keywords.

    If any file fails or is stale, the others are translated, and then a `PonomsError` is raised
    that has the `report`.
    """
    from ponoms.basics.files import in_home
    from ponoms.inference.translator import Translator
    from ponoms.settings.translation import TranslationSettings

    settings = TranslationSettings.checked(flags)
    if not isinstance(model, Translator):
        model = Translator.open(model, settings.device)
    report = model.translate_folder(in_home(Path(input)), in_home(Path(out)), settings)
    report.raise_if_incomplete()
    return report


def train(config: Mapping[str, Any] | str | os.PathLike[str]) -> Path:
    """Train from a mapping of settings or a TOML file of them, and return the run folder."""
    from ponoms.training.launch import start

    return start(_train_config(config))


def plan(config: Mapping[str, Any] | str | os.PathLike[str]) -> Plan:
    """Say what `train` would decide and how long it would take, and train nothing.

    Print the result for its table. Each of its `decisions` has a `name`, a `value`, its `evidence`
    and a `flag`, and `plan["method"]` gives one by its name.
    """
    from ponoms.training.launch import dry_run

    return dry_run(_train_config(config))


def _train_config(config: Mapping[str, Any] | str | os.PathLike[str]) -> TrainConfig:
    from ponoms.settings.training import TrainConfig, read_settings

    return TrainConfig.checked(
        config if isinstance(config, Mapping) else read_settings(Path(config))
    )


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
    comparison = Comparison([os.fspath(run) for run in runs], settings)
    comparison.warn()
    return comparison.records()
