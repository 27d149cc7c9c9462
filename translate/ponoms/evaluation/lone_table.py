"""One model, or its seeds, beside doing nothing."""

from collections.abc import Iterator

import numpy as np

from ponoms.evaluation.baselines import Baselines
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.summary import label, number
from ponoms.evaluation.test_sets import TestSet
from ponoms.settings.metrics import METRICS, flattered
from ponoms.weights.audit import Audit
from ponoms.weights.model_file import FOR_THE_NEXT_FRAME, ModelSpec

HEADLINES = ("iou", "psnr", "kid", "kd_inception", "kd_resnet50")  # the first that it has


class LoneTable:
    """It answers as a `Table` of two arms does."""

    clear: tuple[bool, ...] = ()

    def __init__(
        self, title: str, seeds: list[Scores], baselines: Baselines, against: set[str]
    ) -> None:
        self.title, self.seeds, self.baselines, self.against = title, seeds, baselines, against
        self.names, count = seeds[0].names, len(seeds)
        self.scope = f"Means over {count} seeds, ± their standard deviation." if count > 1 else ""
        self.caption = f"{title} beside simple baselines. {self.scope}".strip()

    def head(self, readable: bool = False) -> list[str]:
        first, *rest = (
            x.capitalize() if readable else x for x in ["score", *self.baselines.titles]
        )
        return [first, self.title, *rest]

    def cells(self, readable: bool = False) -> list[list[str]]:
        return [
            [
                label(name, flattered(name, self.against), readable),
                self._value(name),
                *map(number, self.baselines.of(name).values()),
            ]
            for name in self.names
        ]

    def answer(self) -> str:
        name = next((x for x in HEADLINES if x in self.names), self.names[0])
        others = zip(self.baselines.titles, self.baselines.of(name).values(), strict=True)
        beside = ", ".join(f"{title} {number(value)}" for title, value in others)
        return f"{METRICS[name].title} is {self._value(name)}; doing nothing gives: {beside}."

    def _value(self, name: str) -> str:
        values = [scores.values[name] for scores in self.seeds]
        spread = f" ± {np.std(values, ddof=1):.2g}" if len(values) > 1 else ""
        return number(float(np.mean(values))) + spread


def audit_of(scores: Scores, baselines: Baselines) -> Audit | None:
    lead = scores.value("psnr") - baselines.blur.value("psnr") if baselines.blur else None
    return scores.auditor.audit(lead) if scores.auditor else None


def audit_notes(
    spec: ModelSpec, scores: Scores, baselines: Baselines, test_set: TestSet
) -> Iterator[str]:
    """Say whether values and intervals are true on the scored images."""
    if audit := audit_of(scores, baselines):
        yield f"Audit of these images: {audit}"
    if scores.coverage is None:
        return
    yield from scores.coverage.notes()
    if spec.interval is None:
        yield "They are not calibrated, which takes a finished run with held-out images."
    elif spec.interval.images == test_set.split.fingerprint:
        yield "They were calibrated on these same images, so others test them better."
    if spec.interval and spec.interval.has_noisy_targets:
        yield FOR_THE_NEXT_FRAME
