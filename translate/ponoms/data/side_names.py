"""What the two sides are called, as far as their folders tell."""

import re
from pathlib import Path

from ponoms.settings.choices import Direction

Names = tuple[str, str]

SPLIT_WORD = r"(?i)^train(ing)?[ _-]?|[ _-]train(ing)?$"
FROM_ONE_TO_OTHER = r"([^\W\d_]{2,})(?:2|[ _-]to[ _-])([^\W\d_]{2,})(?![^\W_])"


def directed(names: Names, direction: Direction) -> Names:
    """From the data's order to the input first."""
    return names if direction == "AtoB" else names[::-1]


def names_of_folders(a: Path, b: Path) -> Names | None:
    """The last parts in which they differ: holography and brightfield, but not A and B."""
    for parts in zip(reversed(a.parts), reversed(b.parts), strict=False):
        first, second = (re.sub(SPLIT_WORD, "", part) for part in parts)
        if first != second:
            return (first, second) if min(len(first), len(second)) > 1 else None
    return None


def names_in_title(root: Path) -> Names | None:
    """As in horse2zebra and mr_to_ct."""
    match = re.search(FROM_ONE_TO_OTHER, root.absolute().name)
    return (match[1], match[2]) if match and match[1] != match[2] else None
