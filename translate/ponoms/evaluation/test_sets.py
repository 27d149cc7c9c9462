"""The images that a model is scored on."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ponoms.basics.errors import FileError, Message, Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.samples import Sample, read_sample
from ponoms.data.splits import Split
from ponoms.evaluation.pixel_scores import SMALLEST_SIDE
from ponoms.media.image import HeldImage
from ponoms.media.raster import Size, common_mask
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import needs_pairs
from ponoms.settings.scoring import ScoringSettings
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """What the user has said about the images to score."""

    resize: int | None = None
    reverse: bool = False
    split: str | None = None
    paired: bool | None = None
    needs_pairs: bool = False  # a score that was named does, which counts where content cannot tell

    @staticmethod
    def of(settings: ScoringSettings, resize: int | None) -> "Selection":
        asked = needs_pairs(settings.metrics)
        return Selection(resize, settings.reverse, settings.split, settings.paired, asked)


@dataclass(frozen=True)
class Case:
    """One input. Its arrays are channels × height × width in [-1, 1], at the target's size."""

    row: int
    image: HeldImage  # as the model takes it
    input: np.ndarray
    target: np.ndarray | None
    mask: np.ndarray | None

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
    def of(split: Split, data: Path, spec: ModelSpec, selection: Selection) -> "TestSet":
        """`split` has the model's own input side as `a`."""
        paired, readings = _is_paired(split, spec, selection), (spec.a.reading, spec.b.reading)
        split = split.pairs_naming_orphans() if paired else replace(split, in_step=False)
        split = split.in_planes(readings, selection.resize).in_windows(readings)
        split = split.directed("BtoA" if selection.reverse else "AtoB")
        direction: Direction = "AtoB" if (spec.direction == "AtoB") != selection.reverse else "BtoA"
        return TestSet(split, paired, selection.resize, f"{data.name}, {split.place}", direction)

    def case(self, row: int, source: Domain, target: Domain) -> Case | None:
        image = self.read(self.split.a[row], source)
        partner = self.read(self.split.b[row], target) if self.paired else image
        if image is None or partner is None:
            return None
        sized = source.raster_of(image).resized(partner.header.size, source.labels is not None)
        mask = common_mask(sized, partner.raster)
        if mask is not None and not mask.any():
            return None
        wanted = target.encode(target.raster_of(partner).pixels, mask) if self.paired else None
        return Case(row, image, source.encode(sized.pixels, mask), wanted, mask)

    def read(self, sample: Sample, domain: Domain) -> HeldImage | None:
        """None for an image that cannot be scored, which is named once."""
        try:
            image = read_sample(sample, domain.reading, self.resize)
            image = image.at_scale(self.resize, domain.labels is not None)
            raster = domain.raster_of(image)
            if min(raster.size) < SMALLEST_SIDE:
                raise PonomsError(f"under {SMALLEST_SIDE} px, it is too small to score")
            if raster.is_all_no_data:
                raise PonomsError("all of it is no-data")
        except PonomsError as error:
            message = Phrase("Left out {}", FileError.of(sample.path, error))
            if str(message) not in self._named:
                self._named.add(str(message))
                log.warning(message)
            return None
        return image


def _is_paired(split: Split, spec: ModelSpec, selection: Selection) -> bool:
    """Matching names alone are not enough: unpaired sets are often numbered alike."""
    if selection.paired is False or split.joined or split.in_step:
        return selection.paired is not False
    if selection.paired and not split.paired()[0].a:
        raise PonomsError(Phrase("{paired}: no file names match between {}.", split.place))
    if not (selection.paired or split.names_match(affixes=True)):
        return False
    same = shows_same_scenes(split)
    if selection.paired or spec.paired:
        if same is False:
            log.warning("Files of the same name are scored as pairs, but do not look like pairs.")
        return True
    if same or (same is None and selection.needs_pairs and split.names_match()):
        return True
    log.info(
        Message(
            "File names match, but their content does not show that they are pairs, so they are "
            "scored as unpaired.",
            Phrase("{paired} overrides that.", paired=True),
        )
    )
    return False
