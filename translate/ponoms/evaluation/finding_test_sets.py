"""Choosing images to score on that the models have not trained on."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ponoms.basics.errors import FileError, Phrase, PonomsError
from ponoms.data.builtin import data_folder
from ponoms.data.cache import ImageCache
from ponoms.data.discovery import find_layout, one_set_layout, place_of_two_sides
from ponoms.data.folder_names import HELD_OUT_SPLITS
from ponoms.data.inventory import UnusableData, content_hashes
from ponoms.data.named_sides import NamedSides
from ponoms.data.splits import Layout, Split, without_copies
from ponoms.evaluation.test_sets import Selection, TestSet
from ponoms.planning.places import root_of
from ponoms.planning.plan import treatment_of
from ponoms.runs.run import Run, layout_of, named_sides
from ponoms.settings.choices import resized_side
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


def find_test_set(
    data: Path,
    spec: ModelSpec,
    selection: Selection,
    runs: Sequence[Run] = (),
    sides: NamedSides | None = None,
) -> TestSet:
    """The data's val or test split, else what these runs set aside of it, else all of it."""
    root, known = data_folder(data), (named_sides(run.config) for run in runs)
    sides = sides or next((named for named in known if named and named.are_in(root)), None)
    names = (
        HELD_OUT_SPLITS if selection.split in (None, "train") else [str(selection.split).lower()]
    )
    if sides is None and _is_one_set(root, spec, selection, runs):
        layout, selection = one_set_layout(root, names), _degraded_as_in(runs, selection)
    elif selection.degrade:
        raise PonomsError(Phrase("{} has two sides, but {degrade} takes one set of images.", data))
    else:
        layout = find_layout(root, sides, any(run.config.joined for run in runs), names)
    spec = _on_footing_of(layout, root, spec)
    if runs and selection.split != "train":
        layout = _without_copies(layout, spec)
    if selection.split == "train":
        split = layout.training_split(data)
    elif selection.split and not layout.held_out:
        raise PonomsError(f"{data} has no split named {selection.split!r} with images of its own.")
    else:
        split = layout.held_out or _unseen(layout.training_split(data), layout, runs)
    if split == layout.train and (selection.split or not split.is_one_set):
        which = (
            "Training images"
            if selection.split
            else f"{data} has no val or test split, so all its images"
        )
        log.warning("%s are scored. If the model trained on them, the scores flatter it.", which)
    training = layout.train and layout.train.directed(spec.direction)
    return TestSet.of(split.directed(spec.direction), data, spec, selection, training)


def held_out_set(run: Run, others: Sequence[Run], spec: ModelSpec, selection: Selection) -> TestSet:
    """The images that a run held out, less any that the others trained on."""
    root = run.config.data and data_folder(run.config.data)
    if root is None or not root.is_dir():
        raise PonomsError(
            f"The data of {run.folder} has moved from {root}.", Phrase("Give {data}.")
        )
    if selection.split is not None:
        return find_test_set(root, spec, selection, [run, *others])
    layout = layout_of(run.config, root, joined=True)
    train = layout.training_split(root)
    listed = run.held_out(layout)
    if listed.is_in_doubt:
        log.warning("%s kept no list of its held-out files, and its data has changed.", run.folder)
    division = listed.divide(train, layout.held_out)
    if division is None:
        raise PonomsError(
            f"The images that {run.folder} held out are gone.", Phrase("Give {data}.")
        )
    split = division.held_out
    if listed.is_of_training_split:
        split = _unseen(split, layout, others)
    split, train = (x.directed(run.config.direction) for x in (split, train))
    spec, selection = _on_footing_of(layout, root, spec), _degraded_as_in([run], selection)
    return TestSet.of(split, root, spec, selection, train)


def _is_one_set(root: Path, spec: ModelSpec, selection: Selection, runs: Sequence[Run]) -> bool:
    has_one_side = selection.degrade or any(run.config.has_one_side for run in runs)
    return bool(has_one_side or spec.a.takes_any_image) and not place_of_two_sides(root)


def _degraded_as_in(runs: Sequence[Run], selection: Selection) -> Selection:
    trained = next(filter(None, (run.config.degrade for run in runs)), None)
    return replace(selection, degrade=selection.degrade or trained)


def _on_footing_of(layout: Layout, root: Path, spec: ModelSpec) -> ModelSpec:
    """A model that takes any image is scored in the ranges that the data has."""
    if not spec.a.takes_any_image:
        return spec
    found, _ = treatment_of(Layout(layout.train or layout.held_out, None), root, spec.direction)
    sides = (x.changed(labels=None, palette=None) for x in (found.input, found.target))
    return spec.model_copy(update=dict(zip("ab", sides, strict=True)))


def _without_copies(layout: Layout, spec: ModelSpec) -> Layout:
    """Its held-out split loses what is a copy of a training image, and may lose all."""
    if layout.train is None or layout.held_out is None:
        return layout
    cache, readings = (
        ImageCache(resized_side(spec.size, spec.crop)),
        (spec.a.reading, spec.b.reading),
    )
    splits, facts = [], {}
    for split in (layout.train, layout.held_out):
        split = split.directed(spec.direction)
        split = (split.paired()[0] if spec.paired else split).in_planes(
            readings, cache.shorter_side
        )
        splits.append(split)
        for side, reading in zip((split.a, split.b), readings, strict=True):
            for sample in side:
                with suppress(FileError):  # scoring names it, if it is one to score
                    facts[sample] = cache.facts(sample, reading._replace(labels=False))
    kept = without_copies(splits[1], splits[0], content_hashes(splits, facts))
    gone = {x.path for x in splits[1].a + splits[1].b} - {x.path for x in kept.a + kept.b}
    held_out = layout.held_out.without(gone)
    return Layout(layout.train, held_out if held_out.a and held_out.b else None)


def _unseen(split: Split, layout: Layout, runs: Sequence[Run]) -> Split:
    """Of a part of the training split, what every run on this data set aside."""
    for run in runs:
        with suppress(UnusableData):  # then it is not that run's data
            listed = run.held_out(layout)
            if listed.is_of_training_split and listed.is_of(
                layout.training_split(run.folder), _own_split(run)
            ):
                split = listed.among(split)
    if not split.a or not split.b:
        raise PonomsError(
            "These runs set aside different images, so each has trained on the other's.",
            Phrase("Give {data} with a val or test split."),
        )
    return split


def _own_split(run: Run) -> Split | None:
    with suppress(PonomsError):  # its data has gone
        return layout_of(run.config, root_of(run.config), joined=True).train
    return None
