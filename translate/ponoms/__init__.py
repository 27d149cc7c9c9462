"""Image-to-image translation with Positional Normalization and Moment Shortcuts.

Public: `load`, `train`, `PonomsError` and `ponoms.layers`. All else is internal.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ponoms.basics.errors import PonomsError

if TYPE_CHECKING:
    from ponoms.inference.translator import Translator

__all__ = ["PonomsError", "load", "train"]

# These libraries call home unless told otherwise before their import.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")


def load(model: str | os.PathLike[str], *, device: str = "auto") -> Translator:
    """Open a run folder, a model file, a shipped name or a Hugging Face Hub repository."""
    from ponoms.inference.translator import Translator

    return Translator.open(model, device)


def train(config: Mapping[str, Any] | str | os.PathLike[str]) -> Path:
    """Train from a mapping of settings or a TOML file of them, and return the run folder."""
    from ponoms.settings.training import TrainConfig, read_settings
    from ponoms.training.launch import start

    settings = config if isinstance(config, Mapping) else read_settings(Path(config))
    return start(TrainConfig.checked(settings))
