"""Flag types and checks that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from ponoms.basics.errors import PonomsError

Side = Annotated[int | None, Parameter(validator=validators.Number(gt=0))]


def require_suffix(flag: str, path: Path | None, *suffixes: str) -> None:
    """Before the work, and so that a slip does not overwrite another kind of file."""
    if path is not None and path.suffix.lower() not in suffixes:
        raise PonomsError(f"{flag} {path} should end in {' or '.join(suffixes)}.")
