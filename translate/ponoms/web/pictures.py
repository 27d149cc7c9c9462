"""A comparison's panes as pictures, with one contrast window for all that hold like values."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ponoms.web.panes import Levels
from ponoms.web.request import Comparison, Request

DIFFERENCE_GAIN = 2


@dataclass(frozen=True)
class Pictures:
    input: Path
    outputs: list[Path]
    target: Path | None
    levels: Levels | None  # of the outputs and the target, if they are deep data
    input_levels: Levels | None


def levels_of(comparison: Comparison, black: float | None, white: float | None) -> Levels | None:
    panes = [result.pane for result in comparison.results] + [comparison.target]
    if not (found := [pane.levels for pane in panes if pane and pane.levels]):
        return None
    usual = Levels.spanning(*found)
    return Levels(usual.black if black is None else black, usual.white if white is None else white)


def pictures_of(
    request: Request, comparison: Comparison, black: float | None = None, white: float | None = None
) -> Pictures:
    levels, usual = levels_of(comparison, black, white), levels_of(comparison, None, None)
    own, target = comparison.input.levels, comparison.target
    own = levels if own and usual and own.is_like(usual) else own
    return Pictures(
        request.png(comparison.input.view(own), "input"),
        [request.png(x.pane.view(levels), x.shortcut) for x in comparison.results],
        request.png(target.view(levels), "target") if target else None,
        levels,
        own,
    )


def uncertainty_maps(request: Request, comparison: Comparison) -> tuple[list[Path], float]:
    """On one scale, and the half-width at its top."""
    maps = [x.uncertainty for x in comparison.results if x.uncertainty]
    most = max((x.pane.levels.white for x in maps if x.pane.levels), default=0)
    return [request.png(x.pane.heat_map(most), x.shortcut) for x in maps], most


def difference(request: Request, comparison: Comparison, levels: Levels | None) -> Path | None:
    if len(comparison.results) < 2:
        return None
    without, with_ = (result.pane.view(levels) for result in comparison.results)
    gap = DIFFERENCE_GAIN * abs(without[..., :3].astype(np.int16) - with_[..., :3])
    return request.png(np.dstack([gap.clip(max=255).astype(np.uint8), without[..., 3:]]), "gap")
