"""The errors that a user can remedy."""

from collections.abc import Sequence


class PonomsError(Exception):
    """A problem that its message names along with the remedy; shown without a traceback."""


def abridged(items: Sequence[object], most: int = 8) -> str:
    """Name the first few items and count the rest."""
    named = ", ".join(str(item) for item in items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most} more"


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def newer_format(path: object, found: object, known: int) -> PonomsError:
    return PonomsError(
        f"{path} has a newer format (version {found}) than this ponoms reads ({known}). "
        "Upgrade ponoms."
    )
