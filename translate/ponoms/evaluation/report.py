"""A report: one self-contained page, and its parts as files for a paper."""

from pathlib import Path

import jinja2
import numpy as np

from ponoms.basics.charts import Points, curves, data_url
from ponoms.basics.errors import Phrase, PonomsError, as_flag, worded
from ponoms.basics.files import require_writable, write_atomically
from ponoms.basics.progress import duration
from ponoms.evaluation.arms import Arm, find_arms
from ponoms.evaluation.comparison import Comparison, choose_test_set
from ponoms.evaluation.figure import PAGE_DPI, drawn, write_figure
from ponoms.evaluation.findings import Findings
from ponoms.evaluation.methods_text import methods_of
from ponoms.evaluation.summary import seed_text
from ponoms.evaluation.tables import PrintedTable
from ponoms.runs.locate import locate
from ponoms.runs.log import series
from ponoms.runs.run import Run
from ponoms.settings.scoring import ComparisonSettings

PAGE = "report.html"


def write_report(name: str, out: Path | None, settings: ComparisonSettings) -> Path:
    """Write all files into `out`, or else into the run's own report/. Return the page."""
    arms = find_arms([name], settings.best, fewest=1)
    place = locate(name)
    out = out or (place / "report" if Run.is_in(place) else Path("report"))
    if out.exists() and not (out / PAGE).exists() and (out.is_file() or any(out.iterdir())):
        raise PonomsError(
            f"{out} holds other files than a report.", Phrase("Choose another {out}.")
        )
    require_writable(out, Phrase("Choose another {out}."))
    test_set = choose_test_set([saved for arm in arms for saved in arm.models], settings)
    if test_set.has_no_references and not settings.metrics:
        findings = Findings.without_references(arms, test_set, settings)
    else:
        findings = Findings.of(Comparison(arms, settings, test_set))
    write_atomically(out / PAGE, render_report(findings))
    write_atomically(out / "methods.txt", "\n\n".join(methods_of(arms)) + "\n")
    write_atomically(out / "table.csv", "\n".join(table.csv() for table in findings.tables))
    write_atomically(out / "table.tex", "\n".join(table.latex() for table in findings.tables))
    write_atomically(out / "figure.txt", f"Typical held-out images. {findings.figure_caption}\n")
    panels = _curves(arms)
    for format in ("pdf", "png"):
        write_figure(out / f"figure.{format}", next(iter(findings.groups.values())), captions=False)
        if panels:
            write_atomically(out / f"curves.{format}", curves(panels, "step", format=format))
        if findings.curves:
            write_atomically(out / f"learning.{format}", findings.curves.chart(format))
    return out / PAGE


def render_report(findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ponoms.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: worded(value, as_flag) if isinstance(value, Phrase) else value,
    )
    environment.filters["picture"] = lambda row: data_url(drawn([row], False, "png", PAGE_DPI))
    arms, panels = findings.arms, _curves(findings.arms)
    twins = [arm.label for arm in arms] == ["none", "ms"] and arms[0].is_twin
    return environment.get_template(PAGE).render(
        findings=findings,
        title="Does PONO-MS help?" if twins else " against ".join(x.short_name for x in arms),
        methods=methods_of(arms),
        audit=[*findings.audit, *_audits(arms)],
        models=_models(arms),
        learning=findings.curves and data_url(findings.curves.chart()),
        curves=data_url(curves(panels, "step")) if panels else None,
    )


def _audits(arms: list[Arm]) -> list[str]:
    specs = ((arm, saved.model.spec) for arm in arms for saved in arm.models[:1])
    return [f"{arm.printed}, at the end of its run: {x.audit}" for arm, x in specs if x.audit]


def _models(arms: list[Arm]) -> PrintedTable:
    rows = [
        [
            arm.printed,
            seed_text(saved.seed),
            str(saved.model.spec),
            saved.run.config.recipe if saved.run else "–",
            str(saved.model.spec.step or "–"),
            duration(log[-1]["seconds"]) if (log := saved.log()) else "–",
        ]
        for arm in arms
        for saved in arm.models
    ]
    return PrintedTable(["Model", "Seed", "Network", "Recipe", "Steps", "Time in steps"], rows)


def _curves(arms: list[Arm]) -> dict[str, dict[str, Points]]:
    """Each arm's mean over its seeds."""
    panels: dict[str, dict[str, Points]] = {}
    for arm in arms:
        values: dict[str, dict[float, list[float]]] = {}
        for saved in arm.models:
            for name, points in series(saved.log()).items():
                for step, value in points:
                    values.setdefault(name, {}).setdefault(step, []).append(value)
        for name, by_step in values.items():
            means = [(step, float(np.mean(found))) for step, found in sorted(by_step.items())]
            panels.setdefault(name, {})[arm.printed] = means
    return panels
