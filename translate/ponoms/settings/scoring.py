"""The settings that `evaluate` and `compare` share."""

from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt, field_validator

from ponoms.settings.base import Degrade
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import WeightFiles, metric_names


class ScoringSettings(WeightFiles):
    metrics: str | None = None
    """Such as l1,psnr,ssim,pearson,lpips,fid (default: all that apply and can be had)."""
    split: str | None = None
    """The split to score, such as val, test or train (default: the held-out one)."""
    paired: bool | None = None
    """Whether files of the same name are pairs (default: by the model and their content)."""
    max_shift: NonNegativeInt | None = None
    """Move targets by up to this many pixels to fit the outputs (default: as in training)."""
    degrade: Degrade | None = None
    """DATA is one set of clean images: make the inputs so, with a fixed seed (default: as the run
    did)."""
    protocol: bool = False
    """PSNR and SSIM as papers give them: on Y, and less a border as wide as the enlargement."""
    own_size: bool = False
    """Translate and score each image at its own size, whatever the scale of training."""
    reverse: bool = False
    """Score the other direction."""
    style: Literal["random", "fixed"] = "random"
    """munit and drit: a random style for each image, or the one that translate writes."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""

    @field_validator("metrics", mode="before")
    @classmethod
    def _names_as_text(cls, value: Any) -> Any:
        names = metric_names(value)
        return ",".join(names) if names else None


class EvaluationSettings(ScoringSettings):
    resize: PositiveInt | None = None
    """Score with the shorter side at this many pixels (default: what translate writes)."""
    outputs: Path | None = None
    """Score the images in this folder, named as their inputs, in place of the model's."""
    direction: Direction | None = None
    """Which side of DATA is the model's input (default: as in training)."""
    a: Path | None = None
    """The folder of side A in DATA, if its name is not a usual one or the run's."""
    b: Path | None = None
    """The folder of side B in DATA."""


class ComparisonSettings(ScoringSettings):
    data: Path | None = None
    """The data folder to score on (default: what the first run held out)."""
    resize: PositiveInt | None = None
    """Score with the shorter side at this many pixels (default: the scale of training)."""
    best: bool = False
    """Compare each run's best checkpoint, not its last weights."""
