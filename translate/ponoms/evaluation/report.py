"""The comparison as one self-contained HTML page."""

import jinja2
import numpy as np

from ponoms.basics.charts import curves, data_url
from ponoms.basics.errors import Phrase, as_flag, worded
from ponoms.basics.progress import duration
from ponoms.evaluation.comparison import Comparison
from ponoms.evaluation.examples import MAP_CAPTIONS, Example, in_order, map_kind
from ponoms.evaluation.intervals import image_differences
from ponoms.evaluation.summary import number
from ponoms.media.formats.still import PNG
from ponoms.runs.log import series
from ponoms.settings.metrics import METRICS

ROWS_PER_GROUP = 3


def render_report(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ponoms.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: worded(value, as_flag) if isinstance(value, Phrase) else value,
    )
    environment.filters["picture"] = lambda pixels: data_url(PNG.encode(pixels))
    twins = [arm.label for arm in comparison.arms] == ["none", "ms"] and comparison.arms[0].is_twin
    return environment.get_template("report.html").render(
        comparison=comparison,
        title="Does PONO-MS help?" if twins else " against ".join(x.name for x in comparison.arms),
        metrics=[METRICS[name] for name in comparison.scorer.metrics.names],
        seeds=_seeds(comparison),
        models=_models(comparison),
        curves=_curves(comparison),
        groups=_image_groups(comparison),
        map_caption=MAP_CAPTIONS[map_kind(comparison.test_set)],
    )


def typical_examples(comparison: Comparison, count: int, with_maps: bool) -> list[Example]:
    shown, values = comparison.examples, _image_ranks(comparison)
    return [shown.example(index, "", with_maps) for index in shown.typical(values, count)]


def _image_ranks(comparison: Comparison) -> np.ndarray:
    """The first seeds' mean score, so that a selection by it favours no arm."""
    return np.mean([arm[0].per_image[comparison.scorer.guide] for arm in comparison.scores], 0)


def _seeds(comparison: Comparison) -> list[list[str]]:
    return [
        [arm.name, _seed(saved.seed), *map(number, scores.values.values())]
        for arm, seeds in zip(comparison.arms, comparison.scores, strict=True)
        for saved, scores in zip(arm.models, seeds, strict=True)
    ]


def _seed(seed: int | None) -> str:
    return "–" if seed is None else str(seed)


def _models(comparison: Comparison) -> list[list[str]]:
    return [
        [
            arm.name,
            _seed(saved.seed),
            str(saved.model.spec),
            saved.run.config.recipe if saved.run else "–",
            str(saved.model.spec.step or "–"),
            duration(rows[-1]["seconds"]) if (rows := saved.log()) else "–",
        ]
        for arm in comparison.arms
        for saved in arm.models
    ]


def _curves(comparison: Comparison) -> str | None:
    """Each arm's mean over its seeds."""
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for arm in comparison.arms:
        values: dict[str, dict[float, list[float]]] = {}
        for saved in arm.models:
            for name, points in series(saved.log()).items():
                for step, value in points:
                    values.setdefault(name, {}).setdefault(step, []).append(value)
        for name, by_step in values.items():
            points = [(step, float(np.mean(found))) for step, found in sorted(by_step.items())]
            panels.setdefault(name, {})[arm.name] = points
    return data_url(curves(panels, "step")) if panels else None


def _image_groups(comparison: Comparison) -> dict[str, list[Example]]:
    name, firsts = comparison.scorer.guide, [arm[:1] for arm in comparison.scores]
    title, other = METRICS[name].title.lower(), comparison.arms[1].name
    values = _image_ranks(comparison)
    changes, shown = image_differences(name, firsts[0], firsts[1]), comparison.examples
    order, worst = (
        in_order(changes),
        "The worst" if comparison.test_set.paired else "The most changed",
    )

    def examples(indices: list[int], numbers: np.ndarray, sign: str, maps: bool) -> list[Example]:
        return [
            shown.example(i, f": {title} {numbers[i]:{sign}.2f}", maps)
            for i in indices[:ROWS_PER_GROUP]
        ]

    groups = {
        "Typical images": typical_examples(comparison, ROWS_PER_GROUP, with_maps=True),
        f"{worst} images": examples(in_order(values), values, "", maps=True),
        f"Largest gains in {title}, {other}": examples(
            [i for i in order[::-1] if changes[i] > 0], changes, "+", maps=False
        ),
        f"Largest losses in {title}, {other}": examples(
            [i for i in order if changes[i] < 0], changes, "+", maps=False
        ),
    }
    return {heading: found for heading, found in groups.items() if found}
