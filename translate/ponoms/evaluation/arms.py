"""Sorting models into the arms of a comparison."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.runs.models import SavedModel, could_be_twins, find_models
from ponoms.runs.run import BEST_FILE, CHECKPOINTS, LAST_FILE
from ponoms.settings.choices import Shortcut
from ponoms.weights.model_file import MODEL_FILE

# These do not change what a run learns, or they are what its twins and seeds differ in.
INCIDENTAL = {
    *("seed", "shortcut", "device", "workers", "self_check"),
    *("save_every", "keep_every", "tensorboard", "score"),
}
INNER = (*get_args(Shortcut), BEST_FILE, LAST_FILE)  # names that every run has
METHOD_TITLES = {"regression": "Regression", "denoise": "Self-supervised denoising"}
METHOD_TITLES |= {"cyclegan": "CycleGAN", "cut": "CUT", "munit": "MUNIT", "drit": "DRIT"}


@dataclass(frozen=True)
class Arm:
    """Models that differ only in their seed."""

    label: str
    models: list[SavedModel]
    is_twin: bool = False  # then its label is its shortcut
    is_alone: bool = False
    number: int = 0  # which tells it from another whose folder has the same name

    @property
    def name(self) -> str:
        if not self.is_twin:
            return self.label
        return "without" if self.label == "none" else f"with PONO-{self.label.upper()}"

    @property
    def full_name(self) -> str:
        return "without PONO-MS" if self.is_twin and self.label == "none" else self.name

    @property
    def short_name(self) -> str:
        """Its run's name, without the path."""
        *parents, last = Path(self.label.removesuffix(MODEL_FILE)).parts or [self.label]
        parents = [name for name in parents if name != CHECKPOINTS]
        return f"{parents[-1]}, {last}" if parents and last in INNER else last

    @property
    def printed(self) -> str:
        """For a paper, which has no use for a folder's path."""
        spec = self.models[0].model.spec
        if self.is_alone:
            words = (
                "Model" if spec.method == "denoise" else METHOD_TITLES.get(spec.method, spec.method)
            )
        elif self.is_twin:
            words = self.full_name
        else:
            words = self.short_name.replace("_", " ") + f" ({self.number})" * bool(self.number)
        words = words if words.startswith("pix2pix") else words[:1].upper() + words[1:]
        return f"{words} (picked)" if spec.picked else words

    @property
    def subject(self) -> str:
        """For the start of a sentence."""
        if self.is_alone:
            return "The model"
        return f"The model {self.full_name}" if self.is_twin else self.name

    @property
    def title(self) -> str:
        picked = any(saved.model.spec.picked for saved in self.models)
        return f"{self.name} (picked)" if picked else self.name


def find_arms(names: list[str], best: bool = False, fewest: int = 2) -> list[Arm]:
    """The first arm is the baseline. Twin runs that differ only in their seeds are pooled."""
    if not names:
        raise PonomsError("Name a twin run, or two or more runs.")
    groups = [[saved for found in find_models(name) for saved in found.models] for name in names]
    if best:
        groups = [[saved.best() for saved in group] for group in groups]
    elif len(groups) > 1 or len(groups[0]) > 1:  # no score may have picked what is compared
        groups = [[saved.last() for saved in group] for group in groups]
    everything = [saved for group in groups for saved in group]
    if (
        (all(len(_by_shortcut(group)) > 1 for group in groups) or _named_in_order(groups))
        and len({(saved.seed, saved.shortcut) for saved in everything}) == len(everything)
        and _alike(everything)
    ):
        return [
            Arm(shortcut, models, True) for shortcut, models in _by_shortcut(everything).items()
        ]
    arms: list[Arm] = []
    for name, group in zip(names, groups, strict=True):
        if not _alike(group):
            raise PonomsError(f"{name} holds different runs. Name the ones to compare.")
        twins = _by_shortcut(group)
        for shortcut, models in twins.items():
            label = f"{name.rstrip('/')}/{shortcut}" if len(twins) > 1 else name
            while label in [arm.label for arm in arms]:
                label += " again"
            arms.append(Arm(label, models))
    if len(arms) < fewest:
        raise PonomsError(
            f"{names[0]} has no twin.", Phrase("Name a second run, or train with {twin}.")
        )
    names = [arm.short_name for arm in arms]
    return [
        replace(arm, is_alone=len(arms) == 1, number=place * (names.count(arm.short_name) > 1))
        for place, arm in enumerate(arms, 1)
    ]


def _named_in_order(groups: list[list[SavedModel]]) -> bool:
    """Two twins that were named one by one, the one without first."""
    if [len(group) for group in groups] != [1, 1]:
        return False
    (first,), (second,) = groups
    side_by_side = first.folder.parent == second.folder.parent
    named = first.folder.name == "none" and second.folder.name == second.shortcut
    return side_by_side and named and could_be_twins(first, second)


def _alike(models: list[SavedModel]) -> bool:
    def settings(saved: SavedModel) -> dict[str, Any]:
        return saved.run.config.model_dump(exclude=INCIDENTAL) if saved.run else {}

    return all(settings(saved) == settings(models[0]) for saved in models)


def _by_shortcut(models: list[SavedModel]) -> dict[str, list[SavedModel]]:
    found: dict[str, list[SavedModel]] = {shortcut: [] for shortcut in get_args(Shortcut)}
    for saved in sorted(models, key=lambda saved: saved.seed or 0):
        found[saved.shortcut].append(saved)
    return {shortcut: members for shortcut, members in found.items() if members}
