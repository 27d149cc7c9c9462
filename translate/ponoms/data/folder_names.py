"""What the names of folders tell: which split they hold, and what their sides are called."""

import re
from pathlib import Path

from ponoms.media.registry import is_image_folder, split_name
from ponoms.settings.choices import Names

HELD_OUT_SPLITS = ("val", "valid", "validation", "test")
NO_PART_OF_A_NAME = r"(?i)^train(ing)?[ _-]?|[ _-]train(ing)?$|[ _.-]?[*?]+[ _.-]?"
FROM_ONE_TO_OTHER = r"([^\W\d_]{2,})(?:2|[ _-]to[ _-])([^\W\d_]{2,})(?![^\W_])"


def subfolders(folder: Path) -> list[Path]:
    try:
        found = (x for x in folder.iterdir() if x.is_dir() and x.name[0] != ".")
        return sorted(path for path in found if not is_image_folder(path))
    except PermissionError:  # such as lost+found
        return []


def child_folder(root: Path, relative: str) -> Path | None:
    """Find the folder of that name in any letter case."""
    for part in relative.lower().split("/"):
        match = [path for path in subfolders(root) if path.name.lower() == part]
        if not match:
            return None
        root = match[0]
    return root


def held_out_folders(side: Path) -> list[Path]:
    """List a side's own val/ and test/, which are other splits."""
    return [inner for name in HELD_OUT_SPLITS if (inner := child_folder(side, name))]


def side_folders(root: Path, split: str) -> dict[str, Path]:
    """List the folders that could each hold a side of that split, by its name in lower case."""
    found = {}
    for folder in subfolders(root):
        name = folder.name.lower()
        if not split:
            found[name] = folder
        elif name == split:
            found |= {inner.name.lower(): inner for inner in subfolders(folder)}
        elif inner := child_folder(folder, split):
            found[name] = inner
        elif match := re.fullmatch(rf"(?:.+[_-])?{split}[_-]?(.+)|(.+)[_-]{split}", name):
            found[match[1] or match[2]] = folder
    return found


def names_of_sides(root: Path, a: Path, b: Path) -> Names | None:
    """Name them by the last parts in which their paths differ, but not as A and B."""
    for parts in zip(reversed(a.parts), reversed(b.parts), strict=False):
        stems = (x if a.is_dir() else split_name(Path(x))[0] for x in parts)
        first, second = (re.sub(NO_PART_OF_A_NAME, "", stem) for stem in stems)
        if first != second:
            return (first, second) if min(len(first), len(second)) > 1 else names_in_title(root)
    return names_in_title(root)


def names_in_title(root: Path) -> Names | None:
    """Take the sides' names from a folder's, as in horse2zebra and mr_to_ct."""
    match = re.search(FROM_ONE_TO_OTHER, root.absolute().name)
    return (match[1], match[2]) if match and match[1] != match[2] else None
