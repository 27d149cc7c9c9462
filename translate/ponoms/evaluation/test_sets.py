"""The images that a model is scored on."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ponoms.data.layouts import Split, find_layout
from ponoms.data.sample import data_folder
from ponoms.data.survey import pairs_naming_orphans, training_split
from ponoms.settings.choices import Direction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TestSet:
    """With the input side as `a`. Files with matching names are pairs, whatever the model."""

    split: Split
    paired: bool
    resize: int | None
    name: str

    @staticmethod
    def of(split: Split, resize: int | None, name: str) -> "TestSet":
        paired = split.joined or split.names_match()
        return TestSet(pairs_naming_orphans(split) if paired else split, paired, resize, name)


def find_test_set(data: Path, direction: Direction, reverse: bool, resize: int | None) -> TestSet:
    layout = find_layout(data_folder(data))
    split = layout.held_out or training_split(layout, data)
    if layout.held_out is None:
        log.warning(
            "%s has no val or test split, so all its images are scored. If the model trained on "
            "them, the scores flatter it.",
            data,
        )
    return TestSet.of(directed(split, direction, reverse), resize, f"{data.name}, {split.place}")


def directed(split: Split, direction: Direction, reverse: bool) -> Split:
    return split.directed(direction).directed("BtoA" if reverse else "AtoB")
