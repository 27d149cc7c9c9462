"""Pictures of what lies between the panes: uncertainty, difference, what was removed, a profile."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ponoms.basics.charts import Points, curves
from ponoms.basics.files import write_atomically
from ponoms.evaluation.pixel_scores import correlation
from ponoms.web.panes import Pane
from ponoms.web.request import Comparison, Request
from ponoms.web.wording import twin_title

FOLLOWING = 0.3  # a correlation
BRIGHTEST = 99.5  # a percentile
Line = tuple[float, float, float, float]  # from x and y to x and y, as shares of the picture


@dataclass(frozen=True)
class Map:
    picture: Path
    low: float
    high: float
    colours: list[str]  # of its colour bar


def uncertainty_maps(request: Request, comparison: Comparison, usual: Comparison) -> list[Map]:
    """All are on the scale of the `usual` plane, so that an empty slice stays dark."""
    panes = [x.uncertainty.pane for x in usual.results if x.uncertainty]
    most = max((_top(pane.values().mean(2)) for pane in panes), default=0)
    return [
        _map(request, x.uncertainty.pane.values().mean(2), 0, most, x.shortcut)
        for x in comparison.results
        if x.uncertainty
    ]


def difference(request: Request, comparison: Comparison) -> Map | None:
    if len(comparison.results) < 2:
        return None
    without, with_ = (result.pane.values() for result in comparison.results)
    gap = np.abs(with_ - without).mean(2)
    return _map(request, gap, 0, _top(gap), "difference")


def removed(request: Request, comparison: Comparison, usual: Comparison) -> Map | None:
    """Give the input less the last twin's output, if that is the same quantity, made cleaner."""
    spec, own, theirs = request.network.spec, usual.input.levels, usual.results[-1].pane.levels
    is_alike = spec.has_uncertainty and own and theirs and own.is_like(theirs)
    if not (spec.a.is_relative or is_alike):
        return None
    (before, after), (first, second) = (
        (x.input.values(), x.results[-1].pane.values()) for x in (comparison, usual)
    )
    if before.shape != after.shape:
        return None
    known = np.isfinite(first - second)
    if (
        not spec.a.is_relative
        and abs(correlation((first - second)[None, known], second[None, known])) > FOLLOWING
    ):
        return None  # it changes the brightness, which is not noise
    most = _top(np.abs((first - second).mean(2))) or 1
    return _map(request, (before - after).mean(2), -most, most, "removed", "RdBu_r")


def profile(request: Request, comparison: Comparison, line: Line, is_shared: bool) -> Path:
    """Chart the values along a line. An input in other units gets a chart of its own."""
    panes = {twin_title(result.shortcut): result.pane for result in comparison.results}
    panes |= {"Target": comparison.target} if comparison.target else {}
    size = comparison.input.raster().size
    length = float(np.hypot((line[2] - line[0]) * size[1], (line[3] - line[1]) * size[0]))
    lines = {title: _along(pane, line, length) for title, pane in panes.items()}
    input = {"Input": _along(comparison.input, line, length)}
    charts = {"": input | lines} if is_shared else {"Results": lines, "Input": input}
    path = request.folder / "profile.png"
    write_atomically(
        path, curves(charts, "pixels along the line", width=9 / len(charts)), durable=False
    )
    return path


def _along(pane: Pane, line: Line, length: float) -> Points:
    values = pane.values().mean(2)
    start, stop = (np.multiply((y, x), values.shape) - 0.5 for x, y in (line[:2], line[2:]))
    count = max(int(np.hypot(*(stop - start))) + 1, 2)
    found = ndimage.map_coordinates(
        values, np.linspace(start, stop, count).T, order=0, mode="nearest"
    )
    return [*zip(np.linspace(0, length, count).tolist(), found.tolist(), strict=True)]


def _top(values: np.ndarray) -> float:
    """A change in only a few pixels goes by its largest."""
    known = values[np.isfinite(values)]
    return float(np.percentile(known, BRIGHTEST) or known.max()) if known.size else 0.0


def _map(
    request: Request, values: np.ndarray, low: float, high: float, name: str, colours: str = "magma"
) -> Map:
    from matplotlib import colormaps  # slow to import

    shares = (values - low) / ((high - low) or 1)
    stops = colormaps[colours](np.linspace(0, 1, 9), bytes=True)[:, :3].tolist()
    picture = request.png(colormaps[colours](shares, bytes=True), name)  # NaN is transparent
    return Map(picture, low, high, ["#{:02x}{:02x}{:02x}".format(*stop) for stop in stops])
