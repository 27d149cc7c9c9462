import os
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.cli.flags import Side, WeightFlags
from ponoms.settings.metrics import WeightFiles, metric_names


def compare(
    *runs: str,
    out: Path = Path("report.html"),
    data: Path | None = None,
    metrics: str | None = None,
    resize: Side = None,
    reverse: bool = False,
    best: bool = False,
    device: str = "auto",
    weights: WeightFlags = None,
) -> None:
    """Does PONO-MS help? Compare twins, or any runs, with 95% intervals.

    Parameters
    ----------
    runs
        A twin run, or several runs or models; the first is the baseline.
    out
        The HTML report to write.
    data
        The data folder to score on (default: what the first run held out).
    metrics
        Such as l1,psnr,ssim,lpips,fid (default: all that apply and can be had).
    resize
        Score with the shorter side at this many pixels (default: the scale of training).
    reverse
        Compare the other direction.
    best
        Compare each run's best checkpoint, not its last weights.
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    if not runs:
        raise PonomsError("Name a twin run, or two or more runs.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise PonomsError(f"--out {out} should end in .html.")
    asked = metric_names(metrics)

    from ponoms.basics.devices import choose_device
    from ponoms.evaluation.arms import find_arms
    from ponoms.evaluation.comparison import Comparison
    from ponoms.evaluation.report import render_report
    from ponoms.evaluation.scoring import Scorer
    from ponoms.evaluation.test_sets import find_test_set, held_out_set

    arms, where = find_arms(list(runs), best), choose_device(device)
    first = arms[0].models[0]
    spec = first.model.spec
    resize = resize or spec.training_scale
    makers = [saved.run for arm in arms for saved in arm.models if saved.run]
    if data is not None:
        test_set = find_test_set(data, spec, reverse, resize, makers)
    elif first.run is not None:
        test_set = held_out_set(first.run, makers[1:], spec, reverse, resize)
    else:
        raise PonomsError(f"The data of {first.path.parent} is not known; give --data.")
    styled = all(arm.models[0].model.spec.styled for arm in arms)
    scorer = Scorer(test_set, asked, styled, weights or WeightFiles(), where)
    comparison = Comparison(arms, scorer, reverse, where)

    print(comparison.sample(), comparison.weights())
    for table in comparison.tables:
        print(f"\n{text_table([table.head, *table.rows])}\n\n{table.scope}")
    print("\n".join(comparison.notes()))
    write_atomically(out, render_report(comparison))
    print(f"Wrote {out}.")

    if data is None and not reverse:  # the page shows these
        for arm, arm_scores in zip(arms, comparison.scores, strict=True):
            for saved, scores in zip(arm.models, arm_scores, strict=True):
                if saved.run and saved.is_last and os.access(saved.path.parent, os.W_OK):
                    scorer.stored(scores, saved.model.spec.step).write(saved.path.parent)
