"""How a run stands: its state, its held-out scores, its losses and its newest preview."""

import math
from functools import lru_cache
from pathlib import Path

from ponoms.basics.charts import Points, curves, data_url
from ponoms.runs.log import HELD_OUT, PREVIEWED, of_doing_nothing, read_log, series
from ponoms.runs.run import newest_preview
from ponoms.settings.metrics import METRICS
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.site import Site
from ponoms.web.wording import score_name, twin_title

NOTHING = "Doing nothing"
Panels = dict[str, dict[str, Points]]


def training(site: Site, choice: Choice) -> str:
    offer = site.offer(choice.pair)
    runs = offer.runs()
    steps = [int(max((row["step"] for row in run.log()), default=0)) for run in runs]
    sizes = (run.log_file.stat().st_size if run.log_file.exists() else 0 for run in runs)
    logs = tuple(
        zip((x.folder for x in runs), (x.config.shortcut for x in runs), sizes, strict=True)
    )
    scores, score_curves, loss_curves = _charts(logs)
    shared = newest_preview(offer.folder)  # twins have one in the run around them
    previews = [shared] if shared else [x for run in runs if (x := newest_preview(run.folder))]
    return render(
        "training",
        progress=[(run, step, run.status()) for run, step in zip(runs, steps, strict=True)],
        scores=scores,
        score_curves=score_curves,
        curves=loss_curves,
        previews=[(x.stem, data_url(x.read_bytes())) for x in previews if site.shows_data],
        shows_data=site.shows_data,
        nothing=NOTHING,
        has_adversary=any("gan" in run.config.loss_weights for run in runs),
    )


@lru_cache(4)
def _charts(logs: tuple[tuple[Path, str, int], ...]) -> tuple[Panels, str | None, str | None]:
    """The held-out scores, their chart and that of the losses; drawn again when a log grows."""
    scores: Panels = {}
    losses: Panels = {}
    level: dict[str, list[tuple[float, float]]] = {}
    for folder, shortcut, _ in logs:
        for name, points in series(rows := read_log(folder)).items():
            title = _score_title(name)
            if finite := [point for point in points if math.isfinite(point[1])]:
                panels = scores if title else losses
                panels.setdefault(title or name, {})[twin_title(shortcut)] = finite
            if title and finite and (nothing := of_doing_nothing(rows, name)) is not None:
                level[title] = [(0, nothing), (finite[-1][0], nothing)]
    for title, points in level.items():
        scores[title][NOTHING] = points
    first, second = (data_url(curves(x, "step", 4)) if x else None for x in (scores, losses))
    return scores, first, second


def _score_title(logged: str) -> str | None:
    for prefix, images in ((HELD_OUT, "held-out images"), (PREVIEWED, "the held-out previews")):
        if logged.startswith(prefix) and (name := logged.removeprefix(prefix)) in METRICS:
            way = "higher" if METRICS[name].higher_is_better else "lower"
            return f"{score_name(name)}\non {images}; {way} is better"
    return None
