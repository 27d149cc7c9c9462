"""Choosing the images to show, and making their pictures."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib import colormaps

from ponoms.data.value_range import displayable
from ponoms.evaluation.outputs import Outputs
from ponoms.evaluation.pixel_scores import similarity_map
from ponoms.evaluation.removal import removed_for_display
from ponoms.evaluation.test_sets import Case, TestSet
from ponoms.media.raster import resize, resize_shorter_side

LARGEST_SIDE = 512
MOST_CANDIDATES = 24
BRIGHTEST_ERROR = 0.5  # of the range
MAP_CAPTIONS = {
    "removed": "What was removed is grey for none, and shown at its own contrast.",
    "error": "Error maps go from black, for none, to yellow, for half of the range or more.",
    "change": "Change maps go from black, where the input's structure is kept, to yellow, where "
    "it is new. That is where things get invented.",
}


@dataclass(frozen=True)
class Example:
    caption: str
    cells: list[tuple[str, np.ndarray]]  # a title, and 8-bit RGB


class Examples:
    def __init__(self, test_set: TestSet, rows: list[int], shown: dict[str, Outputs]) -> None:
        """Images are counted among `rows`. `shown` is by title."""
        self.test_set, self.rows, self.shown = test_set, rows, shown

    def typical(self, values: np.ndarray, count: int) -> list[int]:
        """From the middle third by these values: its middle one, then the most unlike those."""
        ranked = in_order(values)
        size = min(max(len(ranked) // 3, count), MOST_CANDIDATES)
        middle = ranked[max(len(ranked) - size, 0) // 2 :][:size]
        looks = {index: _thumbnail(self._case(index)) for index in middle}
        chosen = [middle.pop(len(middle) // 2)]
        while middle and len(chosen) < count:
            apart = [min(np.abs(looks[i] - looks[j]).mean() for j in chosen) for i in middle]
            chosen.append(middle.pop(int(np.argmax(apart))))
        return chosen

    @torch.no_grad()
    def example(self, index: int, note: str = "", with_maps: bool = False) -> Example:
        case = self._case(index)
        cells, maps = [("input", _shown(case.input))], []
        for title, outputs in self.shown.items():
            own = self._case(index, outputs)
            output = next(outputs.of(own)).image
            own = self.test_set.aligned(own, output)
            cells.append((title, _shown(output)))
            kind = map_kind(self.test_set)
            if with_maps:
                maps.append(
                    (f"{kind}, {title}" if len(self.shown) > 1 else kind, _map(kind, own, output))
                )
        cells += [] if case.target is None else [("target", _shown(case.target))]
        return Example(self.test_set.split.a[case.row].label + note, cells + maps)

    def _case(self, index: int, outputs: Outputs | None = None) -> Case:
        outputs = outputs or next(iter(self.shown.values()))
        case = self.test_set.case(self.rows[index], outputs.source, outputs.target)
        assert case is not None
        return case


def map_kind(test_set: TestSet) -> str:
    return "removed" if test_set.has_no_references else "error" if test_set.paired else "change"


def in_order(values: np.ndarray) -> list[int]:
    """The lowest first, and without those that have no value, unless none has."""
    known = [int(i) for i in np.argsort(values, kind="stable") if not np.isnan(values[i])]
    return known or [*range(len(values))]


def _thumbnail(case: Case) -> np.ndarray:
    images = [case.input] if case.target is None else [case.input, case.target]
    return np.dstack([resize(image.transpose(1, 2, 0), 12, 12) for image in images])


def _shown(image: np.ndarray) -> np.ndarray:
    return _small(displayable(image))


def _map(kind: str, case: Case, output: np.ndarray) -> np.ndarray:
    if kind == "removed":
        return _shown(removed_for_display(case.input, output) * case.full_mask)
    if case.target is None:
        heat = 1 - similarity_map("structure", output, case.input)
    else:
        heat = np.abs(output - case.target).mean(0) / 2 / BRIGHTEST_ERROR
    heat = heat.clip(0, 1) * (1 if case.mask is None else case.mask)
    return _small(colormaps["inferno"](heat, bytes=True)[..., :3])


def _small(pixels: np.ndarray) -> np.ndarray:
    return resize_shorter_side(pixels, min(*pixels.shape[:2], LARGEST_SIDE))
