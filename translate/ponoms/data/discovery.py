"""Recognising how a data folder is laid out."""

import logging
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.folder_names import HELD_OUT_SPLITS, child_folder, names_in_title, side_folders
from ponoms.data.joined import look_joined
from ponoms.data.named_sides import NamedSides, named_layout, samples_at, two_sides
from ponoms.data.samples import Sample, samples_in
from ponoms.data.splits import Layout, Split
from ponoms.media.registry import find_images, split_name

log = logging.getLogger(__name__)

INPUT_NAMES = (
    *("input", "inputs", "source", "sources", "src", "raw", "noisy", "lr"),
    *("images", "image", "imgs", "img", "imagestr"),
)
TARGET_NAMES = (
    *("target", "targets", "gt", "ground_truth", "groundtruth", "clean", "reference", "hr"),
    *("labels", "label", "masks", "mask", "labelstr"),
)
USUAL_SIDES = [("a", "b"), *product(INPUT_NAMES, TARGET_NAMES)]
FOR_ONE_SET = (
    "For noisy images alone, give {method}; for clean ones, say what to undo, as in {degrade}."
)
ONE_SET_NAMES = ("degraded", "restored")
ONE_SET_FLAGS = {"method": "denoise", "degrade": "noise=25"}


def find_layout(
    root: Path,
    sides: NamedSides | None = None,
    joined: bool = False,
    held_out_names: Sequence[str] = HELD_OUT_SPLITS,
) -> Layout:
    """Find the splits. Images count as joined only on evidence, unless `joined` says so."""
    _require_folder(root)
    if sides is not None:
        return named_layout(root, sides, held_out_names)
    held_out = next(filter(None, (_find_split(root, name) for name in held_out_names)), None)
    train = _find_split(root, "train") or _find_split(root, "")
    if train is None and held_out is None:
        raise _which_is_the_input(root) or PonomsError(
            f"No training images found in {root}. It should hold trainA/ and trainB/ (or A/ and "
            "B/), or joined A|B images in train/ or in the folder itself.",
            Phrase(f"{{a}} and {{b}} name any two folders. {FOR_ONE_SET}", **ONE_SET_FLAGS),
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


def one_set_layout(root: Path, held_out_names: Sequence[str] = HELD_OUT_SPLITS) -> Layout:
    """Find the splits of a single set of images, each of which is its own partner."""
    _require_folder(root)

    def split_in(folder: Path | None) -> Split | None:
        samples = samples_at(folder) if folder else []
        place = f"{folder.name}/" if folder and folder != root else "the folder itself"
        return (
            Split(samples, samples, place, in_step=True, is_one_set=True, names=ONE_SET_NAMES)
            if samples
            else None
        )

    offered = (split_in(child_folder(root, name)) for name in held_out_names)
    layout = Layout(
        split_in(child_folder(root, "train") or root), next(filter(None, offered), None)
    )
    if not (layout.train or layout.held_out):
        raise PonomsError(f"{root} holds no image files.")
    return layout


def place_of_two_sides(root: Path) -> str | None:
    """Say where its two sides are, if its folders or files are named as such."""
    splits = (_find_split(root, name) for name in ("train", "", *HELD_OUT_SPLITS))
    return next((split.place for split in splits if split and not split.joined), None)


def _require_folder(root: Path) -> None:
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder. DATA is a folder of images, or `sample`.")


def _has_namesakes(split: Split) -> bool:
    """Tell if nearly every name comes twice, as when two sides lie in two subfolders."""
    files, names = len(split.a), len({sample.path.stem for sample in split.a})
    return files > 1 and names <= (files + 1) / 2


def _not_joined(root: Path, split: Split) -> tuple[str, Phrase]:
    return (
        f"The images in {split.place} of {root} are one set, not two sides.",
        Phrase(
            f"{FOR_ONE_SET} For two sides, name their folders or patterns with {{a}} and {{b}}.",
            **ONE_SET_FLAGS,
        ),
    )


def _which_is_the_input(root: Path) -> PonomsError | None:
    """Ask that, where there are just two folders, with names that say nothing."""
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


def _find_split(root: Path, split: str) -> Split | None:
    """Find a split by its name. Without one, the root is the training split."""
    folders = side_folders(root, split)
    endings = {name[-2:]: x for name, x in folders.items() if re.search("[_-][lh]r$", name)}
    folders = endings | folders
    for a, b in USUAL_SIDES:
        if a in folders and b in folders and (found := two_sides(root, folders[a], folders[b])):
            return replace(found, named_as_pairs=a != "a")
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
    """Name the other side's folder: trainB for trainA, and so on."""
    relative = folder.relative_to(root).as_posix()
    letter = r"(?i)(?<=train)[ab]$|(?<![a-z])[ab](?![a-z])"
    return root / re.sub(letter, lambda m: m[0].translate(str.maketrans("aAbB", "bBaA")), relative)


def _one_folder(root: Path, folder: Path) -> Split | None:
    """Tell two sides by a word in the files' names, or else take the images for joined."""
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
        if 2 * len(split.a + split.b) > len(samples) and split.names_match(affixes=True):
            return split
    halves = [[replace(sample, half=half) for sample in samples] for half in (0, 1)]
    split = Split(halves[0], halves[1], place, joined=True, names=names_in_title(root))
    return split if samples else None


def _with_word(samples: list[Sample], word: str) -> Iterator[Sample]:
    """List the samples that have it at either end of their name, named without it."""
    pattern = rf"(?i)(?<![^/]){word}(?![^\W\d_])[\W_]?(?=[^/]*$)|[ ._-]?(?<![^\W\d_]){word}$"
    for sample in samples:
        name, count = re.subn(pattern, "", sample.name, count=1)
        if count:
            yield replace(sample, name=name)
