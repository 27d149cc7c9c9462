"""Scoring arms on the same images, and saying what the differences mean."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from ponoms.basics.errors import PonomsError
from ponoms.evaluation.arms import Arm
from ponoms.evaluation.intervals import Difference, difference
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.scoring import Scorer
from ponoms.evaluation.summary import FLATTERED, label, number, sample_note, sample_warnings
from ponoms.inference.network import Network
from ponoms.settings.metrics import METRICS, flattered

NO_CLEAR_DIFFERENCE = "no clear difference"
ONE_SEED = (
    "With one seed, the interval covers the choice of test images only. It compares these trained "
    "models and gives no verdict on the method: another seed may turn it round. For that, train "
    "with --twin --seeds 3 or more."
)
MANY_SEEDS = "The interval covers both the seeds and the choice of test images."
MANY_SCORES = "Each 95% interval stands alone: of twenty, one is expected to miss by chance."


@dataclass(frozen=True)
class Table:
    """One arm against the baseline."""

    head: list[str]
    rows: list[list[str]]
    scope: str


class Comparison:
    def __init__(
        self, arms: list[Arm], scorer: Scorer, reverse: bool, device: torch.device
    ) -> None:
        self.arms, self.scorer, self.reverse, self.device = arms, scorer, reverse, device
        self.scores: list[list[Scores]] = [
            [scorer.score(Network(saved.model, reverse, device)) for saved in arm.models]
            for arm in arms
        ]
        self.rows = self.scores[0][0].rows
        if any(scores.rows != self.rows for arm in self.scores for scores in arm):
            raise PonomsError("These models cannot all read the same images, so do not compare.")
        specs = [saved.model.spec for arm in arms for saved in arm.models]
        against = {network for spec in specs for network in spec.trained_against}
        self.flattered = {name: flattered(name, against) for name in scorer.metrics.names}
        self.tables = [self._table(index) for index in range(1, len(arms))]

    def sample(self) -> str:
        test_set = self.scorer.test_set
        return sample_note(len(self.rows), test_set.name, test_set.resize)

    def weights(self) -> str:
        models = [saved for arm in self.arms for saved in arm.models]
        if any(saved.model.spec.picked for saved in models):
            return "Picked checkpoints: their scores on the images that picked them flatter them."
        if all(saved.is_last for saved in models):
            return "The last saved weights; no best-of pick."
        return "The weights that were named."

    def notes(self) -> list[str]:
        notes = [FLATTERED] if any(self.flattered.values()) else []
        notes += [MANY_SCORES, *sample_warnings(len(self.rows), self.scorer.metrics.names)]
        specs = [saved.model.spec for arm in self.arms for saved in arm.models]
        if len(steps := sorted({spec.step for spec in specs})) > 1:
            notes.append(f"The models trained for different numbers of steps: {steps}.")
        if len({(spec.a, spec.b) for spec in specs}) > 1:
            notes.append("The models' value ranges differ, and each is scored on its own.")
        by_cause: dict[str, list[str]] = {}
        for name, cause in self.scorer.metrics.unavailable.items():
            by_cause.setdefault(cause, []).append(name)
        return notes + [
            f"Unavailable: {', '.join(names)}. {why}" for why, names in by_cause.items()
        ]

    def _table(self, index: int) -> Table:
        base, other = self.arms[0], self.arms[index]
        seeds = [[saved.seed for saved in arm.models] for arm in (base, other)]
        repeated = min(map(len, seeds)) > 1
        rows = []
        for name in self.scorer.metrics.names:
            sides = self.scores[0], self.scores[index]
            found = difference(name, *sides, paired_seeds=seeds[0] == seeds[1])
            means = [number(float(np.mean([s.value(name) for s in side]))) for side in sides]
            verdict = _verdict(name, found, base.label, other.label, repeated)
            cells = [*means, number(found.value, "+"), _interval(found), verdict]
            rows.append([label(name, self.flattered[name]), *cells])
        head = ["score", base.title, other.title, "difference", "95% interval", "verdict"]
        counts = " and ".join(dict.fromkeys(str(len(side)) for side in seeds))
        return Table(
            head, rows, f"Means over {counts} seeds. {MANY_SEEDS}" if repeated else ONE_SEED
        )


def _interval(found: Difference) -> str:
    if not math.isfinite(found.margin):
        return "too few images"
    return f"{number(found.value - found.margin, '+')} to {number(found.value + found.margin, '+')}"


def _verdict(name: str, found: Difference, base: str, other: str, repeated: bool) -> str:
    if not found.is_clear:
        return NO_CLEAR_DIFFERENCE
    ahead = other if (found.value > 0) == METRICS[name].higher_is_better else base
    if repeated:
        return f"{ahead} is {'more varied' if METRICS[name].kind == 'diversity' else 'better'}"
    return f"{ahead} is ahead in this run"
