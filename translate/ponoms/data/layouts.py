"""Recognising how a data folder is laid out, and pairing its files by name."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import PonomsError, abridged
from ponoms.data.formats import find_images
from ponoms.settings.choices import Direction

SIDE_FOLDERS = (
    "{split}{side}",
    "{split}_{side}",
    "{split}-{side}",
    "{split}/{side}",
    "{side}/{split}",
)
HELD_OUT_SPLITS = ("val", "valid", "validation", "test")


@dataclass(frozen=True)
class Source:
    """One image: a file, or the left (0) or right (1) half of a joined file."""

    path: Path
    name: str  # the relative path without its suffix
    half: int | None = None


@dataclass(frozen=True)
class Split:
    a: list[Source]
    b: list[Source]
    place: str  # for messages
    joined: bool = False

    def directed(self, direction: Direction) -> "Split":
        """With the input side as `a`."""
        return self if direction == "AtoB" else Split(self.b, self.a, self.place, self.joined)

    def names_match(self) -> bool:
        """Whether at least half of the larger side has a partner of the same name."""
        shared = {source.name for source in self.a} & {source.name for source in self.b}
        return len(shared) / max(len(self.a), len(self.b), 1) >= 0.5

    def paired(self) -> tuple["Split", list[Path]]:
        """The pairs, in step on both sides, and the files without a partner."""
        if self.joined:
            return self, []
        for side in (self.a, self.b):
            counts = Counter(source.name for source in side)
            rivals = [source.path for source in side if counts[source.name] > 1]
            if rivals:
                raise PonomsError(
                    f"These files differ only in their suffix, so they cannot be paired: "
                    f"{abridged(rivals)}. Rename or remove one of each."
                )
        a, b = ({source.name: source for source in side} for side in (self.a, self.b))
        names = sorted(a.keys() & b.keys())
        orphans = [s.path for s in self.a + self.b if s.name not in a or s.name not in b]
        return Split([a[n] for n in names], [b[n] for n in names], self.place), orphans


@dataclass(frozen=True)
class Layout:
    train: Split | None
    held_out: Split | None


def find_layout(root: Path) -> Layout:
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder. DATA is a folder of images, or `sample`.")
    held_out = next(filter(None, (_find_split(root, name) for name in HELD_OUT_SPLITS)), None)
    train = _find_split(root, "train")
    # A/ and B/ are the training split only if they are not just the parents of other splits.
    splits = [
        path
        for side in "AB"
        for name in HELD_OUT_SPLITS
        if (path := child_folder(root, f"{side}/{name}"))
    ]
    train = train or _two_folders(root, "A", "B", skip=splits) or _joined(root, root)
    if train is None and held_out is None:
        raise PonomsError(
            f"No training images found in {root}. It should hold trainA/ and trainB/ (or A/ and "
            "B/), or joined A|B images in train/ or in the folder itself."
        )
    return Layout(train, held_out)


def _find_split(root: Path, split: str) -> Split | None:
    for pattern in SIDE_FOLDERS:
        a, b = (pattern.format(split=split, side=side) for side in "AB")
        if found := _two_folders(root, a, b, required=split == "train"):
            return found
    folder = child_folder(root, split)
    has_sides = child_folder(root, f"{split}/A") or child_folder(root, f"{split}/B")
    return _joined(root, folder) if folder and not has_sides else None


def _two_folders(
    root: Path, a: str, b: str, *, required: bool = False, skip: list[Path] | None = None
) -> Split | None:
    sides = []
    for name in (a, b):
        folder = child_folder(root, name)
        paths = find_images(folder, skip=skip or ()) if folder else []
        sides.append([Source(path, _name(path, folder or root)) for path in paths])
    if required and any(sides) and not all(sides):
        full, empty = (a, b) if sides[0] else (b, a)
        raise PonomsError(f"{root / full} has images, but {root / empty} is missing or has none.")
    return Split(sides[0], sides[1], f"{a}/ and {b}/") if all(sides) else None


def _joined(root: Path, folder: Path) -> Split | None:
    # The root's subfolders are other splits, runs or anything else.
    paths = find_images(folder, recursive=folder != root)
    a, b = ([Source(path, _name(path, folder), half) for path in paths] for half in (0, 1))
    place = "the folder itself" if folder == root else f"{folder.name}/"
    return Split(a, b, place, joined=True) if paths else None


def child_folder(root: Path, relative: str) -> Path | None:
    """The folder of that name in any letter case."""
    for part in relative.lower().split("/"):
        match = [path for path in root.iterdir() if path.name.lower() == part and path.is_dir()]
        if not match:
            return None
        root = min(match)
    return root


def _name(path: Path, folder: Path) -> str:
    return unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
