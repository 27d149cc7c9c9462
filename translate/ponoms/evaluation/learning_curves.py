"""Held-out scores over the steps of training: how fast each arm learns, and how steadily."""

from dataclasses import dataclass

import numpy as np

from ponoms.basics.charts import Bands, Points, curves
from ponoms.evaluation.summary import label
from ponoms.evaluation.tables import PrintedTable
from ponoms.settings.metrics import METRICS

MOST_STEPS = 10  # besides the last, since each costs as much as the comparison itself
CAPTION = (
    "Lines are means over the seeds, and bands go from the lowest seed to the highest. A step is "
    "that of the first checkpoint whose mean is as good. Checkpoints are from the middle of a run, "
    "so a shorter run can score otherwise."
)

ByStep = dict[int, dict[str, float]]  # one model's scores


def thinned_steps(steps: set[int]) -> list[int]:
    ordered = sorted(steps)
    return ordered[:: max(-(-len(ordered) // MOST_STEPS), 1)]


@dataclass(frozen=True)
class LearningCurves:
    arms: dict[str, list[ByStep]]  # by name, one for each seed; the first arm is the baseline

    @staticmethod
    def of(arms: dict[str, list[ByStep]]) -> "LearningCurves | None":
        """None unless every arm has two steps that its seeds share."""
        found = LearningCurves(arms)
        has_curves = arms and all(len(found.steps(arm)) > 1 for arm in arms)
        return found if has_curves and found.names else None

    @property
    def names(self) -> list[str]:
        """Fréchet distances are left out, since their bias changes as the outputs do."""
        scored = [x for seeds in self.arms.values() for seed in seeds for x in seed.values()]
        shared = [name for name in scored[0] if all(name in x for x in scored)]
        return [name for name in shared if name in METRICS and METRICS[name].kind != "frechet"]

    def steps(self, arm: str) -> list[int]:
        return sorted(set.intersection(*map(set, self.arms[arm])))

    def values(self, arm: str, name: str) -> np.ndarray:
        """Give seeds × steps."""
        return np.array([[seed[x][name] for x in self.steps(arm)] for seed in self.arms[arm]])

    def steps_to_match(self, arm: str, other: str, name: str) -> int | None:
        """Find the first step at which an arm is as good as the other is at its end."""
        ours, goal = self.values(arm, name).mean(0), self.values(other, name).mean(0)[-1]
        is_as_good = ours >= goal if METRICS[name].higher_is_better else ours <= goal
        return self.steps(arm)[is_as_good.argmax()] if is_as_good.any() else None

    def table(self) -> PrintedTable | None:
        base, *others = self.arms
        rows = [
            [METRICS[name].title, arm, goal, self._worded(arm, goal, name)]
            for name in self.names
            if name != "change" and METRICS[name].kind != "diversity"  # which are no goals
            for other in others
            for arm, goal in ((base, other), (other, base))
        ]
        head = ["Score", "Model", "To match the last score of", "Steps needed"]
        return PrintedTable(head, rows, CAPTION) if rows else None

    def chart(self, format: str = "png") -> bytes:
        lines: dict[str, dict[str, Points]] = {}
        bands: dict[str, dict[str, Bands]] = {}
        for name in self.names:
            title = label(name, flattered=False, readable=True)
            for arm in self.arms:
                steps, values = self.steps(arm), self.values(arm, name)
                lines.setdefault(title, {})[arm] = [*zip(steps, values.mean(0), strict=True)]
                bands.setdefault(title, {})[arm] = steps, values.min(0), values.max(0)
        return curves(lines, "step", format=format, bands=bands)

    def _worded(self, arm: str, goal: str, name: str) -> str:
        step = self.steps_to_match(arm, goal, name)
        return f"over {self.steps(arm)[-1]}" if step is None else str(step)
