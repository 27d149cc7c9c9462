"""Turning --minutes into steps, with the time for reading and for the last save taken off."""

import time
from dataclasses import dataclass

LEAST_SHARE = 0.25  # of the time goes to steps, however long the reading took
# The rate is constant over the first half of a run, so until then the length can still change.
REVISED_AT = 0.4
WORTH_REVISING, SHORTEST_REVISED = 0.02, 3  # a share of the steps, and seconds


@dataclass(frozen=True)
class TimeBudget:
    seconds: float
    began: float  # by `time.monotonic`
    seeds: int
    closing: float  # seconds, for each seed's audit and last save

    def steps(self, seconds_per_step: float, done: int = 0) -> int:
        """Count each seed's steps. The first has `done` some."""
        left = self.seconds - (time.monotonic() - self.began) - self.seeds * self.closing
        for_steps = max(left + done * seconds_per_step, LEAST_SHARE * self.seconds)
        return max(round(for_steps / seconds_per_step / self.seeds), 2 * done, 1)

    def revised(self, steps: int, done: int, seconds: float) -> int:
        """Count them again, now that `done` steps have shown the true speed."""
        again = self.steps(seconds / done, done)
        is_off = abs(again - steps) > WORTH_REVISING * steps
        return again if is_off and seconds > SHORTEST_REVISED else steps
