"""Finding the sides that a user has named, by folders or by patterns."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.data.folder_names import child_folder, held_out_folders, names_of_sides
from ponoms.data.samples import Sample, samples_in
from ponoms.data.splits import Layout, Split
from ponoms.media.channel_files import differing_words
from ponoms.media.registry import find_images, is_image_folder


@dataclass(frozen=True)
class NamedSides:
    """Each is relative to the data's folder, or absolute."""

    a: tuple[Path, ...]  # several are the channels of one input
    b: Path
    val_a: Path | None = None
    val_b: Path | None = None

    def are_in(self, root: Path) -> bool:
        return matches_anything(root / self.a[0]) and matches_anything(root / self.b)


def folder_of(place: Path) -> Path:
    """Give a folder itself, or the part of a pattern before its first wildcard."""

    def is_literal(path: Path) -> bool:
        return path.exists() or not re.search(r"[*?[]", path.name)

    return [*takewhile(is_literal, [*reversed(place.parents), place])][-1]


def matches_anything(place: Path) -> bool:
    return any(path.exists() for path in _matches(place))


def named_layout(root: Path, sides: NamedSides, held_out_names: Sequence[str]) -> Layout:
    places = [*(("a", x) for x in sides.a), *((x, vars(sides)[x]) for x in ("b", "val_a", "val_b"))]
    for name, place in places:
        if place is not None and not samples_at(root / place):
            raise PonomsError(Phrase("{} has no images.", setting(name, root / place)))
    words = differing_words(sides.a)
    train = two_sides(root, root / sides.a[0], root / sides.b, words)
    if sides.val_a is not None and sides.val_b is not None and "val" in held_out_names:
        return Layout(train, two_sides(root, root / sides.val_a, root / sides.val_b, words))
    for split in held_out_names:
        a, b = (_held_out_place(root, side, split) for side in (sides.a[0], sides.b))
        if a and b and (held_out := two_sides(root, a, b, words)):
            return Layout(train, held_out)
    return Layout(train, None)


def two_sides(root: Path, a: Path, b: Path, channel_words: tuple[str, ...] = ()) -> Split | None:
    """Make a split of two folders or patterns, if both have images."""
    inputs, targets = samples_at(a), samples_at(b)
    if not inputs or not targets:
        return None
    shown = [
        (x.relative_to(root) if x.is_relative_to(root) else x).as_posix() + "/" * x.is_dir()
        for x in (a, b)
    ]
    files = [{os.path.realpath(sample.path) for sample in side} for side in (inputs, targets)]
    inputs = [replace(sample, channel_words=channel_words) for sample in inputs]
    names, place = names_of_sides(root, a, b), " and ".join(shown)
    split = Split(inputs, targets, place, names=names, has_same_files=files[0] == files[1])
    return split.with_numbered_channels()


def samples_at(place: Path) -> list[Sample]:
    """List the images of a folder or a pattern. What a pattern spells out is no part of a name."""
    folder = folder_of(place)
    if place.is_dir() and not is_image_folder(place):
        return samples_in(place, find_images(place, skip=held_out_folders(place)))
    folder = folder.parent if folder == place else folder
    images_in = cache(lambda parent: {*find_images(parent, recursive=False)})
    paths: set[Path] = set()
    for path in _matches(place):
        is_folder = path.is_dir() and not is_image_folder(path)
        paths.update(find_images(path) if is_folder else {path} & images_in(path.parent))
    spelt = {*place.relative_to(folder).parts}

    def renamed(sample: Sample) -> Sample:
        parts = zip(sample.name.split("/"), sample.path.relative_to(folder).parts, strict=False)
        kept = [name for name, part in parts if part not in spelt]
        return replace(sample, name="/".join(kept) or "image")

    return [*map(renamed, samples_in(folder, sorted(paths)))]


def _matches(place: Path) -> list[Path]:
    if (folder := folder_of(place)) == place:
        return [place] if place.exists() else []
    found = folder.glob(place.relative_to(folder).as_posix())
    return [x for x in found if not any(part[0] == "." for part in x.relative_to(folder).parts)]


def _held_out_place(root: Path, side: Path, split: str) -> Path | None:
    """Put the split's name in place of `train`, or else find it as the side's own subfolder."""
    renamed, count = re.subn(r"(?i)(?<![a-z])train(ing)?", split, side.as_posix())
    if count and not side.is_absolute():
        return child_folder(root, renamed) or root / renamed
    return child_folder(root / side, split) if (root / side).is_dir() else None
