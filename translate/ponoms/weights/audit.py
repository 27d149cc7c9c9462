"""What a model's audit found, as its file stores it, and when that counts as a failure."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

MOST_OFF = {"means": 0.05, "slope": 0.2, "brightest": 0.25}  # from 1
MOST_BEHIND_BLUR = 0.2  # dB
STANDARD_ERRORS = 2


class Finding(BaseModel):
    """A ratio of outputs to targets, which is 1 for a faithful model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    value: float
    error: float  # its standard error


class Audit(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    means: Finding
    slope: Finding
    brightest: Finding  # the hundredth
    lead_over_blur: float | None = None  # in dB
    is_held_out: bool = True

    def __str__(self) -> str:
        return f"{'; '.join(self._phrases().values())}."

    def values(self) -> dict[str, float]:
        found = {"mean_ratio": self.means.value, "slope": self.slope.value}
        found["brightest_bias"] = self.brightest.value - 1
        return found | (
            {} if self.lead_over_blur is None else {"lead_over_blur": self.lead_over_blur}
        )

    def faults(self, must_beat_blur: bool) -> Iterator[str]:
        """Name each finding that is off by more than its limit, and more than chance explains."""
        phrases = self._phrases()
        for name, most in MOST_OFF.items():
            finding = getattr(self, name)
            if abs(finding.value - 1) > most + STANDARD_ERRORS * finding.error:
                yield phrases[name]
        if must_beat_blur and (self.lead_over_blur or 0) < -MOST_BEHIND_BLUR:
            yield phrases["lead"]

    def _phrases(self) -> dict[str, str]:
        phrases = {
            "means": f"the outputs' mean is {self.means.value:.2f} times the targets'",
            "slope": f"their slope against the targets is {self.slope.value:.2f}",
            "brightest": f"the brightest hundredth is off by {self.brightest.value - 1:+.0%}",
        }
        if self.lead_over_blur is not None:
            phrases["lead"] = f"the lead over the best blur is {self.lead_over_blur:+.1f} dB"
        return phrases
