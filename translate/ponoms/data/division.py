"""Dividing images into those to train on and those to hold out."""

from dataclasses import dataclass, replace
from typing import Literal

from ponoms.data.splits import Split
from ponoms.settings.choices import Direction

MOST_SET_ASIDE = 8
FEWEST_TO_DIVIDE = 5

# The data's val or test split; some of its training images; a part of each; or all of a tiny set.
Origin = Literal["offered", "set aside", "regions", "trained on"]


@dataclass(frozen=True)
class Division:
    train: Split
    held_out: Split
    origin: Origin

    def directed(self, direction: Direction) -> "Division":
        return Division(
            self.train.directed(direction), self.held_out.directed(direction), self.origin
        )

    def in_regions(self) -> "Division":
        """For a few large images."""
        held = replace(
            self.train.in_region("last quarter"), place="regions set aside from training"
        )
        return Division(self.train.in_region("rest"), held, "regions")

    def in_doubt(self) -> "Division":
        """For a run that kept no list, and whose files have changed since."""
        if self.origin != "set aside":
            return self
        place = "images that the run may have trained on"
        return replace(self, held_out=replace(self.held_out, place=place))


def divide(train: Split, offered: Split | None) -> Division:
    """Without a split of its own, a few files are set aside, the same for every seed."""
    if offered is not None and offered.a and offered.b:
        return Division(train, offered, "offered")
    files = [[*dict.fromkeys(source.name for source in side)] for side in (train.a, train.b)]
    if min(len(train.a), len(train.b)) < FEWEST_TO_DIVIDE or min(map(len, files)) < 2:
        place = "the training images (too few to hold any out)"
        return Division(train, replace(train, place=place), "trained on")
    kept, held = [], []
    for side, of_side in zip((train.a, train.b), files, strict=True):
        count = min(MOST_SET_ASIDE, max(len(of_side) // 10, 1))
        names = {of_side[(2 * index + 1) * len(of_side) // (2 * count)] for index in range(count)}
        kept.append([source for source in side if source.name not in names])
        held.append([source for source in side if source.name in names])
    return Division(
        replace(train, a=kept[0], b=kept[1]),
        replace(train, a=held[0], b=held[1], place="images set aside from training"),
        "set aside",
    )
