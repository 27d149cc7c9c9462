"""A run's progress, curves and newest preview."""

from functools import lru_cache
from pathlib import Path

from ponoms.basics.charts import Points, curves, data_url
from ponoms.runs.log import read_log, series
from ponoms.runs.run import newest_preview
from ponoms.web.choice import Choice
from ponoms.web.markup import render
from ponoms.web.site import Site
from ponoms.web.wording import twin_title


def training(site: Site, choice: Choice) -> str:
    offer = site.offer(choice.pair)
    runs = offer.runs()
    steps = [int(max((row["step"] for row in run.log()), default=0)) for run in runs]
    progress = [*zip(runs, steps, strict=True)]
    shared = newest_preview(offer.folder)  # twins have one in the run around them
    previews = [shared] if shared else [x for run in runs if (x := newest_preview(run.folder))]
    return render(
        "training",
        progress=progress,
        curves=_curves(tuple((run.folder, run.config.shortcut, step) for run, step in progress)),
        previews=[(x.stem, data_url(x.read_bytes())) for x in previews if site.shows_data],
        shows_data=site.shows_data,
    )


@lru_cache(4)
def _curves(reached: tuple[tuple[Path, str, int], ...]) -> str | None:
    """Drawn again only when a step has been added."""
    panels: dict[str, dict[str, Points]] = {}
    for folder, shortcut, _ in reached:
        for name, points in series(read_log(folder)).items():
            panels.setdefault(name, {})[twin_title(shortcut)] = points
    return data_url(curves(panels, "step", columns=4)) if panels else None
