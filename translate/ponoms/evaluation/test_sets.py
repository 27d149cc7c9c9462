"""The images that a model is scored on."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.cache import ImageCache
from ponoms.data.decoding import read_source
from ponoms.data.domain import Domain
from ponoms.data.finding import checked_layout
from ponoms.data.layouts import Layout, NamedSides, find_layout
from ponoms.data.sample import data_folder
from ponoms.data.samples import in_planes, in_windows
from ponoms.data.splits import Source, Split
from ponoms.data.survey import UnusableData, pairs_naming_orphans, survey, training_split
from ponoms.evaluation.distances import SMALLEST_SIDE
from ponoms.media.picture import Picture
from ponoms.runs.held_out import HeldOut
from ponoms.runs.run import Run, named_sides
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TestSet:
    """With the input side as `a`. Files with matching names are pairs, whatever the model."""

    split: Split
    paired: bool
    resize: int | None
    name: str
    _named: set[str] = field(default_factory=set)

    @staticmethod
    def of(
        split: Split, resize: int | None, data: Path, spec: ModelSpec, reverse: bool
    ) -> "TestSet":
        """`split` has the model's own input side as `a`."""
        paired = split.looks_paired() or split.names_match(affixes=spec.paired)
        split, readings = (
            pairs_naming_orphans(split) if paired else split,
            (spec.a.reading, spec.b.reading),
        )
        split = in_windows(in_planes(split, readings, paired, resize), readings, paired)
        name = f"{data.name}, {split.place}"
        return TestSet(split.directed("BtoA" if reverse else "AtoB"), paired, resize, name)

    def read(self, source: Source, domain: Domain) -> Picture | None:
        """None for an image that cannot be scored, which is named once."""
        try:
            picture = domain.taken_from(read_source(source, domain.reading, self.resize))
            picture = picture.at_scale(self.resize, domain.labels is not None)
            if min(picture.size) < SMALLEST_SIDE:
                raise PonomsError(f"under {SMALLEST_SIDE} px, it is too small to score")
            if picture.valid is not None and not picture.valid.any():
                raise PonomsError("all of it is no-data")
        except PonomsError as error:
            message = f"Left out {source.path}: {getattr(error, 'cause', error)}"
            if message not in self._named:
                self._named.add(message)
                log.warning("%s", message)
            return None
        return picture


def find_test_set(
    data: Path,
    spec: ModelSpec,
    reverse: bool,
    resize: int | None,
    runs: Sequence[Run] = (),
    sides: NamedSides | None = None,
) -> TestSet:
    """The data's val or test split, else what these runs set aside of it, else all of it."""
    root, known = data_folder(data), (named_sides(run.config) for run in runs)
    sides = sides or next((named for named in known if named and named.are_in(root)), None)
    layout = checked_layout(root, sides, any(run.config.joined for run in runs))
    split = layout.held_out or _unseen(training_split(layout, data), layout, runs)
    if split == layout.train:
        log.warning(
            "%s has no val or test split, so all its images are scored. If the model trained on "
            "them, the scores flatter it.",
            data,
        )
    return TestSet.of(split.directed(spec.direction), resize, data, spec, reverse)


def held_out_set(
    run: Run, others: Sequence[Run], spec: ModelSpec, reverse: bool, resize: int | None
) -> TestSet:
    """The images that a run held out, less any that the others trained on."""
    root = run.config.data and data_folder(run.config.data)
    if root is None or not root.is_dir():
        raise PonomsError(f"The data of {run.folder} has moved from {root}; give --data.")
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
    return TestSet.of(split.directed(run.config.direction), resize, root, spec, reverse)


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
