"""All that the files of earlier releases need, applied as they are loaded.

Each function takes what a file holds and gives what today's would. No other module knows of an
older version.
"""

import re
from dataclasses import replace
from typing import Any

import torch

from ponoms.data.cache import ImageCache
from ponoms.data.dataset import Treatment
from ponoms.data.folder_names import names_in_title
from ponoms.data.grids import header_of
from ponoms.data.inventory import take_inventory
from ponoms.data.splits import Division, Layout, Split
from ponoms.runs.held_out import HeldOut
from ponoms.runs.plan_file import Plan, Row
from ponoms.settings.choices import Sides, directed
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec

Facts = dict[str, Any]


def model_facts(facts: Facts, version: int, config: TrainConfig | None = None) -> Facts:
    """`config` is that of the model's run, if it has one."""
    facts = {"paired": facts["method"] == "pix2pix"} | facts
    if version < 3:
        facts["knows_scale"] = facts.get("step", 0) > 0  # only an imported checkpoint has no steps
        for side in "ab":  # it was trained on the stored numbers
            facts[side] = facts.get(side, {}) | {"calibrated": False}
    if version < 2 and config and config.data and (names := names_in_title(config.data)):
        facts["names"] = directed(names, config.direction)
    return facts


def state_facts(facts: Facts, version: int) -> Facts:
    spec = model_facts(facts["spec"], version)
    if not facts.get("settings"):  # its model's description has the main ones
        settings = {k: spec["architecture"][k] for k in ("shortcut", "norm", "width", "blocks")}
        facts = facts | {"settings": settings | {k: spec[k] for k in ("method", "direction")}}
    return facts | {"spec": spec}


def state_tensors(tensors: dict[str, torch.Tensor], version: int) -> dict[str, torch.Tensor]:
    if version == 5:  # it held a surcharge on the changed area
        return {key: t for key, t in tensors.items() if "method.area_prices." not in key}
    return _style_encoders_under_adam(tensors) if version < 5 else tensors


def _style_encoders_under_adam(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """They were under Muon. Adam begins without moments."""
    migrated = {}
    for key, tensor in tensors.items():
        if found := re.fullmatch(r"muon\.(generators\.\w+\.style\..+)\.momentum", key):
            migrated[f"adam.{found[1]}.step"] = torch.zeros(())
            for moment in ("exp_avg", "exp_avg_sq"):
                migrated[f"adam.{found[1]}.{moment}"] = torch.zeros_like(tensor)
        else:
            migrated[key] = tensor
    return migrated


def score_facts(facts: Facts, direction: str) -> Facts:
    """`direction` is the model's own, the only one that version 1 scored."""
    if facts["format_version"] < 2:
        return facts | {"direction": direction, "definition": 1}
    return facts


def run_settings(settings: Facts, has_plan: bool) -> Facts:
    """Keep out of an older run what its recipe has gained since."""
    return settings if has_plan else {"copying_steps": 0, "head_rate": 1.0} | settings


def with_current_terms(config: TrainConfig) -> TrainConfig:
    """Give regression's matched L1 and its plain one, which lost the mean, to the squared error."""
    weights = dict(config.loss_weights)
    if "matched_l1" not in weights:
        return config
    weights["l2"], weights["l1"] = weights.pop("matched_l1") + weights.get("l1", 0), 0.0
    return config.model_copy(update={"loss_weights": weights})


def plan_of_saved(config: TrainConfig, spec: ModelSpec, layout: Layout) -> Plan:
    """Make the plan of a run from before plans, from its settings and its model's description."""
    inputs = layout.train.directed(config.direction).a if layout.train else []
    header = next(filter(None, (header_of(sample, spec.a.reading) for sample in inputs)), None)
    is_volumes = bool(header and header.grid.volume)
    treatment = Treatment(
        input=spec.a,
        target=spec.b,
        enlargement=spec.enlargement,
        seeks_foreground=is_volumes,
        varies_contrast=is_volumes and spec.a.normalise == "file",
    )
    why, stated = "As the run began, in an earlier release.", config.given()
    names = ("recipe", "method", "crop", "flips", "slices", "normalise", "max_shift")
    rows = [
        Row(name.replace("_", " "), str(stated[name]), why, name)
        for name in names
        if name in stated
    ]
    rows += [Row("input", str(spec.a), why), Row("target", str(spec.b), why)]
    return Plan(decisions=rows, treatment=treatment)


def guessed_held_out(config: TrainConfig, layout: Layout, fingerprints: set[str]) -> HeldOut:
    """Find the held-out images of a run of version 1, which kept no list, by the rule of that time.

    They are in doubt if the training files no longer have the fingerprint of its saves.
    """
    assert layout.train is not None
    inventory = take_inventory(
        layout.train.directed(config.direction),
        layout.held_out and layout.held_out.directed(config.direction),
        ImageCache(config.resized_side),
        Sides.PAIRS if config.method in ("pix2pix", "regression") else Sides.TWO_SETS,
    )
    division = _divided_as_in_version_1(inventory.train, inventory.offered)
    guess = HeldOut.of(division, config.direction)
    if fingerprints <= {division.train.fingerprint} or guess.origin != "set aside":
        return guess
    place = "images that the run may have trained on"
    return guess.model_copy(update={"place": place, "is_in_doubt": True})


def _divided_as_in_version_1(train: Split, offered: Split) -> Division:
    if offered.a and offered.b:
        return Division(train, offered, "offered")
    if min(len(train.a), len(train.b)) < 5:
        place = "the training images (too few to hold any out)"
        return Division(train, replace(train, place=place), "trained on")

    def is_held(length: int) -> list[bool]:
        count = min(8, max(length // 10, 1))
        rows = {(2 * n + 1) * length // (2 * count) for n in range(count)}
        return [row in rows for row in range(length)]

    return Division.setting_aside(train, is_held(len(train.a)), is_held(len(train.b)))
