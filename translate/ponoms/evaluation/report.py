"""The comparison as one self-contained HTML page."""

import base64
from dataclasses import dataclass

import jinja2
import numpy as np
import torch

from ponoms.basics.charts import curves
from ponoms.basics.progress import duration
from ponoms.data.domain import Domain, displayable
from ponoms.evaluation.comparison import NO_CLEAR_DIFFERENCE, Comparison
from ponoms.evaluation.intervals import image_differences
from ponoms.evaluation.summary import number
from ponoms.inference.network import Network
from ponoms.media.picture import Picture
from ponoms.media.writing import encode
from ponoms.runs.log import series
from ponoms.settings.metrics import METRICS

ROWS_PER_GROUP = 3
LARGEST_SIDE = 384
RANKING_SCORES = ("lpips", "l1", "ssim", "psnr", "structure")


@dataclass(frozen=True)
class ImageRow:
    caption: str
    cells: list[tuple[str, str]]  # title and data URL


def render_report(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ponoms.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html").render(
        comparison=comparison,
        titles=[METRICS[name].title for name in comparison.scorer.metrics.names],
        unclear=NO_CLEAR_DIFFERENCE,
        models=_models(comparison),
        curves=_curves(comparison),
        groups=_image_groups(comparison),
    )


def _models(comparison: Comparison) -> list[list[str]]:
    return [
        [
            arm.label,
            "–" if saved.seed is None else str(saved.seed),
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
            panels.setdefault(name, {})[arm.label] = points
    return _data_url(curves(panels, "step")) if panels else None


def _image_groups(comparison: Comparison) -> dict[str, list[ImageRow]]:
    networks = [
        Network(arm.models[0].model, comparison.reverse, comparison.device)
        for arm in comparison.arms
    ]
    count = len(comparison.rows)
    name = next((name for name in RANKING_SCORES if name in comparison.scorer.metrics.names), None)
    if name is None:
        shown = range(min(count, ROWS_PER_GROUP))
        return {"The first images": [_image_row(comparison, networks, i, "") for i in shown]}
    changes = image_differences(name, comparison.scores[0][:1], comparison.scores[1][:1])
    gains = changes if METRICS[name].higher_is_better else -changes
    order, other = np.argsort(gains, kind="stable"), comparison.arms[1].label
    chosen = {
        f"Typical images: the median difference in {name}": [
            *order[max((count - ROWS_PER_GROUP) // 2, 0) :]
        ],
        f"Largest wins of {other} in {name}": [i for i in order[::-1] if gains[i] > 0],
        f"Largest losses of {other} in {name}": [i for i in order if gains[i] < 0],
    }
    return {
        title: [
            _image_row(comparison, networks, i, f": {name} {number(changes[i], '+')}")
            for i in indices[:ROWS_PER_GROUP]
        ]
        for title, indices in chosen.items()
        if indices
    }


def _image_row(comparison: Comparison, networks: list[Network], index: int, note: str) -> ImageRow:
    scorer, row = comparison.scorer, comparison.rows[index]
    split, first = scorer.test_set.split, networks[0]
    picture = scorer.test_set.read(split.a[row], first.source)
    assert picture is not None
    cells = [("input", _picture(picture, first.source))]
    for arm, network in zip(comparison.arms, networks, strict=True):
        with torch.no_grad():
            output = next(scorer.outputs(network, picture, picture, row))
        cells.append((arm.label, _picture(Picture(displayable(output[0].cpu().numpy())), Domain())))
    if (
        scorer.test_set.paired
        and (target := scorer.test_set.read(split.b[row], first.target)) is not None
    ):
        cells.append(("target", _picture(target, first.target)))
    return ImageRow(split.a[row].label + note, cells)


def _picture(picture: Picture, domain: Domain) -> str:
    small = picture.at_scale(min(*picture.size, LARGEST_SIDE), domain.labels is not None)
    return _data_url(encode(displayable(domain.encode(small.pixels, small.valid)), "png"))


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
