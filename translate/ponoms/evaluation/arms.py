"""Sorting runs into the arms of a comparison, and finding the images that they held out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ponoms.basics.errors import PonomsError
from ponoms.data.cache import ImageCache
from ponoms.data.layouts import find_layout
from ponoms.data.sample import data_folder
from ponoms.data.survey import survey, training_split
from ponoms.evaluation.test_sets import TestSet, directed
from ponoms.runs.claims import CONFIG_FILE
from ponoms.runs.locate import model_paths, read_model
from ponoms.runs.log import read_log
from ponoms.settings.toml_file import read_toml
from ponoms.weights.model_file import MODEL_FILE, Model

# These do not change what a run learns, or they are what its twins and seeds differ in.
INCIDENTAL = {"seed", "shortcut", "device", "workers", "save_every", "tensorboard", "score"}


@dataclass(frozen=True)
class Entry:
    """One model, with what its run folder says about it, if it has one."""

    path: Path
    model: Model
    config: dict[str, Any]
    log: list[dict[str, float]]

    @staticmethod
    def read(path: Path) -> "Entry":
        config = path.with_name(CONFIG_FILE)
        if path.name != MODEL_FILE or not config.is_file():
            return Entry(path, read_model(path), {}, [])
        return Entry(path, read_model(path), read_toml(config), read_log(path.parent))

    @property
    def seed(self) -> int | None:
        return self.config.get("seed")

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.config.items() if key not in INCIDENTAL}


@dataclass(frozen=True)
class Arm:
    """Models that differ only in their seed."""

    label: str
    entries: list[Entry]


def find_arms(runs: list[str]) -> list[Arm]:
    """The first arm is the baseline. Twin runs that differ only in their seeds are pooled."""
    groups = [[Entry.read(path) for path in model_paths(run)] for run in runs]
    everything = [entry for group in groups for entry in group]
    identities = {(entry.seed, entry.model.spec.architecture.shortcut) for entry in everything}
    if (
        all(len(_by_shortcut(group)) > 1 for group in groups)
        and len(identities) == len(everything)
        and all(entry.settings() == everything[0].settings() for entry in everything)
    ):
        return [Arm(shortcut, entries) for shortcut, entries in _by_shortcut(everything).items()]
    arms: list[Arm] = []
    for run, group in zip(runs, groups, strict=True):
        if any(entry.settings() != group[0].settings() for entry in group):
            raise PonomsError(f"{run} holds different runs. Name the ones to compare.")
        twins = _by_shortcut(group)
        for shortcut, entries in twins.items():
            label = f"{run.rstrip('/')}/{shortcut}" if len(twins) > 1 else run
            while label in [arm.label for arm in arms]:
                label += " again"
            arms.append(Arm(label, entries))
    if len(arms) < 2:
        raise PonomsError(f"{runs[0]} has no twin. Name a second run, or train with --twin.")
    return arms


def held_out_set(entry: Entry, reverse: bool, resize: int | None) -> TestSet:
    """The images that a run did not train on."""
    root = data_folder(Path(entry.config["data"])) if "data" in entry.config else None
    if root is None or not root.is_dir():
        raise PonomsError(
            f"The data of {entry.path.parent} is not known or has moved; give --data."
        )
    layout, spec = find_layout(root), entry.model.spec
    if layout.held_out is not None:
        split = layout.held_out.directed(spec.direction)
    else:
        cache = ImageCache.for_training(spec.size, spec.crop)
        train = training_split(layout, root).directed(spec.direction)
        split = survey(train, None, cache, spec.paired).held_out
    return TestSet.of(directed(split, "AtoB", reverse), resize, f"{root.name}, {split.place}")


def _by_shortcut(entries: list[Entry]) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {"none": [], "ms": [], "dms": []}
    for entry in sorted(entries, key=lambda entry: entry.seed or 0):
        found[entry.model.spec.architecture.shortcut].append(entry)
    return {shortcut: members for shortcut, members in found.items() if members}
