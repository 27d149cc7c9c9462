"""What a report says of some models, whether they were scored or only checked."""

from dataclasses import dataclass, field

import numpy as np

from ponoms.basics.errors import Text
from ponoms.evaluation.arms import Arm
from ponoms.evaluation.comparison import Comparison, model_outputs
from ponoms.evaluation.examples import Example, in_order
from ponoms.evaluation.intervals import image_differences
from ponoms.evaluation.learning_curves import LearningCurves
from ponoms.evaluation.noise_check import NoiseCheck
from ponoms.evaluation.summary import number, seed_text
from ponoms.evaluation.tables import PrintedTable
from ponoms.evaluation.test_sets import TestSet
from ponoms.settings.metrics import METRICS
from ponoms.settings.scoring import ComparisonSettings

ROWS_PER_GROUP = 3


@dataclass(frozen=True)
class Findings:
    arms: list[Arm]
    answers: list[str]
    warnings: list[str]
    sample: str
    tables: list[PrintedTable]
    notes: list[Text]
    groups: dict[str, list[Example]]  # by heading; the first makes the figure
    figure_caption: str
    audit: list[str] = field(default_factory=list)  # on the scored images
    seeds: PrintedTable | None = None
    curves: LearningCurves | None = None

    @staticmethod
    def of(comparison: Comparison) -> "Findings":
        return Findings(
            comparison.arms,
            [table.answer() for table in comparison.tables],
            comparison.warnings(),
            f"{comparison.sample()} {comparison.weights()}",
            comparison.printed_tables(),
            [*comparison.notes()],
            _image_groups(comparison),
            comparison.examples.caption,
            comparison.audit_notes(),
            _seeds(comparison),
            comparison.curves,
        )

    @staticmethod
    def without_references(
        arms: list[Arm], test_set: TestSet, settings: ComparisonSettings
    ) -> "Findings":
        checks = {
            x.printed: NoiseCheck(test_set, model_outputs(x.models[0], test_set, settings))
            for x in arms
        }
        last = [*checks.values()][-1]
        sample, *notes = last.notes()
        return Findings(
            arms,
            [f"{name}: {check.overall}" for name, check in checks.items()],
            [doubt for check in checks.values() for doubt in check.overall.doubts()],
            str(sample),
            [check.printed_table(name) for name, check in checks.items()],
            notes,
            {
                "Typical images": last.typical(ROWS_PER_GROUP),
                "Most structure removed": last.examples(),
            },
            last.shown.caption,
        )


def typical_examples(comparison: Comparison, count: int) -> list[Example]:
    shown = comparison.examples
    return [shown.example(index) for index in shown.typical(_image_ranks(comparison), count)]


def _image_ranks(comparison: Comparison) -> np.ndarray:
    """The first seeds' mean score, so that a selection by it favours no arm."""
    return np.mean([arm[0].per_image[comparison.scorer.guide] for arm in comparison.scores], 0)


def _seeds(comparison: Comparison) -> PrintedTable | None:
    rows = [
        [
            arm.printed,
            seed_text(saved.seed),
            *map(number, scores.values.values()),
        ]
        for arm, seeds in zip(comparison.arms, comparison.scores, strict=True)
        for saved, scores in zip(arm.models, seeds, strict=True)
    ]
    titles = [METRICS[name].title for name in comparison.scores[0][0].names]
    return (
        PrintedTable(["Model", "Seed", *titles], rows) if len(rows) > len(comparison.arms) else None
    )


def _image_groups(comparison: Comparison) -> dict[str, list[Example]]:
    name, firsts = comparison.scorer.guide, [arm[:1] for arm in comparison.scores]
    title, values = METRICS[name].title.lower(), _image_ranks(comparison)

    def examples(indices: list[int], numbers: np.ndarray, sign: str, maps: bool) -> list[Example]:
        return [
            comparison.examples.example(i, f": {title} {numbers[i]:{sign}.2f}", maps)
            for i in indices[:ROWS_PER_GROUP]
        ]

    worst = "The worst" if comparison.test_set.paired else "The most changed"
    groups = {
        "Typical images": typical_examples(comparison, ROWS_PER_GROUP),
        f"{worst} images": examples(in_order(values), values, "", maps=True),
    }
    if len(firsts) > 1:
        changes, other = image_differences(name, firsts[0], firsts[1]), comparison.arms[1].name
        order = in_order(changes)
        gains, losses = (
            [i for i in order[::-1] if changes[i] > 0],
            [i for i in order if changes[i] < 0],
        )
        groups[f"Largest gains in {title}, {other}"] = examples(gains, changes, "+", maps=False)
        groups[f"Largest losses in {title}, {other}"] = examples(losses, changes, "+", maps=False)
    return {heading: found for heading, found in groups.items() if found}
