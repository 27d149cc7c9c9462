"""Matching the names of two sides' files."""

import re
from collections import Counter
from itertools import takewhile

ENOUGH_MATCHED = 0.5

Keys = tuple[list[str], list[str]]


def partner_keys(inputs: list[str], targets: list[str]) -> Keys:
    """Give each file a key that its partner shares, or all shots of one target."""
    ways = (inputs, targets), (_without_affixes(inputs), _without_affixes(targets))
    best = max(ways, key=lambda keys: len({*keys[0]} & {*keys[1]} - {""}))
    if share_matched(best) >= ENOUGH_MATCHED:
        return best
    shots = _targets_of_shots(inputs, targets), targets
    return shots if share_matched(shots) >= ENOUGH_MATCHED else best


def share_matched(keys: Keys) -> float:
    """Give the share of files that have a partner, on the side where it is lower."""
    both = {*keys[0]} & {*keys[1]}
    return min(sum(key in both for key in side) / max(len(side), 1) for side in keys)


def _targets_of_shots(inputs: list[str], targets: list[str]) -> list[str]:
    """Name the target of each shot: the one that its name starts with, or its subfolder's one."""
    known, folders = {*targets}, Counter(name.rpartition("/")[0] for name in targets)
    alone = {x.rpartition("/")[0]: x for x in targets if folders[x.rpartition("/")[0]] == 1}
    alone.pop("", None)

    def target_of(name: str) -> str:
        starts = (name[: match.start()] for match in [*re.finditer(r"[\W_]|$", name)][::-1])
        return next((x for x in starts if x in known), alone.get(name.rpartition("/")[0], name))

    return [*map(target_of, inputs)]


def _without_affixes(names: list[str]) -> list[str]:
    """Drop what all names start and end with. Only whole numbers: 101 is no partner of 201."""
    folders = [name.rpartition("/")[0] for name in names]
    stems = [name.rpartition("/")[2] for name in names]
    parts = [re.findall(r"\d+|[^\W\d_]+|[\W_]", stem) for stem in stems]
    if len(set(stems)) == 1:  # nothing varies, so the number is all there is to go by
        return [
            folder + "".join(filter(str.isdecimal, x))
            for folder, x in zip(folders, parts, strict=True)
        ]
    start = _shared_length(parts)
    end = _shared_length([part[start:][::-1] for part in parts])
    return [
        f"{folder}/{''.join(part[start : len(part) - end])}"
        for folder, part in zip(folders, parts, strict=True)
    ]


def _shared_length(parts: list[list[str]]) -> int:
    return len([*takewhile(lambda column: len(set(column)) == 1, zip(*parts, strict=False))])
