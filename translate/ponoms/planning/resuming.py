"""Fitting a run's stored plan to its data and settings as they are now."""

import logging
from functools import partial

import torch

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.dataset import Dataset
from ponoms.data.domain import Domain
from ponoms.data.inventory import Inventory
from ponoms.data.splits import Division, Layout
from ponoms.data.survey import Survey
from ponoms.planning.draft import Draft
from ponoms.planning.held_out import divide, held_out
from ponoms.planning.method import length
from ponoms.planning.places import root_of
from ponoms.planning.plan import IMAGES, OF_VALUES, Planned, decide, inventory_for, make_plan
from ponoms.runs.plan_file import Row
from ponoms.runs.run import Run, layout_of
from ponoms.runs.state import Progress
from ponoms.settings.training import TrainConfig

log = logging.getLogger(__name__)


def load_plan(run: Run, saves: list[Progress], device: torch.device) -> Planned:
    """Load the plan. A run without a save has nothing to keep but its held-out images."""
    config, root = run.config, root_of(run.config)
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder.", Phrase("If the data has moved, give {data}."))
    layout = layout_of(config, root, joined=True)
    if not saves:
        return make_plan(config, device, partial(_as_stored, run, layout))
    plan = run.plan(saves[0].spec, layout)
    draft = Draft(config, plan.treatment, config.given())
    inventory = inventory_for(draft, layout)
    data = Dataset(inventory, _as_stored(run, layout, config, inventory), plan.treatment)
    if any(saved.data_fingerprint != data.train.fingerprint for saved in saves):
        log.warning("The training files have changed since the last save; using them as they are.")
    found = decide(OF_VALUES, draft, Survey.of(inventory, data.train))[0]
    _require_fit(data.a, found.treatment.input, draft.letter("input").upper())
    _require_fit(data.b, found.treatment.target, draft.letter("target").upper())
    now = {IMAGES: held_out(data.division), "length": length(draft)}
    for row in plan.decisions:  # config.toml may have been edited
        flag = row.name.replace(" ", "_")
        if flag == row.flag and row.value != str(getattr(config, flag)):
            now[row.name] = draft.choose(flag, None, "")
    return Planned(config, data, plan.with_rows(*(Row(name, *x[:3]) for name, x in now.items())))


def _as_stored(run: Run, layout: Layout, config: TrainConfig, inventory: Inventory) -> Division:
    splits = (x.directed(config.direction) for x in (inventory.train, inventory.offered))
    if found := run.held_out(layout).divide(*splits):
        return found.directed(config.direction)
    log.warning("None of the run's held-out images are in %s, so others are held out.", config.data)
    return divide(config, inventory)


def _require_fit(trained: Domain, found: Domain, name: str) -> None:
    if not trained.takes(found.channels, found.colour):
        raise PonomsError(
            f"Side {name} is now {found}, but the run was trained on {trained}.",
            Phrase("For other bands, start a new run with {init}."),
        )
    if (found.dtype, found.low, found.high) != (trained.dtype, trained.low, trained.high):
        log.warning("Side %s is now %s, but the run keeps its own range: %s.", name, found, trained)
