"""The list of decisions, and the way from settings and a folder to a plan."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ponoms.basics.progress import each_warning_once
from ponoms.data.cache import ImageCache
from ponoms.data.dataset import Dataset, Treatment
from ponoms.data.domain import Domain
from ponoms.data.familiar_inputs import with_familiar_ranges
from ponoms.data.first_look import FirstLook
from ponoms.data.grids import in_bands
from ponoms.data.inventory import Inventory, take_inventory
from ponoms.data.repeats import with_repeats
from ponoms.data.splits import Division, Layout
from ponoms.data.statistics import ImageFacts
from ponoms.data.survey import Survey
from ponoms.planning import (
    by_trial,
    fine_tuning,
    labels,
    method,
    one_set,
    pairs,
    reading,
    scale,
    targets,
    values,
)
from ponoms.planning.completion import spelt_out
from ponoms.planning.draft import ROLES, Decision, Draft
from ponoms.planning.held_out import divide, held_out
from ponoms.planning.places import root_of, with_absolute_paths, with_sides_in_data
from ponoms.planning.trials import Trials
from ponoms.runs.migrations import with_current_terms
from ponoms.runs.plan_file import Plan, Row
from ponoms.runs.run import Run, layout_of
from ponoms.runs.starting_model import DENOISER, starting_model
from ponoms.settings.choices import Direction
from ponoms.settings.training import TrainConfig

log = logging.getLogger(__name__)

Rules = dict[str, Callable[[Draft, Any], Decision | None]]  # None where it does not apply


def _for_each_side(name: str, rule: Callable[..., Decision | None]) -> Rules:
    return {f"{role} {name}".strip(): partial(rule, role=role) for role in ROLES}


OF_READING: Rules = {
    "planes": reading.planes,
    "slices": reading.slices,
    "palette": labels.class_codes,
    **_for_each_side("channels", reading.channels),
    "output size": reading.enlargement,
}
FROM_FIRST_LOOK: Rules = {
    "data": method.layout,
    "start": fine_tuning.start,
    "recipe": method.recipe,
    "method": method.method,
    "inputs": one_set.degradation,
    "crop": method.crop,
    "flips": method.flips,
    "network": method.network,
    "bands": one_set.bands,
    **OF_READING,
}
OF_VALUES: Rules = {
    **_for_each_side("", values.kind),
    **_for_each_side("labels", labels.labels),
    **_for_each_side("range", values.value_range),
}
FROM_SURVEY: Rules = {
    "repeated shots": one_set.repeats,
    **_for_each_side("pixel size", scale.pixel_size),
    **OF_VALUES,
    "colour": one_set.grey,
    "units": one_set.units,
    "no-data": pairs.no_data,
    "max shift": pairs.max_shift,
    "volumes": pairs.volumes,
    "normalise": by_trial.normalise,
    "slices": by_trial.neighbours,
    "contrast": pairs.contrast,
    "crop starts": by_trial.mosaic,
    "flips": by_trial.flips,
    "target gain": targets.gain,
    "output type": targets.fractions,
    "suspect value": targets.suspect_value,
    "head start": fine_tuning.head_start,
    "precision": method.precision,
    "loss": method.loss,
    "warm-up": fine_tuning.warm_up,
    "length": method.length,
}
IMAGES = "training images"


class Planned(NamedTuple):
    config: TrainConfig
    data: Dataset
    plan: Plan


def make_plan(
    config: TrainConfig,
    device: torch.device,
    divided: Callable[[TrainConfig, Inventory], Division] = divide,
) -> Planned:
    """Look at a few files, decide how to read them, measure them all, and decide the rest."""
    config = with_absolute_paths(with_sides_in_data(with_current_terms(config)))
    layout = layout_of(config, root_of(config), config.joined)
    given = config.given()
    config = config.with_defaults({"init": DENOISER}) if config.method == "denoise" else config
    draft = Draft.of(config, device.type, starting_model(config) if config.init else None)
    draft = replace(draft, given=given)
    draft, first = decide(FROM_FIRST_LOOK, draft, first_look(draft, layout))
    for inner in Run(root_of(config), draft.config).innermost() if config.init else ():
        starting_model(inner.config)  # each twin needs its namesake
    with each_warning_once():
        while True:
            inventory = inventory_for(draft, layout)
            division = divided(draft.config, inventory)
            measures_shifts = draft.config.max_shift is None
            survey = Survey.of(inventory, division.train, measures_shifts)
            trials = (
                Trials(Dataset(inventory, division, draft.treatment)) if draft.has_pairs else None
            )
            final, rest = decide(FROM_SURVEY, replace(draft, trials=trials), survey)
            if not (again := {name: x for name, x in rest.items() if x.rereads}):
                break
            draft, first = draft.after(*again.values()), first | again
    draft, decisions = final, first | {IMAGES: held_out(division)} | rest
    data = with_familiar_ranges(Dataset(inventory, division, draft.treatment), draft.method.two_way)
    rows = [Row(name, *decision[:3]) for name, decision in decisions.items()]
    return Planned(spelt_out(draft.config, data.b), data, Plan.of(rows, data, device))


def decide(rules: Rules, draft: Draft, measured: object) -> tuple[Draft, dict[str, Decision]]:
    """Apply the rules in their order, and pass on their warnings. One that rereads is the last."""
    decisions = {}
    for name, rule in rules.items():
        if decision := rule(draft, measured):
            draft, decisions[name] = draft.after(decision), decision
            for warning in decision.warnings:
                log.warning(warning)
            if decision.rereads:
                break
    return draft, decisions


def first_look(draft: Draft, layout: Layout) -> FirstLook:
    train = layout.training_split(root_of(draft.config)).directed(draft.config.direction)
    may_be_paired = draft.config.method is None or draft.has_pairs
    return FirstLook.of(train, draft.treatment.readings, may_be_paired)


def inventory_for(draft: Draft, layout: Layout) -> Inventory:
    config, treatment = draft.config, draft.treatment
    train = layout.training_split(root_of(config)).directed(config.direction)
    offered = layout.held_out and layout.held_out.directed(config.direction)
    cache, sides = ImageCache(config.resized_side), draft.method.sides
    domains = treatment.input, treatment.target
    if treatment.in_bands:
        train = in_bands(train, treatment.input.reading)
        offered = offered and in_bands(offered, treatment.input.reading)
    inventory = take_inventory(train, offered, cache, sides, domains, treatment.enlargement)
    return with_repeats(inventory, treatment.fields) if treatment.fields else inventory


def treatment_of(layout: Layout, data: Path, direction: Direction) -> tuple[Treatment, bool]:
    """Give the ranges that a model trained on that data would have, and whether it has pairs."""
    draft = Draft.of(TrainConfig(data=data, direction=direction, size=56))
    look = first_look(draft, layout)
    has_pairs = look.split.joined or (method.are_pairs(look) and look.names_match)
    config = draft.config.changed(method="pix2pix" if has_pairs else "cut", slices=1)
    draft, _ = decide(OF_READING, Draft.of(config), look)
    inventory = inventory_for(draft, layout)
    return decide(OF_VALUES, draft, Survey.of(inventory, inventory.train))[0].treatment, has_pairs


def domain_of(facts: list[ImageFacts], **settings: Any) -> Domain:
    """Give the bands and the range that a run would give to inputs like these."""
    config = TrainConfig.checked({"method": "cut", "labels": "none"} | settings)
    return decide(OF_VALUES, Draft.of(config), Survey(facts, facts))[0].treatment.input
