"""Choosing images to score on that the models have not trained on."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.cache import ImageCache
from ponoms.data.finding import checked_layout
from ponoms.data.layouts import HELD_OUT_SPLITS, Layout, NamedSides, find_layout
from ponoms.data.sample import data_folder
from ponoms.data.splits import Split
from ponoms.data.survey import UnusableData, survey, training_split
from ponoms.evaluation.test_sets import Choice, TestSet
from ponoms.runs.held_out import HeldOut
from ponoms.runs.run import Run, named_sides
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


def find_test_set(
    data: Path,
    spec: ModelSpec,
    choice: Choice,
    runs: Sequence[Run] = (),
    sides: NamedSides | None = None,
) -> TestSet:
    """The data's val or test split, else what these runs set aside of it, else all of it."""
    root, known = data_folder(data), (named_sides(run.config) for run in runs)
    sides = sides or next((named for named in known if named and named.are_in(root)), None)
    names = HELD_OUT_SPLITS if choice.split in (None, "train") else [str(choice.split).lower()]
    layout = checked_layout(root, sides, any(run.config.joined for run in runs), names)
    if choice.split == "train":
        split = training_split(layout, data)
    elif choice.split and not layout.held_out:
        raise PonomsError(f"{data} has no split named {choice.split!r}.")
    else:
        split = layout.held_out or _unseen(training_split(layout, data), layout, runs)
    if split == layout.train:
        which = (
            "Training images"
            if choice.split
            else f"{data} has no val or test split, so all its images"
        )
        log.warning("%s are scored. If the model trained on them, the scores flatter it.", which)
    return TestSet.of(split.directed(spec.direction), data, spec, choice)


def held_out_set(run: Run, others: Sequence[Run], spec: ModelSpec, choice: Choice) -> TestSet:
    """The images that a run held out, less any that the others trained on."""
    root = run.config.data and data_folder(run.config.data)
    if root is None or not root.is_dir():
        raise PonomsError(f"The data of {run.folder} has moved from {root}; give --data.")
    if choice.split is not None:
        return find_test_set(root, spec, choice, [run, *others])
    layout = find_layout(root, named_sides(run.config))
    train = training_split(layout, root)
    listed, certain = _list_of(run, layout)
    if not certain and not run.held_out() and listed.origin == "set aside":
        log.warning("%s kept no list of its held-out files, and its data has changed.", run.folder)
    division = listed.divide(train, layout.held_out)
    if division is None:
        raise PonomsError(f"The images that {run.folder} held out are gone; give --data.")
    split = division.held_out
    if listed.is_of_training_split:
        split = _unseen(split, layout, others)
    return TestSet.of(split.directed(run.config.direction), root, spec, choice)


def _unseen(split: Split, layout: Layout, runs: Sequence[Run]) -> Split:
    """Of a part of the training split, what every run on this data set aside."""
    for run in runs:
        with suppress(UnusableData):  # then it is not that run's data
            listed, applies = _list_of(run, layout)
            if applies and listed.is_of_training_split:
                split = listed.among(split)
    if not split.a or not split.b:
        raise PonomsError(
            "These runs set aside different images, so each has trained on the other's. Give "
            "--data with a val or test split."
        )
    return split


def _list_of(run: Run, layout: Layout) -> tuple[HeldOut, bool]:
    """And whether this is the training data that the list was made for. A run from before lists
    were kept gets one by the same rule, which is a guess if any file has changed."""
    assert layout.train is not None
    if stored := run.held_out():
        return stored, stored.is_of(layout.train)
    config, saved = run.config, run.progress()
    data = survey(
        layout.train.directed(config.direction),
        layout.held_out and layout.held_out.directed(config.direction),
        ImageCache.for_training(config.size, config.crop),
        paired=config.method == "pix2pix",  # the only paired method of that time
    )
    same = saved is not None and saved.data_fingerprint == data.fingerprint
    return HeldOut.of(data.division if same else data.division.in_doubt(), config.direction), same
