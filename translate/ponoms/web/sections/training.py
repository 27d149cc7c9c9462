"""How a run stands: its state, its held-out scores, its losses and its newest preview."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ponoms.basics.charts import Points, curves, data_url
from ponoms.basics.errors import PonomsError
from ponoms.evaluation.learning_curves import ByStep, LearningCurves
from ponoms.evaluation.tables import PrintedTable
from ponoms.runs.log import CROPPED, HELD_OUT, of_doing_nothing, read_log, series
from ponoms.runs.models import SavedModel
from ponoms.runs.run import Run, newest_preview
from ponoms.runs.scores import FILES
from ponoms.settings.metrics import CROP_SCORES, METRICS
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.site import Site
from ponoms.web.wording import score_name, twin_title
from ponoms.weights.model_file import MODEL_FILE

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
        learning=_learning(tuple(_stamped_scores(offer.folder))),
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


def _stamped_scores(folder: Path) -> Iterator[tuple[Path, int]]:
    """List the stored scores of a run's twins, and of its other seeds."""
    has_seeds = folder.name.startswith("seed-") and Run.is_in(folder.parent)
    with suppress(PonomsError):
        for run in Run.open(folder.parent if has_seeds else folder).innermost():
            if (file := run.folder / FILES[False]).exists():
                yield run.folder, file.stat().st_mtime_ns


@lru_cache(4)
def _learning(stamped: tuple[tuple[Path, int], ...]) -> tuple[str, PrintedTable | None] | None:
    """The chart of the scores that `compare` stored for kept checkpoints, and its table."""
    arms: dict[str, list[ByStep]] = {}
    for folder, _ in stamped:
        saved = SavedModel(folder / MODEL_FILE).last()
        if stored := saved.scores():
            arms.setdefault(twin_title(saved.shortcut), []).append(stored.by_step)
    found = LearningCurves.of(arms)
    return (data_url(found.chart()), found.table()) if found else None


def _score_title(logged: str) -> str | None:
    for prefix, images in ((HELD_OUT, "held-out images"), (CROPPED, "held-out crops")):
        if logged.startswith(prefix) and (name := logged.removeprefix(prefix)) in METRICS:
            way = "higher" if METRICS[name].higher_is_better else "lower"
            return f"{score_name(name)}\non {images}; {way} is better"
    if title := CROP_SCORES.get(logged.removeprefix(CROPPED)):
        return f"{title}\non held-out crops; higher is better"
    return None
