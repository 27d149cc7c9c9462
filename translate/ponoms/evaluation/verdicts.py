"""One arm against the first: each score's difference, and what that means in words."""

import math
from dataclasses import dataclass

import numpy as np

from ponoms.evaluation.arms import Arm
from ponoms.evaluation.intervals import Difference, difference
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.summary import label, listed, number
from ponoms.settings.metrics import METRICS

NO_CLEAR_DIFFERENCE = "no clear difference"
BIASED = "no verdict: biased"
REPAINTING = "no verdict: both repaint"
MOST_CHANGE_KEPT = 8  # grey levels, of the median pixel
ONE_SEED = (
    "With one seed, the interval covers the choice of test images only. It compares these trained "
    "models and gives no verdict on the method: another seed may turn it round. For that, train "
    "twins with three seeds or more."
)
MANY_SEEDS = "The interval covers both the seeds and the choice of test images."


@dataclass(frozen=True)
class Row:
    name: str
    flattered: bool
    seeds: tuple[list[float], list[float]]  # of the baseline arm and of the other
    found: Difference
    baselines: dict[str, float | None]

    @property
    def means(self) -> list[float]:
        return [float(np.mean(values)) for values in self.seeds]

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.found.margin)

    @property
    def is_repainting(self) -> bool:
        """Whether both arms change most pixels, so that less change is no merit."""
        return self.name == "change" and min(self.means) > MOST_CHANGE_KEPT

    @property
    def is_judged(self) -> bool:
        return self.has_interval and not self.is_repainting

    @property
    def favours_other(self) -> bool:
        return (self.found.value > 0) == METRICS[self.name].higher_is_better


class Table:
    def __init__(self, base: Arm, other: Arm, baseline_titles: list[str]) -> None:
        self.baseline_titles = baseline_titles
        self.base, self.other, self.rows = base, other, list[Row]()
        self.seeds = [[saved.seed for saved in arm.models] for arm in (base, other)]
        self.repeated = min(map(len, self.seeds)) > 1

    def add(
        self,
        name: str,
        flattered: bool,
        scores: tuple[list[Scores], list[Scores]],
        baselines: dict[str, float | None],
    ) -> None:
        found = difference(name, *scores, paired_seeds=self.seeds[0] == self.seeds[1])
        base, other = ([seed.values[name] for seed in arm] for arm in scores)
        self.rows.append(Row(name, flattered, (base, other), found, baselines))

    @property
    def scope(self) -> str:
        counts = " and ".join(dict.fromkeys(str(len(side)) for side in self.seeds))
        return f"Means over {counts} seeds. {MANY_SEEDS}" if self.repeated else ONE_SEED

    @property
    def caption(self) -> str:
        """For a paper."""
        covers = MANY_SEEDS if self.repeated else "Intervals cover the test images only."
        return f"{self.answer(readable=True)} {covers}"

    def head(self, readable: bool = False) -> list[str]:
        arms = [arm.printed if readable else arm.title for arm in (self.base, self.other)]
        others = ["score", "difference", "95% interval", *self.baseline_titles, "verdict"]
        first, *rest = map(str.capitalize, others) if readable else others
        return [first, *arms, *rest]

    @property
    def clear(self) -> list[bool]:
        return [row.is_judged and row.found.is_clear for row in self.rows]

    def cells(self, readable: bool = False) -> list[list[str]]:
        return [
            [
                label(row.name, row.flattered, readable),
                *map(number, row.means),
                number(row.found.value, "+"),
                _interval(row),
                *map(number, row.baselines.values()),
                self.verdict(row, readable),
            ]
            for row in self.rows
        ]

    def records(self) -> list[dict[str, object]]:
        return [
            {
                "score": row.name,
                "first": self.base.title,
                "second": self.other.title,
                "first_mean": row.means[0],
                "second_mean": row.means[1],
                "difference": row.found.value,
                "low": row.found.value - row.found.margin if row.has_interval else None,
                "high": row.found.value + row.found.margin if row.has_interval else None,
                **row.baselines,
                "verdict": self.verdict(row),
                "higher_is_better": METRICS[row.name].higher_is_better,
                "trained_against": row.flattered,
                "seeds": min(map(len, self.seeds)),
            }
            for row in self.rows
        ]

    def verdict(self, row: Row, readable: bool = False) -> str:
        if METRICS[row.name].kind == "frechet":
            return BIASED
        if row.is_repainting:
            return REPAINTING
        if not row.found.is_clear:
            return NO_CLEAR_DIFFERENCE
        ahead = self.other if row.favours_other else self.base
        better = "more varied" if METRICS[row.name].kind == "diversity" else "better"
        word, scope = (better, "") if self.repeated else ("ahead", " in this run")
        return (
            f"{word} {ahead.full_name}{scope}"
            if ahead.is_twin
            else f"{ahead.printed if readable else ahead.name} is {word}{scope}"
        )

    def answer(self, readable: bool = False) -> str:
        """In one sentence."""
        judged = [row for row in self.rows if row.is_judged]
        if not judged:
            return "These scores and images allow no verdict."
        clear = [row for row in judged if row.found.is_clear]
        words = ("better", "worse") if self.repeated else ("ahead", "behind")
        parts = [
            f"{word} on {listed(titles)}"
            for word, side in zip(words, (True, False), strict=True)
            if (titles := [METRICS[r.name].title for r in clear if r.favours_other == side])
        ]
        if rest := [METRICS[row.name].title for row in judged if not row.found.is_clear]:
            several = f"the other {len(rest)} scores" if clear else "any score"
            which = listed(rest) if len(rest) == 1 else several
            parts.append(f"not clearly different on {which}")
        start = f"Over {min(map(len, self.seeds))} seeds" if self.repeated else "In this one run"
        base, other = (x.printed if readable else x.name for x in (self.base, self.other))
        subject = f"the model {self.other.name}" if self.other.is_twin else other
        against = "" if self.other.is_twin else f", against {base}"
        return f"{start}{against}, {subject} is {'; '.join(parts)}."


def _interval(row: Row) -> str:
    if not row.has_interval:
        return "–" if METRICS[row.name].kind == "frechet" else "too few images"
    low, high = (row.found.value + sign * row.found.margin for sign in (-1, 1))
    return f"{number(low, '+')} to {number(high, '+')}"
