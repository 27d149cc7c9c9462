"""All that the files of earlier releases need, applied as they are loaded.

Each function takes what a file holds and gives what today's would. No other module knows of an
older version.
"""

from typing import Any

from ponoms.data.discovery import Layout, names_in_title
from ponoms.data.splits import divide
from ponoms.runs.held_out import HeldOut
from ponoms.settings.choices import directed
from ponoms.settings.training import TrainConfig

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


def score_facts(facts: Facts, direction: str) -> Facts:
    """`direction` is the model's own, the only one that version 1 scored."""
    if facts["format_version"] < 2:
        return facts | {"direction": direction, "definition": 1}
    return facts


def guessed_held_out(config: TrainConfig, layout: Layout, fingerprints: set[str]) -> HeldOut:
    """A run of version 1 kept no list. The same rule finds its images again, unless the training
    files no longer have the fingerprint of its saves."""
    from ponoms.data.cache import ImageCache  # slow to import
    from ponoms.data.dataset import survey

    assert layout.train is not None
    data = survey(
        layout.train.directed(config.direction),
        layout.held_out and layout.held_out.directed(config.direction),
        ImageCache.for_training(config.size, config.crop),
        paired=config.method in ("pix2pix", "regression"),
        divided=lambda train, offered, _: divide(train, offered),  # it knew no groups
    )
    guess = HeldOut.of(data.division, config.direction)
    if fingerprints <= {data.fingerprint} or guess.origin != "set aside":
        return guess
    place = "images that the run may have trained on"
    return guess.model_copy(update={"place": place, "is_in_doubt": True})
