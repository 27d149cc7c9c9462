"""A comparison's panes as pictures, with one contrast window for all that hold like values."""

from dataclasses import dataclass
from pathlib import Path

from ponoms.web.panes import Levels
from ponoms.web.request import Comparison, Request


@dataclass(frozen=True)
class Pictures:
    input: Path
    outputs: list[Path]
    target: Path | None
    levels: Levels | None  # which the sliders set: of the outputs if they have any
    input_levels: Levels | None
    reach: Levels | None  # of the sliders


def pictures_of(
    request: Request,
    comparison: Comparison,
    usual: Comparison | None = None,
    black: float | None = None,
    white: float | None = None,
) -> Pictures:
    """`usual` is of the plane whose windows hold for its whole stack."""
    usual, target = usual or comparison, comparison.target
    own, of_results = usual.input.levels, _of_results(usual)
    is_shared = own and (of_results is None or own.is_like(of_results))
    levels = reach = own if is_shared else of_results
    if levels:
        reach = Levels(levels.black - levels.span / 4, levels.white + 2 * levels.span)
        levels = Levels(
            levels.black if black is None else black, levels.white if white is None else white
        )
    own = levels if is_shared else own
    return Pictures(
        request.png(comparison.input.view(own), "input"),
        [request.png(x.pane.view(levels), x.shortcut) for x in comparison.results],
        request.png(target.view(levels), "target") if target else None,
        levels,
        own,
        reach,
    )


def _of_results(comparison: Comparison) -> Levels | None:
    panes = [result.pane for result in comparison.results] + [comparison.target]
    found = [pane.levels for pane in panes if pane and pane.levels]
    return Levels.spanning(*found) if found else None
