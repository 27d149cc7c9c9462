"""Dividing images into those to train on and those to hold out."""

from dataclasses import dataclass, replace
from typing import Literal

from ponoms.data.layouts import Split
from ponoms.settings.choices import Direction

MOST_SET_ASIDE = 8
FEWEST_TO_DIVIDE = 5

# The data's own val or test split; a part of its training split; or all of a tiny one.
Origin = Literal["offered", "set aside", "trained on"]


@dataclass(frozen=True)
class Division:
    train: Split
    held_out: Split
    origin: Origin

    def directed(self, direction: Direction) -> "Division":
        return Division(
            self.train.directed(direction), self.held_out.directed(direction), self.origin
        )

    def in_doubt(self) -> "Division":
        """For a run that kept no list, and whose files have changed since."""
        if self.origin != "set aside":
            return self
        place = "images that the run may have trained on"
        return replace(self, held_out=replace(self.held_out, place=place))


def divide(train: Split, offered: Split | None) -> Division:
    """Without a split of its own, a few images are set aside, the same for every seed."""
    if offered is not None and offered.a and offered.b:
        return Division(train, offered, "offered")
    if min(len(train.a), len(train.b)) < FEWEST_TO_DIVIDE:
        place = "the training images (too few to hold any out)"
        return Division(train, replace(train, place=place), "trained on")
    kept, held = [], []
    for side in (train.a, train.b):
        count = min(MOST_SET_ASIDE, max(len(side) // 10, 1))
        names = {side[(2 * index + 1) * len(side) // (2 * count)].name for index in range(count)}
        kept.append([source for source in side if source.name not in names])
        held.append([source for source in side if source.name in names])
    return Division(
        Split(kept[0], kept[1], train.place, train.joined),
        Split(held[0], held[1], "images set aside from training", train.joined),
        "set aside",
    )
