"""The images that a model is scored on."""

import logging
import math
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import FileError, Message, Phrase, PonomsError
from ponoms.data.degrading import degraded, fixed_random
from ponoms.data.domain import Domain
from ponoms.data.filling import filled
from ponoms.data.foreground import foreground
from ponoms.data.grids import on_one_grid
from ponoms.data.groups import content_hash, groups_of
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.samples import Sample, read_sample, sample_of_file
from ponoms.data.splits import Split
from ponoms.data.statistics import percentiles
from ponoms.evaluation.pixel_scores import SMALLEST_SIDE
from ponoms.layers.alignment import moved_to_fit
from ponoms.media.image import HeldImage
from ponoms.media.raster import Raster, Size, common_mask
from ponoms.settings.choices import Direction
from ponoms.settings.degradation import Degradation
from ponoms.settings.metrics import needs_pairs
from ponoms.settings.scoring import ScoringSettings
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

MOST_FITTED_ON = 32


@dataclass(frozen=True)
class Selection:
    """What the user has said about the images to score."""

    resize: int | None = None
    reverse: bool = False
    split: str | None = None
    paired: bool | None = None
    needs_pairs: bool = False  # a score that was named does, which counts where content cannot tell
    max_shift: int | None = None
    degrade: str | None = None
    protocol: bool = False

    @staticmethod
    def of(settings: ScoringSettings, resize: int | None) -> "Selection":
        stated = settings.model_dump(include={x.name for x in fields(Selection)} - {"resize"})
        return Selection(resize, needs_pairs=needs_pairs(settings.metrics), **stated)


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

    @property
    def full_mask(self) -> np.ndarray:
        return np.ones(self.size, bool) if self.mask is None else self.mask


@dataclass(frozen=True)
class TestSet:
    """With the input side as `a`."""

    split: Split
    paired: bool
    resize: int | None
    name: str
    direction: Direction  # of the data's sides
    spec: ModelSpec
    max_shift: int = 0
    training: Split | None = None  # of the same data, with the model's own input side as `a`
    degradation: Degradation | None = None  # which makes the inputs of one set of images
    protocol: bool = False
    blank: set[int] = field(default_factory=set)  # the rows that were left out as such
    _hashes: dict[int, str] = field(default_factory=dict)  # by row, to tell copies
    _named: set[str] = field(default_factory=set)
    _last_file: dict[Path, Raster] = field(default_factory=dict)

    @staticmethod
    def of(
        split: Split,
        data: Path,
        spec: ModelSpec,
        selection: Selection,
        training: Split | None = None,
    ) -> "TestSet":
        """The splits have the model's own input side as `a`."""
        how = Degradation.parsed(selection.degrade) if selection.degrade else None
        paired = bool(how) if split.is_one_set else _is_paired(split, training, spec, selection)
        if selection.protocol and not paired:
            raise PonomsError(Phrase("{protocol} needs pairs, or clean images and {degrade}."))
        split = split.pairs_naming_orphans() if paired else replace(split, in_step=False)
        direction: Direction = "AtoB" if (spec.direction == "AtoB") != selection.reverse else "BtoA"
        shift = spec.max_shift if selection.max_shift is None else selection.max_shift
        name = f"{data.name}, {split.place}"
        found = TestSet(split, paired, selection.resize, name, direction, spec, shift, training)
        found = replace(found, degradation=how, protocol=selection.protocol)
        return replace(found, split=found._in_samples(split))

    @property
    def has_no_references(self) -> bool:
        """Whether it is one set of noisy images."""
        return self.split.is_one_set and not self.paired

    @property
    def reverse(self) -> bool:
        return self.direction != self.spec.direction

    def require_not_among_data(self, path: Path) -> None:
        """Refuse to write a figure over one of the images."""
        splits = (split for split in (self.split, self.training) if split)
        files = {sample.path for split in splits for sample in split.a + split.b}
        if path.exists() and any(file.exists() and path.samefile(file) for file in files):
            raise PonomsError(f"{path} is one of the data's images. Choose another name.")

    @property
    def has_labels(self) -> bool:
        return (self.spec.a if self.reverse else self.spec.b).labels is not None

    def extent(self, rows: list[int]) -> str:
        names = {self.split.a[row].name for row in rows}
        others = (
            self.training.directed("BtoA" if self.reverse else "AtoB").a if self.training else []
        )
        hashes = ((self.split.a[row].name, self._hashes[row]) for row in rows)
        found = groups_of([*names, *(sample.name for sample in others)], hashes)
        groups = [group for group in found if group & names]
        return f"Files: {len(names)}; groups of files: {len(groups)}."

    def training_pairs(self) -> "TestSet | None":
        """A few, without the scored ones unless there are no others."""
        if self.training is None or not self.paired:
            return None
        try:
            pairs, _ = self.training.paired()
        except PonomsError:  # of files that differ only in their suffix
            return None
        scored = {sample.path for sample in self.split.a + self.split.b}
        if others := [n for n, sample in enumerate(pairs.a) if sample.path not in scored]:
            pairs = replace(pairs, a=[pairs.a[n] for n in others], b=[pairs.b[n] for n in others])
        elif self.split.a[0].portion:
            pairs = pairs.in_portion("rest")
        few = self._in_samples(pairs.thinned(MOST_FITTED_ON)).thinned(MOST_FITTED_ON)
        return replace(self, split=few, blank=set(), _hashes={})

    def aligned(self, case: Case, output: np.ndarray) -> Case:
        """With its target moved to fit the output, crop by crop as in training."""
        if case.target is None or not self.max_shift:
            return case
        # A model that was trained on resized images counts their pixels.
        scale = min(case.image.header.size) / (
            self.spec.training_scale or min(case.image.header.size)
        )
        shift, side = math.ceil(self.max_shift * scale), round(self.spec.size * scale)
        target, mask = moved_to_fit(case.target, case.full_mask, output, shift, side)
        return replace(case, target=target, mask=mask) if mask.any() else case

    def _in_samples(self, split: Split) -> Split:
        readings = self.spec.a.reading, self.spec.b.reading
        if self.paired and not split.is_one_set:
            split = on_one_grid(split, readings, self.spec.enlargement)
        split = split.in_planes(readings, self.resize).in_windows(readings)
        return split.directed("BtoA" if self.reverse else "AtoB")

    def footing_for(self, source: Domain, target: Domain) -> tuple[Domain, Domain]:
        """Give a model's domains, or the data's own where the model takes any image."""
        return (self.spec.a, self.spec.b) if source.takes_any_image else (source, target)

    def case(self, row: int, source: Domain, target: Domain) -> Case | None:
        image = self.input(row, source)
        partner = self.read(self.split.b[row], target) if self.paired else image
        if image is None or partner is None:
            return None
        sized = source.raster_of(image).resized(partner.header.size, source.labels is not None)
        real = target.raster_of(partner) if self.paired else sized
        mask = common_mask(sized, real)
        if mask is not None and not mask.any():
            return None
        is_blank = self.paired and _is_flat(sized) and _is_flat(real)
        if self.paired and image.header.grid.volume and not is_blank:
            sample = source.taken_from(image.sample(), image.header)
            own = source.of_file(sample.pixels.dtype.name, percentiles(sample))
            sides = (own.encode(sized.pixels), own), (target.encode(real.pixels), target)
            mask = foreground(*sides) & (True if mask is None else mask)
            is_blank = not mask.any()
        if is_blank:
            self.blank.add(row)
            return None
        if row not in self._hashes:
            self._hashes[row] = content_hash(sized)
        source = source.model_copy(update={"normalise": "fixed"})  # doing nothing scales nothing
        wanted = target.encode(real.pixels, mask) if self.paired else None
        input = source.encode(sized.pixels, sized.mask)
        if self.paired and sized.mask is not None:
            input = filled(input, sized.mask)  # so that a blur has a fair chance
        return Case(row, image, source.without_neighbours(input), wanted, mask)

    def input(self, row: int, source: Domain) -> HeldImage | None:
        image = self.read(sample := self.split.a[row], source)
        return (
            _degraded(image, source, self.degradation, sample)
            if image and self.degradation
            else image
        )

    def read(self, sample: Sample, domain: Domain) -> HeldImage | None:
        """None for an image that cannot be scored, which is named once."""
        try:
            image = read_sample(sample, domain.reading, self.resize)
            if domain.normalise == "file":
                image.of_file = self._sample_of_file(sample, domain, image)
            image = image.at_scale(self.resize, domain.labels is not None)
            raster = domain.raster_of(image)
            if min(raster.size) < SMALLEST_SIDE:
                raise PonomsError(f"under {SMALLEST_SIDE} px, it is too small to score")
            if raster.is_all_no_data and sample.plane is not None:
                return None
            if raster.is_all_no_data:
                raise PonomsError("all of it is no-data")
        except PonomsError as error:
            message = Phrase("Left out {}", FileError.of(sample.path, error))
            if str(message) not in self._named:
                self._named.add(str(message))
                log.warning(message)
            return None
        return image

    def _sample_of_file(self, sample: Sample, domain: Domain, image: HeldImage) -> Raster:
        if sample.plane is None and not (sample.window or sample.portion):
            return image.raster
        if sample.path not in self._last_file:
            self._last_file.clear()
            self._last_file[sample.path] = sample_of_file(sample, domain.reading)
        return self._last_file[sample.path]


def _degraded(clean: HeldImage, source: Domain, how: Degradation, sample: Sample) -> HeldImage:
    """Make an input in floats, since noise is not clipped."""
    raster = source.raster_of(clean)
    values = degraded(source.encode(raster.pixels), source, how, fixed_random(sample))
    pixels = source.changed(dtype="float32").decode(values)
    stated: dict[str, Any] = {"calibration": None, "channel_names": source.names, "no_data": None}
    header = replace(clean.header, format="tiff", channels=len(values), dtype="float32", **stated)
    return HeldImage(header, Raster(pixels, mask=raster.mask), clean.path)


def _is_flat(raster: Raster) -> bool:
    return bool((raster.pixels == raster.pixels[0, 0]).all())


def _is_paired(split: Split, training: Split | None, spec: ModelSpec, selection: Selection) -> bool:
    """Matching names alone are not enough: unpaired sets are often numbered alike."""
    if selection.paired is False or split.joined or split.in_step:
        return selection.paired is not False
    if selection.paired and not split.paired()[0].a:
        raise PonomsError(Phrase("{paired}: no file names match between {}.", split.place))
    if not (selection.paired or split.names_match(affixes=True)):
        return False
    # By the evidence that training went by, if there is any.
    is_named = training is not None and training.names_match(affixes=True)
    same = shows_same_scenes(training) if training and is_named else None
    same = shows_same_scenes(split) if same is None else same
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
