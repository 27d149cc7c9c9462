"""Recognising how a data folder is laid out."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.side_names import names_in_title, names_of_folders
from ponoms.data.splits import Source, Split
from ponoms.media.formats import find_images

HELD_OUT_SPLITS = ("val", "valid", "validation", "test")
INPUT_NAMES = (
    "input",
    "inputs",
    "source",
    "sources",
    "src",
    "raw",
    "images",
    "image",
    "imgs",
    "img",
)
TARGET_NAMES = (
    *("target", "targets", "gt", "ground_truth", "groundtruth"),
    *("labels", "label", "masks", "mask"),
)
USUAL_SIDES = [("a", "b"), *product(INPUT_NAMES, TARGET_NAMES)]


@dataclass(frozen=True)
class Layout:
    train: Split | None
    held_out: Split | None


@dataclass(frozen=True)
class NamedSides:
    """Folders that the user has named, relative to the data's or absolute."""

    a: Path
    b: Path
    val_a: Path | None = None
    val_b: Path | None = None

    def are_in(self, root: Path) -> bool:
        return (root / self.a).is_dir() and (root / self.b).is_dir()


def find_layout(
    root: Path, sides: NamedSides | None = None, held_out_names: Sequence[str] = HELD_OUT_SPLITS
) -> Layout:
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder. DATA is a folder of images, or `sample`.")
    if sides is not None:
        return _named_layout(root, sides, held_out_names)
    held_out = next(filter(None, (_find_split(root, name) for name in held_out_names)), None)
    train = _find_split(root, "train") or _find_split(root, "")
    if train is None and held_out is None:
        raise UnknownLayout(
            f"No training images found in {root}. It should hold trainA/ and trainB/ (or A/ and "
            "B/), or joined A|B images in train/ or in the folder itself. --a DIR --b DIR names "
            "any two folders."
        )
    return Layout(train, held_out)


class UnknownLayout(PonomsError):
    """No rule finds the two sides."""


def side_folders(root: Path, split: str) -> dict[str, Path]:
    """By name in lower case, the folders that could each hold a side of that split."""
    found = {}
    for folder in _subfolders(root):
        name = folder.name.lower()
        if not split:
            found[name] = folder
        elif name == split:
            found |= {inner.name.lower(): inner for inner in _subfolders(folder)}
        elif inner := child_folder(folder, split):
            found[name] = inner
        elif match := re.fullmatch(rf"{split}[_-]?(.+)|(.+)[_-]{split}", name):
            found[match[1] or match[2]] = folder
    return found


def child_folder(root: Path, relative: str) -> Path | None:
    """The folder of that name in any letter case."""
    for part in relative.lower().split("/"):
        match = [path for path in _subfolders(root) if path.name.lower() == part]
        if not match:
            return None
        root = match[0]
    return root


def _find_split(root: Path, split: str) -> Split | None:
    """Without a name, the root is the training split."""
    folders = side_folders(root, split)
    for a, b in USUAL_SIDES:
        both = a in folders and b in folders
        if both and (found := _two_folders(root, folders[a], folders[b], named_as_pairs=a != "a")):
            return found
    if lettered := folders.keys() & {"a", "b"}:
        full = [folders[name] for name in lettered if find_images(folders[name])]
        if split == "train" and full:
            empty = _counterpart(full[0], root)
            raise PonomsError(f"{full[0]} has images, but {empty} is missing or has none.")
        if split:
            return None
    folder = child_folder(root, split) if split else root
    return _one_folder(root, folder) if folder else None


def _counterpart(folder: Path, root: Path) -> Path:
    """trainB for trainA, and so on."""
    relative = folder.relative_to(root).as_posix()
    letter = r"(?i)(?<=train)[ab]$|(?<![a-z])[ab](?![a-z])"
    return root / re.sub(letter, lambda m: m[0].translate(str.maketrans("aAbB", "bBaA")), relative)


def _two_folders(root: Path, a: Path, b: Path, named_as_pairs: bool = False) -> Split | None:
    sides = []
    for folder in (a, b):
        # A side's own val/ or test/ is another split.
        others = [inner for name in HELD_OUT_SPLITS if (inner := child_folder(folder, name))]
        sides.append(
            [Source(path, name_in(folder, path)) for path in find_images(folder, skip=others)]
        )
    shown = [
        folder.relative_to(root) if folder.is_relative_to(root) else folder for folder in (a, b)
    ]
    place = " and ".join(f"{folder.as_posix()}/" for folder in shown)
    names = names_of_folders(a, b) or names_in_title(root)
    split = Split(sides[0], sides[1], place, named_as_pairs=named_as_pairs, names=names)
    return split if all(sides) else None


def _one_folder(root: Path, folder: Path) -> Split | None:
    """Two sides by a part of the files' names, or else joined images."""
    # The root's subfolders are other splits, runs or anything else.
    paths = find_images(folder, recursive=folder != root)
    place = "the folder itself" if folder == root else f"{folder.name}/"
    sources = [Source(path, name_in(folder, path)) for path in paths]
    words = {word for source in sources for word in re.split(r"[\W_\d]+", source.path.stem.lower())}
    for a, b in (names for names in USUAL_SIDES if words.issuperset(names)):
        sides = [[*_with_word(sources, word)] for word in (a, b)]
        names = (a, b) if len(a) > 1 else names_in_title(root)
        where = f"*{a}* and *{b}* in {place}"
        split = Split(sides[0], sides[1], where, named_as_pairs=True, names=names)
        if 2 * len(split.a + split.b) > len(sources) and split.names_match():
            return split
    halves = [[Source(source.path, source.name, half) for source in sources] for half in (0, 1)]
    split = Split(halves[0], halves[1], place, joined=True, names=names_in_title(root))
    return split if sources else None


def _with_word(sources: list[Source], word: str) -> Iterator[Source]:
    """Those that have it at either end of their name, named without it."""
    pattern = rf"(?i)(?<![^/]){word}(?![^\W\d_])[\W_]?(?=[^/]*$)|[ ._-]?(?<![^\W\d_]){word}$"
    for source in sources:
        name, count = re.subn(pattern, "", source.name, count=1)
        if count:
            yield Source(source.path, name)


def _named_layout(root: Path, sides: NamedSides, held_out_names: Sequence[str]) -> Layout:
    named = {"--a": sides.a, "--b": sides.b, "--val-a": sides.val_a, "--val-b": sides.val_b}
    for flag, folder in named.items():
        if folder is not None and not find_images(root / folder):
            raise PonomsError(f"{flag} {root / folder} is not a folder with images.")
    train = _two_folders(root, root / sides.a, root / sides.b)
    if sides.val_a is not None and sides.val_b is not None and "val" in held_out_names:
        return Layout(train, _two_folders(root, root / sides.val_a, root / sides.val_b))
    for split in held_out_names:
        a, b = (_held_out_folder(root, side, split) for side in (sides.a, sides.b))
        if a and b and (held_out := _two_folders(root, a, b)):
            return Layout(train, held_out)
    return Layout(train, None)


def _held_out_folder(root: Path, side: Path, split: str) -> Path | None:
    """Where the split's name stands in place of `train`, or else the side's own subfolder."""
    renamed, count = re.subn(r"(?i)(?<![a-z])train(ing)?", split, side.as_posix())
    return (
        child_folder(root, renamed)
        if count and not side.is_absolute()
        else child_folder(root / side, split)
    )


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    except PermissionError:  # such as lost+found
        return []


def name_in(folder: Path, path: Path) -> str:
    return unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
