"""Recognising how a data folder is laid out, and what its two sides are called."""

import logging
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.joined import look_joined
from ponoms.data.samples import Sample, samples_in
from ponoms.data.splits import Split
from ponoms.media.registry import find_images, is_image_folder, split_name
from ponoms.settings.choices import Names

log = logging.getLogger(__name__)

HELD_OUT_SPLITS = ("val", "valid", "validation", "test")
INPUT_NAMES = (
    *("input", "inputs", "source", "sources", "src", "raw"),
    *("images", "image", "imgs", "img"),
)
TARGET_NAMES = (
    *("target", "targets", "gt", "ground_truth", "groundtruth"),
    *("labels", "label", "masks", "mask"),
)
USUAL_SIDES = [("a", "b"), *product(INPUT_NAMES, TARGET_NAMES)]
SPLIT_WORD = r"(?i)^train(ing)?[ _-]?|[ _-]train(ing)?$"
FROM_ONE_TO_OTHER = r"([^\W\d_]{2,})(?:2|[ _-]to[ _-])([^\W\d_]{2,})(?![^\W_])"


@dataclass(frozen=True)
class Layout:
    train: Split | None
    held_out: Split | None

    def training_split(self, root: Path) -> Split:
        if self.train is None:
            raise PonomsError(f"{root} holds a val or test split but no train split.")
        return self.train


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
    root: Path,
    sides: NamedSides | None = None,
    joined: bool = False,
    held_out_names: Sequence[str] = HELD_OUT_SPLITS,
) -> Layout:
    """Images are taken for joined ones only on good evidence, unless `joined` vouches for them."""
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder. DATA is a folder of images, or `sample`.")
    if sides is not None:
        return _named_layout(root, sides, held_out_names)
    held_out = next(filter(None, (_find_split(root, name) for name in held_out_names)), None)
    train = _find_split(root, "train") or _find_split(root, "")
    if train is None and held_out is None:
        raise _which_is_the_input(root) or PonomsError(
            f"No training images found in {root}. It should hold trainA/ and trainB/ (or A/ and "
            "B/), or joined A|B images in train/ or in the folder itself.",
            Phrase("{a} and {b} name any two folders."),
        )
    if train and train.joined and not joined:
        is_joined = look_joined([sample.path for sample in train.a])
        if (_has_namesakes(train) or not is_joined) and (question := _which_is_the_input(root)):
            raise question
        if not is_joined:
            raise PonomsError(*_not_joined(root, train))
    if held_out and held_out.joined and not (joined or look_joined([x.path for x in held_out.a])):
        if train is None:
            raise PonomsError(*_not_joined(root, held_out))
        log.warning(Message(*_not_joined(root, held_out)))
        return Layout(train, None)
    return Layout(train, held_out)


def _has_namesakes(split: Split) -> bool:
    """Whether nearly every name comes twice, as when two sides lie in two subfolders."""
    files, names = len(split.a), len({sample.path.stem for sample in split.a})
    return files > 1 and names <= (files + 1) / 2


def _not_joined(root: Path, split: Split) -> tuple[str, Phrase]:
    return (
        f"The images in {split.place} of {root} do not look like joined A|B pairs, so they are not "
        "used.",
        Phrase("If they are, add {joined}; for two folders, give {a} and {b}.", joined=True),
    )


def _which_is_the_input(root: Path) -> PonomsError | None:
    """The question to ask where there are just two folders, with names that say nothing."""
    for split in ("train", ""):
        found = side_folders(root, split).items()
        folders = [x for name, x in found if name not in HELD_OUT_SPLITS and find_images(x)]
        if len(folders) == 2:
            first, second = (shlex.quote(os.path.relpath(folder, root)) for folder in folders)
            start = f"ponoms train {shlex.quote(str(root))} --out RUN"
            return PonomsError(
                f"{root} has two sides, but their names do not say which is the input.",
                f"Choose:\n  {start} --a {first} --b {second}\n  {start} --a {second} --b {first}\n"
                "Add --method regression if files of the same name show the same scene.",
            )
    return None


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
        sides.append(samples_in(folder, find_images(folder, skip=others)))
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
    samples = samples_in(folder, paths)
    words = {
        word
        for sample in samples
        for word in re.split(r"[\W_\d]+", split_name(sample.path)[0].lower())
    }
    for a, b in (names for names in USUAL_SIDES if words.issuperset(names)):
        sides = [[*_with_word(samples, word)] for word in (a, b)]
        names = (a, b) if len(a) > 1 else names_in_title(root)
        where = f"*{a}* and *{b}* in {place}"
        split = Split(sides[0], sides[1], where, named_as_pairs=True, names=names)
        if 2 * len(split.a + split.b) > len(samples) and split.names_match():
            return split
    halves = [[replace(sample, half=half) for sample in samples] for half in (0, 1)]
    split = Split(halves[0], halves[1], place, joined=True, names=names_in_title(root))
    return split if samples else None


def _with_word(samples: list[Sample], word: str) -> Iterator[Sample]:
    """Those that have it at either end of their name, named without it."""
    pattern = rf"(?i)(?<![^/]){word}(?![^\W\d_])[\W_]?(?=[^/]*$)|[ ._-]?(?<![^\W\d_]){word}$"
    for sample in samples:
        name, count = re.subn(pattern, "", sample.name, count=1)
        if count:
            yield replace(sample, name=name)


def _named_layout(root: Path, sides: NamedSides, held_out_names: Sequence[str]) -> Layout:
    for name, folder in vars(sides).items():
        if folder is not None and not find_images(root / folder):
            raise PonomsError(
                Phrase("{} is not a folder with images.", setting(name, root / folder))
            )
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
        return sorted(
            path
            for path in folder.iterdir()
            if path.is_dir() and path.name[0] != "." and not is_image_folder(path)
        )
    except PermissionError:  # such as lost+found
        return []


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
