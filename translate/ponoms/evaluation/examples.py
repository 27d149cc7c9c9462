"""Choosing the images to show, and making their panels."""

from dataclasses import dataclass

import numpy as np
import torch

from ponoms.data.domain import Domain
from ponoms.data.value_range import displayable
from ponoms.evaluation.outputs import Outputs
from ponoms.evaluation.panels import Panel, Scale, busiest_window, panel
from ponoms.evaluation.pixel_scores import label_score, pixel_score, similarity_map
from ponoms.evaluation.protocol import as_published
from ponoms.evaluation.test_sets import Case, TestSet
from ponoms.media.raster import Size, Window, resize

MOST_CANDIDATES = 24
MAP_PERCENTILE = 99.5
MAP_CAPTIONS = {
    "Error": "Error maps show the absolute difference from the target.",
    "Change": "Change maps go from 0, where the input's structure is kept, to 1, where it is new.",
    "Removed": "What was removed is the input less the output.",
}


@dataclass(frozen=True)
class Example:
    """A row of a figure."""

    caption: str
    panels: list[Panel]
    scales: list[Scale]  # of its images, and of its maps
    size: Size  # in the image's own pixels
    inset: Window
    pixel_metres: tuple[float, float] | None = None


class Examples:
    def __init__(self, test_set: TestSet, rows: list[int], shown: dict[str, Outputs]) -> None:
        """Images are counted among `rows`. `shown` is by title."""
        self.test_set, self.rows, self.shown = test_set, rows, shown
        self.first = next(iter(shown.values()))
        no_pairs = "Removed" if test_set.has_no_references else "Change"
        self.map_kind = "Error" if test_set.paired else no_pairs

    @property
    def caption(self) -> str:
        """For a figure of these, in a paper."""
        window = "The panels of a row share one contrast window, unless they are marked."
        return f"{window} Insets enlarge the framed area. {MAP_CAPTIONS[self.map_kind]}"

    def typical(self, values: np.ndarray, count: int) -> list[int]:
        """From the middle third by these values: its middle one, then the most unlike those."""
        ranked = in_order(values)
        size = min(max(len(ranked) // 3, count), MOST_CANDIDATES)
        middle = ranked[max(len(ranked) - size, 0) // 2 :][:size]
        looks = {index: _thumbnail(self._case(index, self.first)) for index in middle}
        chosen = [middle.pop(len(middle) // 2)]
        while middle and len(chosen) < count:
            apart = [min(np.abs(looks[i] - looks[j]).mean() for j in chosen) for i in middle]
            chosen.append(middle.pop(int(np.argmax(apart))))
        return chosen

    @torch.no_grad()
    def example(self, index: int, note: str = "", with_maps: bool = True) -> Example:
        results, maps = [], {}
        for title, outputs in self.shown.items():
            own = self._case(index, outputs)
            output = next(outputs.of(own)).image
            own = self.test_set.aligned(own, output)
            results.append(
                (title, output, outputs.target, self._score(own, output, outputs.target))
            )
            name = f"{self.map_kind}: {title}" if len(self.shown) > 1 else self.map_kind
            maps[name] = self._map(own, output, outputs.target)
        case, target = self._case(index, self.first), self.first.target
        mask, guide = case.full_mask.astype(bool), results[0][1]
        if case.target is not None:
            results.append(("Target", guide := case.target, target, ""))
        inset = busiest_window(next(iter(maps.values())) if self.map_kind == "Change" else guide)
        window = Scale.showing(target.in_units(guide), mask, target)
        panels = [self._input_panel(case, window, inset)]
        for title, values, domain, score in results:
            panels.append(panel(title, _painted(values, domain, window), mask, inset, score))
        scales = [window] if window and len(guide) == 1 else []
        if with_maps:
            scales.append(of_maps := self._scale_of([x[:, mask] for x in maps.values()], target))
            panels += [panel(name, of_maps.painted(x), mask, inset) for name, x in maps.items()]
        metres, height = case.image.header.grid.pixel_metres, case.image.header.size[0]
        metres = metres and (metres[0] * height / case.size[0], metres[1] * height / case.size[0])
        caption = self.test_set.split.a[case.row].label + note
        return Example(caption, panels, scales, case.size, inset, metres)

    def _input_panel(self, case: Case, shared: Scale | None, inset: Window) -> Panel:
        source, target, mask = self.first.source, self.first.target, case.full_mask.astype(bool)
        title = "Bicubic" if self.test_set.spec.enlargement > 1 else "Input"
        window = Scale.showing(source.in_units(case.input), mask, source)
        is_alike = len(case.input) == target.channels and not (source.labels or target.labels)
        if is_alike and (window is None or (shared and shared.suits(window))):
            score = self._score(case, case.input, target) if self.test_set.paired else ""
            return panel(title, _painted(case.input, source, shared), mask, inset, score)
        note = "own contrast" if window else ""
        return panel(title, _painted(case.input, source, window), mask, inset, note)

    def _score(self, case: Case, output: np.ndarray, target: Domain) -> str:
        if case.target is None:
            if self.test_set.has_no_references:
                return ""
            return f"structure kept {pixel_score('structure', output, case.input, case.mask):.2f}"
        if target.labels:
            return f"IoU {label_score('iou', output, case.target, case.full_mask, target):.2f}"
        if self.test_set.protocol:
            case, output = as_published(case, output, target, self.test_set.spec.enlargement)
        assert case.target is not None
        return f"PSNR {pixel_score('psnr', output, case.target, case.mask):.2f} dB"

    def _map(self, case: Case, output: np.ndarray, target: Domain) -> np.ndarray:
        if self.map_kind == "Change":
            return 1 - similarity_map("structure", output, case.input)[None]
        if case.target is None:
            return target.in_units(case.input) - target.in_units(output)
        if target.labels:
            return (np.abs(output - case.target) > 1e-4).any(0, keepdims=True).astype(np.float32)
        return np.abs(target.in_units(output) - target.in_units(case.target))

    def _scale_of(self, maps: list[np.ndarray], target: Domain) -> Scale:
        if self.map_kind == "Change" or target.labels:
            return Scale(0, 1, "inferno", self.map_kind.lower())
        most = float(np.percentile(np.abs([x.mean(0) for x in maps[:1]]), MAP_PERCENTILE)) or 1
        label = f"{self.map_kind.lower()} {target.unit}".strip()
        if self.map_kind == "Removed":
            return Scale(-most, most, "RdBu_r", label)
        return Scale(0, most, "inferno", label)

    def _case(self, index: int, outputs: Outputs) -> Case:
        case = self.test_set.case(self.rows[index], outputs.source, outputs.target)
        assert case is not None
        return case


def in_order(values: np.ndarray) -> list[int]:
    """The lowest first, and without those that have no value, unless none has."""
    known = [int(i) for i in np.argsort(values, kind="stable") if not np.isnan(values[i])]
    return known or [*range(len(values))]


def _painted(values: np.ndarray, domain: Domain, window: Scale | None) -> np.ndarray:
    return window.painted(domain.in_units(values)) if window else displayable(values)


def _thumbnail(case: Case) -> np.ndarray:
    images = [case.input] if case.target is None else [case.input, case.target]
    return np.dstack([resize(image.transpose(1, 2, 0), 12, 12) for image in images])
