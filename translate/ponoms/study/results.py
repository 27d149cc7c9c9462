"""A study's results: the CSV file, the table and the curves."""

import csv
import statistics
from io import StringIO
from pathlib import Path

from ponoms.basics.charts import curves
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.study.config import StudyConfig, Variant
from ponoms.study.trial import Epoch, diverged

Histories = dict[Variant, dict[int, list[Epoch]]]  # by seed

PANELS = {
    "byol_loss": "BYOL loss",
    "train_loss": "training loss",
    "train_accuracy": "training accuracy",
    "accuracy": "validation accuracy",
}


def write_results(folder: Path, config: StudyConfig, histories: Histories) -> None:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    scores = ["accuracy", "train_accuracy", "train_loss"]
    writer.writerow(["arch", "norm", "pono", "batch_size", "seed", *scores, "seconds", "status"])
    for variant, by_seed in histories.items():
        for seed, history in by_seed.items():
            failed = diverged(history)
            last = ["" if failed else round(history[-1][name], 6) for name in scores]
            seconds = round(sum(epoch["seconds"] for epoch in history), 1)
            settings = [config.arch, variant.norm, int(variant.pono), variant.batch_size, seed]
            writer.writerow([*settings, *last, seconds, "diverged" if failed else "finished"])
    write_atomically(folder / "results.csv", text.getvalue())
    if panels := _panels(histories):
        write_atomically(folder / "curves.png", curves(panels, "epoch", len(panels)))


def summary(histories: Histories) -> str:
    """The last epoch's accuracy, never the best one's."""
    rows = [["norm", "PONO", "batch", "accuracy %", "± std", "seeds"]]
    for variant, by_seed in histories.items():
        values = [100 * h[-1]["accuracy"] for h in by_seed.values() if not diverged(h)]
        failed = len(by_seed) - len(values)
        rows.append(
            [
                variant.norm,
                "yes" if variant.pono else "no",
                str(variant.batch_size),
                f"{statistics.mean(values):.2f}" if values else "–",
                f"{statistics.stdev(values):.2f}" if len(values) > 1 else "–",
                f"{len(values)}"
                + (f" ({failed} diverged; try a lower learning rate)" if failed else ""),
            ]
        )
    return text_table(rows)


def _panels(histories: Histories) -> dict[str, dict[str, list[tuple[float, float]]]]:
    """Means over the seeds that finished."""
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for variant, by_seed in histories.items():
        finished = [history for history in by_seed.values() if not diverged(history)]
        for number, epochs in enumerate(zip(*finished, strict=True), 1):
            for name, title in PANELS.items():
                if name in epochs[0]:
                    point = number, statistics.mean(epoch[name] for epoch in epochs)
                    panels.setdefault(title, {}).setdefault(str(variant), []).append(point)
    return panels
