"""Deciding which images are held out."""

from collections.abc import Sequence
from dataclasses import replace

from ponoms.data.groups import groups_of
from ponoms.data.inventory import Inventory
from ponoms.data.samples import Sample
from ponoms.data.splits import ContentHashes, Division, Split, without_copies
from ponoms.planning.draft import Decision
from ponoms.settings.training import TrainConfig

MOST_SET_ASIDE = 8
FEWEST_TO_DIVIDE = 5
CROPS_IN_LARGE = 3  # along the longer side of an image, for a region of it to be held out


def divide(config: TrainConfig, inventory: Inventory) -> Division:
    """Take the data's own held-out split, or else set some images or regions aside."""
    train, hashes = inventory.train, inventory.hashes
    offered = without_copies(inventory.offered, train, hashes)
    if offered.a and offered.b:
        return Division(train, offered, "offered")
    if division := _set_aside(train, hashes):
        return division
    lengths = (max(x.height, x.width) for x in inventory.facts_of(train.a + train.b))
    if config.crop == "native" and min(lengths) >= CROPS_IN_LARGE * config.size:
        held = replace(train.in_portion("last quarter"), place="regions set aside from training")
        return Division(train.in_portion("rest"), held, "regions")
    place = "the training images (too few to hold any out)"
    return Division(train, replace(train, place=place), "trained on")


def held_out(division: Division) -> Decision:
    """The data's own `val` or `test` split is held out, less any copies of training images. Without
    one, a tenth of the groups are set aside, at most 8. A group is a subfolder, or a file with its
    copies and the other shots of its target. Of under five large images, the last quarter of each
    is held out."""

    def count(split: Split) -> str:
        return (
            f"{len(split.a)} pairs" if split.in_step else f"{len(split.a)} + {len(split.b)} images"
        )

    why = f"Held out: {count(division.held_out)} from {division.held_out.place}."
    return Decision(count(division.train), why, "val_a")


def _set_aside(train: Split, hashes: ContentHashes) -> Division | None:
    """Set a few groups of files aside, the same for every seed."""
    sides: list[list[tuple[Sample, ...]]] = [[*zip(train.a)], [*zip(train.b)]]
    if train.in_step:
        sides = [[*zip(train.a, train.b, strict=True)]]
    groups = [_groups(side, hashes) for side in sides]
    if min(len(train.a), len(train.b)) < FEWEST_TO_DIVIDE or min(map(len, groups)) < 2:
        return None
    is_held = []
    for side, found in zip(sides, groups, strict=True):
        count = min(MOST_SET_ASIDE, max(len(found) // 10, 1))
        names = {x for n in range(count) for x in found[(2 * n + 1) * len(found) // (2 * count)]}
        is_held.append([row[0].name in names for row in side])
    return Division.setting_aside(train, is_held[0], is_held[-1])


def _groups(rows: Sequence[tuple[Sample, ...]], hashes: ContentHashes) -> list[set[str]]:
    names = [*dict.fromkeys(row[0].name for row in rows)]
    copies = [(row[0].name, hashes.get(sample, "")) for row in rows for sample in row]
    return groups_of(names, copies + [(row[0].name, f"/{row[-1].name}") for row in rows])
