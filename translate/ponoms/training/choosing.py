"""The settings that follow from the data. Each choice is said, with the way to overrule it."""

import logging
from typing import Any

import numpy as np

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Message, Phrase
from ponoms.data.dataset import Dataset
from ponoms.data.first_look import FirstLook
from ponoms.data.misalignment import measure_misalignment
from ponoms.data.pairing import is_paired, shows_same_scenes
from ponoms.data.splits import Split
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.table import METHODS
from ponoms.settings.choices import MethodName, Normalisation
from ponoms.settings.training import LENGTHS, TrainConfig

log = logging.getLogger(__name__)

OTHER_PAIRED_METHOD = {
    "regression": Phrase(
        "Regression draws only what the input supports. {method} gives realistic texture, at the "
        "price of inventing it.",
        method="pix2pix",
    ),
    "pix2pix": Phrase(
        "pix2pix gives realistic texture, at the price of inventing it. {method} draws only what "
        "the input supports.",
        method="regression",
    ),
}


def with_recipe_for_machine(config: TrainConfig) -> TrainConfig:
    """The usual recipe would take days on a CPU."""
    is_open = not config.given().keys() & {"recipe", *LENGTHS}
    if not (is_open and choose_device(config.device).type == "cpu"):
        return config
    note = "Without a GPU, the recipe is quick, which takes ten minutes; {recipe} would take days."
    log.info(Phrase(note, recipe="fast"))
    return config.changed(recipe="quick")


def choose_method(config: TrainConfig, train: Split, look: FirstLook) -> MethodName:
    method = config.method
    if method is None and is_paired(train):
        must_invent = train.joined or look.has_label_inputs
        method = "pix2pix" if must_invent or config.recipe == "paper" else "regression"
    elif method is None:
        method = "cut" if config.recipe == "quick" else "cyclegan"
    found = "joined A|B images in" if train.joined else "two sides,"
    why = "" if config.method else " (chosen for this data; {method} changes it)"
    log.info(Phrase("Found {} {}. Method: {}" + why + ".", found, train.place, method))
    if not METHODS[method].paired:
        return method
    log.info(OTHER_PAIRED_METHOD[method])
    if not train.joined and train.names_match(affixes=True) and shows_same_scenes(train) is False:
        remedy = Phrase("If they are only numbered alike, use {method} or cyclegan.", method="cut")
        log.warning(Message("Files of the same name do not seem to show the same scene.", remedy))
    return method


def default_geometry(method: MethodName, look: FirstLook) -> dict[str, Any]:
    """Photos have an up, but no scale of their own. A faithful model keeps even theirs."""
    if not look.is_photos:
        return {"crop": "native"}
    is_adversarial = issubclass(METHODS[method], AdversarialMethod)
    return {"crop": "resize" if is_adversarial else "native", "flips": "horizontal"}


def choose_normalisation(config: TrainConfig, data: Dataset) -> Normalisation:
    if config.normalise is not None:
        return config.normalise
    is_stated = config.range_a if config.direction == "AtoB" else config.range_b
    if data.has_no_unit() and not is_stated:
        note = (
            "These scans state no unit, as in MR, so each is scaled by its own percentiles; "
            "{normalise} keeps one range for all."
        )
        log.info(Phrase(note, normalise="fixed"))
        return "file"
    if is_stated or not data.has_accidental_levels():
        note = "The inputs' brightness counts as signal; {normalise} would scale each by itself."
        log.info(Phrase(note, normalise="file"))
        return "fixed"
    note = (
        "The inputs' brightness differs from file to file and says nothing of the targets', so "
        "each is scaled by its own percentiles; {normalise} keeps one range for all."
    )
    log.info(Phrase(note, normalise="fixed"))
    return "file"


def choose_max_shift(config: TrainConfig, data: Dataset) -> int:
    if config.max_shift is not None:
        return config.max_shift
    found = measure_misalignment(data)
    allowed = min(found.max_shift, config.size // 4)
    counted = f"{len(found.shifts)} of the {found.pairs} pairs that were tried"
    if allowed:
        note = (
            "Partners are out of line by about {} px, and up to {}, as measured in {}. "
            "The loss finds each crop's shift, up to {} px; {max_shift} turns that off."
        )
        usual, most = round(np.median(found.shifts)), max(found.shifts)
        log.info(Phrase(note, usual, most, counted, allowed, max_shift=0))
    elif 2 * len(found.shifts) >= found.pairs:
        log.info("Partners are in line, as measured in %s.", counted)
    else:
        note = "Partners share too few edges to tell if they are in line. If not, give {max_shift}."
        log.info(Phrase(note))
    return allowed
