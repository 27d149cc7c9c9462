"""The one definition of a run's settings, behind both the flags and the TOML file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from ponoms.basics.errors import Phrase, PonomsError, Text, setting
from ponoms.basics.files import in_home
from ponoms.settings.base import Axes, Degrade, Settings
from ponoms.settings.choices import Crop, Direction, Flips, MethodName, Normalisation, resized_side
from ponoms.settings.metrics import WeightFiles, metric_names
from ponoms.settings.recipe import Recipe
from ponoms.settings.toml_file import read_toml

LENGTHS = ("steps", "epochs", "minutes")

Bands = Annotated[str | None, Field(pattern=r"^[1-9]\d*(,[1-9]\d*)*$", coerce_numbers_to_str=True)]
Name = Annotated[str, Field(min_length=1, max_length=60)]


class RunSettings(Settings):
    out: Path | None = None
    """The run folder to create."""
    method: MethodName | None = None
    """Default for pairs: regression, but pix2pix for joined images, label-map inputs and the
    paper recipe. For unpaired data: cyclegan (quick: cut). denoise needs only noisy images."""
    degrade: Degrade | None = None
    """Train on clean images alone, by making the inputs: noise=25, camera, blur=1.5, shrink=2,
    jpeg=30 or grey, or several with commas. A value can be a range, as in noise=5-50."""
    init: str | None = None
    """Fine-tune this model: a run, a checkpoint, a shipped name, a .pth or a Hub repository."""
    warm_up: NonNegativeInt | None = None
    """Steps in which only the discriminators learn (default: 50 if --init brings none)."""
    twin: bool = False
    """Train with and without the shortcut, with all else equal."""
    seeds: PositiveInt = 1
    """Repeat the run with this many seeds."""
    direction: Direction = "AtoB"
    """Which side is the input (default: AtoB)."""
    steps: PositiveInt | None = None
    """Length in steps (default: by recipe)."""
    epochs: PositiveFloat | None = None
    """Length in passes over the data."""
    minutes: PositiveFloat | None = None
    """Length in minutes, for all twins and seeds together, with the time for reading."""
    crop: Crop = "resize"
    """native crops at the data's own scale; resize shrinks each image first (default: resize only
    for ordinary photos under an adversarial method)."""
    flips: Flips = "horizontal"
    """all adds vertical flips and quarter turns (default: horizontal; regression: all)."""
    normalise: Normalisation | None = None
    """Pairs only. file scales each input by its own percentiles; fixed keeps one range for all
    (default: file if the inputs' brightness varies and says nothing of the targets')."""
    max_shift: Annotated[int, Field(ge=0, le=64)] | None = None
    """Pairs only. By how many pixels partners may be out of line (default: measured)."""
    range_a: tuple[float, float] | None = None
    """Lowest and highest value of side A (default: from the data)."""
    range_b: tuple[float, float] | None = None
    """Lowest and highest value of side B (default: from the data)."""
    a: Annotated[tuple[Path, ...], Field(min_length=1)] | None = None
    """The folder of side A, in DATA or anywhere, or a quoted pattern such as '*/mr.nii.gz'. Repeat
    it for inputs that become channels."""
    b: Path | None = None
    """The folder or the pattern of side B."""
    val_a: Path | None = None
    """The held-out folder of side A (default: --a, with val or test for train)."""
    val_b: Path | None = None
    """The held-out folder of side B."""
    names: tuple[Name, Name] | None = None
    """What to call sides A and B, as in --names horse zebra (default: from the folders)."""
    joined: bool = False
    """The images are joined A|B pairs, even if they do not look it."""
    bands_a: Bands = None
    """The bands of side A to use, counted from 1, as in 4,3,2 (default: all)."""
    bands_b: Bands = None
    """The bands of side B to use."""
    stack: Literal["bands"] | None = None
    """bands: the planes of a TIFF stack are its bands (default: each is a sample)."""
    axes: Axes | None = None
    """The axes of .npy and TIFF files that do not state theirs, as in ZYX or CYX."""
    slices: Annotated[int, Field(ge=1, le=15)] | None = None
    """How many slices the network sees at once, for pairs; odd (default: 3 along Z, else 1)."""
    ignore_label: int | None = None
    """The targets' label for "unlabelled", such as 255. It counts for no loss or score."""
    level: NonNegativeInt = 0
    """The level of slides' and maps' pyramids to train on; 0 is the finest."""
    labels: Literal["auto", "a", "b", "both", "none"] = "auto"
    """Which sides are label maps (default: those with a few values in patches)."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the initial weights, the data order and every other random choice."""
    save_every: PositiveInt | None = None
    """Steps between saves and previews (default: a tenth of the run, and a minute or more)."""
    keep_every: PositiveInt | None = None
    """Keep the model of every Nth step, in RUN/checkpoints."""
    score: str | None = None
    """Score all held-out images at every save, as in l1,ssim; the best save by the first becomes
    the run's model (default: a cheap score of a few crops)."""
    tensorboard: bool = False
    """Also log to RUN/tensorboard."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""
    workers: NonNegativeInt | None = None
    """Loader threads; they never change the result (default: 4 with a GPU, else 0)."""


class SpeedSettings(Settings):
    compile: bool | None = None
    """torch.compile (default: on CUDA, where the run is long enough to repay it)."""
    cuda_graph: bool = True
    """Replay the whole step as one CUDA graph (default: on)."""
    bf16: bool = True
    """bfloat16 on CUDA cards that have it (default: on)."""
    cpu_bf16: bool = False
    """bfloat16 on processors that have it (quick: on)."""
    streams: bool = True
    """Run the two directions on two CUDA streams (default: on)."""
    batch_passes: bool = True
    """Join a network's passes into one batch (default: on)."""
    self_check: bool | None = None
    """First compare the fast step with the plain one (default: on a GPU)."""


class TrainConfig(WeightFiles, SpeedSettings, Recipe, RunSettings):
    data: Path | None = None
    """The data folder, or `sample`."""

    @field_validator("bands_a", "bands_b", mode="before")
    @classmethod
    def _list_as_text(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("a", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        places = [value] if isinstance(value, str | os.PathLike) else value
        return [in_home(Path(x)) for x in places] if isinstance(places, list | tuple) else value

    @field_validator("init", mode="before")
    @classmethod
    def _path_as_name(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        config = super().checked(settings)
        given = [setting(name) for name in LENGTHS if getattr(config, name) is not None]
        if len(given) > 1:
            raise PonomsError(Phrase("{} and {} each set the length; give only one.", *given))
        if config.twin and config.shortcut == "none":
            remedy = Phrase("Use {shortcut} or dms.", shortcut="ms")
            raise PonomsError(Phrase("{twin} compares none with a shortcut."), remedy)
        for name in ("range_a", "range_b"):
            if (limits := vars(config)[name]) and limits[0] >= limits[1]:
                cause = "{} takes the lowest value, then a higher one."
                raise PonomsError(Phrase(cause, setting(name)))
        for first, second in (("a", "b"), ("val_a", "val_b")):
            if (vars(config)[first] is None) != (vars(config)[second] is None):
                raise PonomsError(Phrase("{} and {} go together.", setting(first), setting(second)))
        if config.slices and config.slices % 2 == 0:
            raise PonomsError(Phrase("{slices} must be odd, so that one is in the middle."))
        if config.val_a and not config.a:
            raise PonomsError(Phrase("{val_a} and {val_b} need {a} and {b}."))
        if config.has_one_side and (config.a or config.joined or config.direction != "AtoB"):
            cause = "{} takes one folder as DATA, so drop {a}, {b}, {joined} and {direction}."
            raise PonomsError(Phrase(cause, config.reason_for_one_side))
        if config.degrade and config.method == "denoise":
            cause = "{degrade} takes clean images, and {method} noisy ones; give only one."
            raise PonomsError(Phrase(cause, method="denoise"))
        if config.score and config.method == "denoise":
            raise PonomsError(Phrase("{method} has no references for {score}.", method="denoise"))
        metric_names(config.score)
        return config

    @property
    def has_one_side(self) -> bool:
        """Whether its data is one set of images, which give both the inputs and the targets."""
        return self.degrade is not None or self.method == "denoise"

    @property
    def has_no_targets(self) -> bool:
        """Whether it has single noisy images alone."""
        return self.method == "denoise" and not self.repeats

    @property
    def reason_for_one_side(self) -> Text:
        return setting("degrade") if self.degrade else setting("method", self.method)

    @property
    def resized_side(self) -> int | None:
        return resized_side(self.size, self.crop)

    def given(self) -> dict[str, Any]:
        """List the settings that were stated, rather than left to their defaults."""
        return self.model_dump(exclude_unset=True, exclude_none=True)

    def changed(self, **changes: Any) -> Self:
        return self.checked(overlay(self.given(), changes))

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        return self.checked(overlay(defaults, self.given()))


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A new length replaces the old one in any unit, and loss weights change one by one."""
    new_length = any(changes.get(name) is not None for name in LENGTHS)
    settings = {k: v for k, v in base.items() if not (new_length and k in LENGTHS)} | dict(changes)
    if isinstance(base.get("loss_weights"), dict) and "loss_weights" in changes:
        settings["loss_weights"] = base["loss_weights"] | changes["loss_weights"]
    return settings


def read_settings(path: Path) -> dict[str, Any]:
    settings = read_toml(path)
    try:
        TrainConfig.checked(settings)
    except PonomsError as error:
        raise error.about(path) from error
    return settings
