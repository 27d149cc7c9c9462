"""Sorting models into the arms of a comparison."""

from dataclasses import dataclass
from typing import Any, get_args

from ponoms.basics.errors import PonomsError
from ponoms.runs.models import SavedModel, find_models
from ponoms.settings.choices import Shortcut

# These do not change what a run learns, or they are what its twins and seeds differ in.
INCIDENTAL = {
    *("seed", "shortcut", "device", "workers", "self_check"),
    *("save_every", "keep_every", "tensorboard", "score"),
}


@dataclass(frozen=True)
class Arm:
    """Models that differ only in their seed."""

    label: str
    models: list[SavedModel]

    @property
    def title(self) -> str:
        picked = any(saved.model.spec.picked for saved in self.models)
        return f"{self.label} (picked)" if picked else self.label


def find_arms(names: list[str], best: bool = False) -> list[Arm]:
    """The first arm is the baseline. Twin runs that differ only in their seeds are pooled."""
    groups = [[saved for found in find_models(name) for saved in found.models] for name in names]
    if best:
        groups = [[saved.best() for saved in group] for group in groups]
    everything = [saved for group in groups for saved in group]
    if (
        all(len(_by_shortcut(group)) > 1 for group in groups)
        and len({(saved.seed, saved.shortcut) for saved in everything}) == len(everything)
        and _alike(everything)
    ):
        return [Arm(shortcut, models) for shortcut, models in _by_shortcut(everything).items()]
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
    if len(arms) < 2:
        raise PonomsError(f"{names[0]} has no twin. Name a second run, or train with --twin.")
    return arms


def _alike(models: list[SavedModel]) -> bool:
    def settings(saved: SavedModel) -> dict[str, Any]:
        return saved.run.config.model_dump(exclude=INCIDENTAL) if saved.run else {}

    return all(settings(saved) == settings(models[0]) for saved in models)


def _by_shortcut(models: list[SavedModel]) -> dict[str, list[SavedModel]]:
    found: dict[str, list[SavedModel]] = {shortcut: [] for shortcut in get_args(Shortcut)}
    for saved in sorted(models, key=lambda saved: saved.seed or 0):
        found[saved.shortcut].append(saved)
    return {shortcut: members for shortcut, members in found.items() if members}
