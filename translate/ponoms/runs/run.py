"""A run: its config, its seeds and twins, and the place of every file in its folder."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.discovery import find_layout, one_set_layout, place_of_two_sides
from ponoms.data.named_sides import NamedSides
from ponoms.data.splits import Layout, Origin
from ponoms.runs.claims import CONFIG_FILE, is_claimed
from ponoms.runs.held_out import HeldOut
from ponoms.runs.log import LOG_FILE, Rows, has_diverged, read_log
from ponoms.runs.migrations import guessed_held_out, plan_of_saved, run_settings, with_current_terms
from ponoms.runs.plan_file import Plan
from ponoms.runs.state import Progress, SavedState
from ponoms.settings.toml_file import write_toml
from ponoms.settings.training import TrainConfig, read_settings
from ponoms.weights.model_file import MODEL_FILE, Model, ModelSpec

STATE_FILE = "state.safetensors"
HELD_OUT_FILE = "held_out.json"
PLAN_FILE = "plan.json"
CHECKPOINTS = "checkpoints"
BEST_FILE, LAST_FILE = "best.safetensors", "last.safetensors"
PREVIEWS = "previews"


def named_sides(config: TrainConfig) -> NamedSides | None:
    if config.a is None or config.b is None:
        return None
    return NamedSides(config.a, config.b, config.val_a, config.val_b)


def layout_of(config: TrainConfig, root: Path, joined: bool) -> Layout:
    if not config.has_one_side:
        return find_layout(root, named_sides(config), joined)
    if place := place_of_two_sides(root):
        cause = "{} has two sides, {}, but {} takes one set of images."
        remedy = "Name the folder of one side, or drop that to train on both."
        raise PonomsError(Phrase(cause, root, place, config.reason_for_one_side), remedy)
    return one_set_layout(root)


def newest_preview(folder: Path) -> Path | None:
    return max((folder / PREVIEWS).glob("step-*.png"), default=None)


@dataclass(frozen=True)
class Best:
    """The weights with a run's highest held-out score."""

    model: Model
    leads: bool  # the newest weights, and so stands for the run


@dataclass(frozen=True)
class Run:
    """A run of several seeds or of twins holds runs in turn. Only the innermost have weights."""

    folder: Path
    config: TrainConfig

    @staticmethod
    def open(folder: Path) -> "Run":
        if not Run.is_in(folder):
            raise PonomsError(f"{folder} is not a run folder: it has no {CONFIG_FILE}.")
        settings = run_settings(read_settings(folder / CONFIG_FILE), (folder / PLAN_FILE).exists())
        return Run(folder, with_current_terms(TrainConfig.checked(settings)))

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / CONFIG_FILE).is_file()

    def changed(self, **changes: object) -> "Run":
        return Run(self.folder, self.config.changed(**changes))

    def seeds(self) -> list["Run"]:
        if self.config.seeds == 1:
            return [self]
        first = self.config.seed
        return [
            Run(self.folder / f"seed-{seed}", self.config.changed(seed=seed, seeds=1))
            for seed in range(first, first + self.config.seeds)
        ]

    def twins(self) -> list["Run"]:
        """List one seed's twins, the one without PONO-MS first. A single run is its own."""
        if not self.config.twin:
            return [self]
        return [
            Run(self.folder / shortcut, self.config.changed(shortcut=shortcut, twin=False))
            for shortcut in ("none", self.config.shortcut)
        ]

    def innermost(self) -> list["Run"]:
        return [twin for seed in self.seeds() for twin in seed.twins()]

    def family(self) -> Iterator["Run"]:
        """List this run and all within it, outer ones first."""
        yield self
        for inner in self.seeds() if self.config.seeds > 1 else self.twins():
            if inner is not self:
                yield from inner.family()

    @property
    def model_file(self) -> Path:
        return self.folder / MODEL_FILE

    @property
    def state_file(self) -> Path:
        return self.folder / STATE_FILE

    @property
    def best_file(self) -> Path:
        return self.folder / CHECKPOINTS / BEST_FILE

    @property
    def last_file(self) -> Path:
        """It is there only while earlier weights are the run's model."""
        return self.folder / CHECKPOINTS / LAST_FILE

    @property
    def log_file(self) -> Path:
        return self.folder / LOG_FILE

    @property
    def curves_file(self) -> Path:
        return self.folder / "losses.png"

    @property
    def tensorboard_folder(self) -> Path:
        return self.folder / "tensorboard"

    def kept_steps(self) -> list[int]:
        files = (self.folder / CHECKPOINTS).glob("step-*.safetensors")
        numbers = (file.stem.removeprefix("step-") for file in files)
        return sorted(int(number) for number in numbers if number.isdecimal())

    def checkpoint_file(self, step: int) -> Path:
        return self.folder / CHECKPOINTS / f"step-{step:07d}.safetensors"

    def preview_file(self, step: int, of_twins: bool = False) -> Path:
        """Name a twin's own preview, or the one that it shares, in the run around them."""
        return (self.folder.parent if of_twins else self.folder) / PREVIEWS / f"step-{step:07d}.png"

    @property
    def argument(self) -> str:
        """The folder, as it is typed in a command."""
        return shlex.quote(str(self.folder))

    def log(self) -> Rows:
        return read_log(self.folder)

    def progress(self) -> Progress | None:
        """Read what its last save says, without the tensors."""
        return Progress.read(self.state_file) if self.state_file.exists() else None

    def state(self) -> SavedState | None:
        return SavedState.read(self.state_file) if self.state_file.exists() else None

    def is_finished(self) -> bool:
        saves = [run.progress() for run in self.innermost()]
        return all(saved and saved.spec.step == self.config.steps for saved in saves)

    def status(self) -> Literal["running", "stopped", "finished", "diverged"]:
        if has_diverged(self.log()):
            return "diverged"
        return (
            "finished"
            if self.is_finished()
            else "running"
            if is_claimed(self.folder)
            else "stopped"
        )

    def held_out(self, layout: Layout) -> HeldOut:
        """Read its list of held-out images. `layout` is that of its data."""
        if (path := self.folder / HELD_OUT_FILE).exists():
            return HeldOut.read(path)
        saves = filter(None, (run.progress() for run in self.innermost()))
        return guessed_held_out(self.config, layout, {saved.data_fingerprint for saved in saves})

    def plan(self, spec: ModelSpec, layout: Layout) -> Plan:
        """Read its plan. `spec` is that of a save, and `layout` that of its data."""
        return self.stored_plan() or plan_of_saved(self.config, spec, layout)

    def stored_plan(self) -> Plan | None:
        return Plan.read(path) if (path := self.folder / PLAN_FILE).exists() else None

    def held_out_origin(self) -> Origin | None:
        path = self.folder / HELD_OUT_FILE
        return HeldOut.read(path).origin if path.exists() else None

    def write_weights(self, state: SavedState, best: Best | None) -> None:
        """Write the model last, since `mend_model` can make it again from the other files."""
        picked = best.model if best and best.leads else None
        if best:
            best.model.save(self.best_file)
        if picked:
            state.model().save(self.last_file)
        state.write(self.state_file)
        (picked or state.model()).save(self.model_file)
        if not picked:
            self.last_file.unlink(missing_ok=True)

    def write_facts(self, held_out: HeldOut, plan: Plan) -> None:
        """Write them into every folder, so that a twin that is copied away still has them."""
        for run in self.family():
            write_toml(run.folder / CONFIG_FILE, run.config, only_stated=True)
            plan.write(run.folder / PLAN_FILE)
            held_out.write(run.folder / HELD_OUT_FILE)
