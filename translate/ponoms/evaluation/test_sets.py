"""The images that a model is scored on."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.data.blank import is_all_gaps
from ponoms.data.decoding import read_source
from ponoms.data.domain import Domain
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.samples import in_planes, in_windows
from ponoms.data.splits import Source, Split
from ponoms.data.survey import pairs_naming_orphans
from ponoms.evaluation.pixel_scores import SMALLEST_SIDE
from ponoms.media.picture import Picture, Size, valid_in_all
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import needs_pairs
from ponoms.settings.scoring import ScoringSettings
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    """What the user has said about the images to score."""

    resize: int | None = None
    reverse: bool = False
    split: str | None = None
    paired: bool | None = None
    needs_pairs: bool = False  # a score that was named does, which counts where content cannot tell

    @staticmethod
    def of(settings: ScoringSettings, resize: int | None) -> "Choice":
        asked = needs_pairs(settings.metrics)
        return Choice(resize, settings.reverse, settings.split, settings.paired, asked)


@dataclass(frozen=True)
class Case:
    """One input. Its arrays are channels × height × width in [-1, 1], at the target's size."""

    row: int
    picture: Picture  # as the model takes it
    input: np.ndarray
    target: np.ndarray | None
    valid: np.ndarray | None

    @property
    def size(self) -> Size:
        return self.input.shape[1], self.input.shape[2]


@dataclass(frozen=True)
class TestSet:
    """With the input side as `a`."""

    split: Split
    paired: bool
    resize: int | None
    name: str
    direction: Direction  # of the data's sides
    _named: set[str] = field(default_factory=set)

    @staticmethod
    def of(split: Split, data: Path, spec: ModelSpec, choice: Choice) -> "TestSet":
        """`split` has the model's own input side as `a`."""
        paired, readings = _is_paired(split, spec, choice), (spec.a.reading, spec.b.reading)
        split = in_planes(
            pairs_naming_orphans(split) if paired else split, readings, paired, choice.resize
        )
        split = in_windows(split, readings, paired).directed("BtoA" if choice.reverse else "AtoB")
        direction: Direction = "AtoB" if (spec.direction == "AtoB") != choice.reverse else "BtoA"
        return TestSet(split, paired, choice.resize, f"{data.name}, {split.place}", direction)

    def case(self, row: int, source: Domain, target: Domain) -> Case | None:
        picture = self.read(self.split.a[row], source)
        partner = self.read(self.split.b[row], target) if self.paired else picture
        if picture is None or partner is None:
            return None
        sized = picture.resized(*partner.size, source.labels is not None)
        valid = valid_in_all(sized, partner)
        if valid is not None and not valid.any():
            return None
        wanted = target.encode(partner.pixels, valid) if self.paired else None
        return Case(row, picture, source.encode(sized.pixels, valid), wanted, valid)

    def read(self, source: Source, domain: Domain) -> Picture | None:
        """None for an image that cannot be scored, which is named once."""
        try:
            picture = domain.taken_from(read_source(source, domain.reading, self.resize))
            picture = picture.at_scale(self.resize, domain.labels is not None)
            if min(picture.size) < SMALLEST_SIDE:
                raise PonomsError(f"under {SMALLEST_SIDE} px, it is too small to score")
            if is_all_gaps(picture):
                raise PonomsError("all of it is no-data")
        except PonomsError as error:
            message = f"Left out {source.path}: {getattr(error, 'cause', error)}"
            if message not in self._named:
                self._named.add(message)
                log.warning("%s", message)
            return None
        return picture


def _is_paired(split: Split, spec: ModelSpec, choice: Choice) -> bool:
    """Matching names alone are not enough: unpaired sets are often numbered alike."""
    if choice.paired is False or split.joined or split.in_step:
        return choice.paired is not False
    if choice.paired and not split.paired()[0].a:
        raise PonomsError(f"--paired: no file names match between {split.place}.")
    if not (choice.paired or split.names_match(affixes=True)):
        return False
    same = shows_same_scenes(split)
    if choice.paired or spec.paired:
        if same is False:
            log.warning("Files of the same name are scored as pairs, but do not look like pairs.")
        return True
    if same or (same is None and choice.needs_pairs and split.names_match()):
        return True
    log.info(
        "File names match, but their content does not show that they are pairs, so they are scored "
        "as unpaired. --paired overrides that."
    )
    return False
