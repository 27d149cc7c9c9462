"""Cheap trials: a least-squares filter is fitted on some training files and scored on others."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.data.batches import Batch
from ponoms.data.crops import crops_of
from ponoms.data.dataset import Dataset, Treatment
from ponoms.methods.aligning import in_line
from ponoms.networks.generators import run_any_size
from ponoms.networks.linear_filter import LinearFilter
from ponoms.runs.starting_model import shipped_denoiser
from ponoms.settings.choices import Flips

CROPS, SIDE, SMALLEST_SIDE = 128, 48, 16
FILTER_SIZE, MOST_BANDS_AT_THAT_SIZE = 7, 4
CLEARLY_LESS = 0.95  # as a share of the other's squared error; 0.2 dB
STANDARD_ERRORS = 2
FEWEST_FILES_AS_UNITS = 6  # with fewer, each crop counts as evidence of its own
SYMMETRIES: dict[Flips, int] = {"none": 1, "horizontal": 2, "all": 8}


class Fit(NamedTuple):
    """A filter's results on crops that it was not fitted on. Each is crops × channels × pixels."""

    inputs: np.ndarray
    outputs: np.ndarray
    targets: np.ndarray
    mask: np.ndarray
    files: np.ndarray  # a number for each crop

    @property
    def errors(self) -> np.ndarray:
        """Each crop's share of the mean squared error."""
        squares = np.square(self.outputs - self.targets) * self.mask
        return squares.mean(1).sum(1) / self.mask.sum()

    @property
    def decibels(self) -> float:
        """The PSNR, with the targets' range as the peak."""
        return float(10 * np.log10(4 / max(self.errors.sum(), 4e-10)))

    def with_each_files_gain(self) -> "Fit":
        """Regress each file's targets on its outputs, which the targets' noise does not bias."""
        outputs = self.outputs.copy()
        for rows in (self.files == file for file in np.unique(self.files)):
            mask = self.mask[rows]
            output, target = outputs[rows].astype(float), self.targets[rows]
            ours, theirs, products, squares = (
                (x * mask).sum((0, 2), keepdims=True) / max(mask.sum(), 1)
                for x in (output, target, output * target, output**2)
            )
            slope = (products - ours * theirs) / (squares - ours**2).clip(1e-9)
            outputs[rows] = (output - ours) * slope + theirs
        return self._replace(outputs=outputs)

    def clearly_beats(self, other: "Fit") -> bool:
        gains = other.errors - self.errors
        if len({*self.files}) >= FEWEST_FILES_AS_UNITS:
            gains = np.bincount(self.files, gains)
        is_sure = gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains) - 1)
        return bool(is_sure and self.decibels > other.decibels - 10 * np.log10(CLEARLY_LESS))


class Trials:
    def __init__(self, data: Dataset) -> None:
        self.data = data
        # Most decisions compare with the same plain trial.
        self.fit, self._crops = cache(self._fitted), cache(self._cropped)

    def _fitted(
        self,
        treatment: Treatment,
        max_shift: int = 0,
        flips: Flips = "none",
        neighbours: bool = True,
        denoised: bool = False,
    ) -> Fit | None:
        """Fit on each half of the files, and score on the other. None for too little data."""
        if not (found := self._crops(treatment.model_copy(update={"is_mosaic": False}), max_shift)):
            return None
        (sources, targets, masks), files = found
        assert masks is not None
        if not neighbours:
            sources = sources[:, [sources.shape[1] // 2]]
        halves = torch.from_numpy((files if files.any() else np.arange(len(files))) % 2 == 0)
        size = FILTER_SIZE if sources.shape[1] <= MOST_BANDS_AT_THAT_SIZE else 3
        if denoised:
            sources = torch.cat([_denoised(sources), sources], 1)
        linear, outputs = LinearFilter(sources.shape[1], targets.shape[1], size), 0 * targets
        for half, phase in product((halves, ~halves), _phases(masks, treatment.is_mosaic)):
            a, b, known = (_turned(x[half], SYMMETRIES[flips]) for x in (sources, targets, masks))
            linear.fit([(a, b, known * phase)])
            outputs[~half] += linear(sources[~half]) * phase
        inner = np.s_[:, :, size // 2 : -(size // 2), size // 2 : -(size // 2)]
        ours, theirs, counted = (x[inner].flatten(2).numpy() for x in (outputs, targets, masks))
        inputs = sources[inner].flatten(2).numpy()
        return Fit(inputs, ours, theirs, counted, files) if counted.any() else None

    def _cropped(self, treatment: Treatment, margin: int) -> tuple[Batch, np.ndarray] | None:
        data, side = replace(self.data, treatment=treatment), SIDE + 2 * margin
        usual = min(data.usual_size) if data.cache.shorter_side is None else data.cache.shorter_side
        side = min(side, usual - usual % 2)
        crops = [x for x in crops_of(data, data.train, side, CROPS) if x.mask.shape == (side, side)]
        if len(crops) < 2 or side - 2 * margin < SMALLEST_SIDE:
            return None
        arrays = zip(*((x.source, x.wanted, x.mask[None]) for x in crops), strict=True)
        a, b, mask = (torch.from_numpy(np.stack(x)).float() for x in arrays)
        inner = np.s_[:, :, margin : side - margin, margin : side - margin]
        numbers = {name: n for n, name in enumerate(dict.fromkeys(crop.name for crop in crops))}
        return in_line(Batch(a[inner], b, mask[inner])), np.array([numbers[x.name] for x in crops])


@torch.no_grad()
def _denoised(crops: Tensor) -> Tensor:
    bands = run_any_size(shipped_denoiser(), crops.flatten(0, 1)[:, None])
    return bands[:, 0].unflatten(0, crops.shape[:2])


def _phases(like: Tensor, is_mosaic: bool) -> list[Tensor]:
    """Mark the pixels that share a filter: all, or those at each place in a 2×2 mosaic."""
    places = torch.arange(like.shape[2]) % 2
    phases = (2 * places[:, None] + places) * is_mosaic
    return [(phases == phase).float() for phase in phases.unique()]


def _turned(crops: Tensor, symmetries: int) -> Tensor:
    """Give the crops each of so many flips and quarter turns, in turn."""
    turned = []
    for number, crop in enumerate(crops):
        turns, is_mirrored = divmod(number % symmetries, 2)
        turned.append((crop.flip(2) if is_mirrored else crop).rot90(turns, (1, 2)))
    return torch.stack(turned)
