"""What --degrade says: how a clean image is made into an input."""

import re
from typing import NamedTuple

from ponoms.basics.errors import Phrase, PonomsError

Span = tuple[float, float]  # each crop draws a value from it

LIMITS: dict[str, Span] = {"blur": (0, 16), "shrink": (1, 8), "noise": (0, 255), "jpeg": (1, 100)}
SWITCHES = ("grey", "camera")
EXAMPLES = "noise=25, noise=5-50, camera, blur=1.5, shrink=2, jpeg=30 or grey"
NUMBER = r"\d+\.?\d*|\.\d+"


class Degradation(NamedTuple):
    """In the order in which they happen."""

    grey: bool = False
    blur: Span | None = None  # a Gaussian's sigma, in the target's pixels
    shrink: Span | None = None
    camera: bool = False
    noise: Span | None = None  # a Gaussian's sigma, in 255ths of the range
    jpeg: Span | None = None  # its quality

    @staticmethod
    def parsed(text: str) -> "Degradation":
        found: dict[str, bool | Span] = {}
        for part in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text.lower()).strip(", ")):
            name, _, value = part.replace("gray", "grey").partition("=")
            if name in found:
                raise PonomsError(Phrase("{degrade} names {} twice.", name))
            found[name] = True if name in SWITCHES and not value else _span(part, name, value)
        return Degradation(**found)  # type: ignore[arg-type]

    def __str__(self) -> str:
        parts = []
        for name, value in self._asdict().items():
            if value is True:
                parts.append(name)
            elif value:
                parts.append(f"{name}={'-'.join(f'{x:g}' for x in dict.fromkeys(value))}")
        return ",".join(parts)

    @property
    def enlargement(self) -> int:
        """By how much a model that undoes it enlarges. Shrinking beyond that only loses detail."""
        return int(self.shrink[0]) if self.shrink else 1


def degradation_text(value: object) -> object:
    """Give the usual form of a text, or of a list as a repeated flag makes it."""
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return str(Degradation.parsed(value)) if isinstance(value, str) else value


def _span(part: str, name: str, value: str) -> Span:
    numbers = re.fullmatch(rf"({NUMBER})(?:-({NUMBER}))?", value)
    if name not in LIMITS or numbers is None:
        raise PonomsError(
            Phrase("{degrade} cannot take {}.", repr(part)),
            f"It takes {EXAMPLES}, or several with commas between.",
        )
    low, high, (least, most) = float(numbers[1]), float(numbers[2] or numbers[1]), LIMITS[name]
    if not least <= low <= high <= most:
        cause = "{degrade} takes {} from {} to {}, and in a range the lower value first."
        raise PonomsError(Phrase(cause, name, least, most))
    return low, high
