from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.settings.scoring import ComparisonSettings


def report(
    run: str,
    /,
    *,
    out: Path | None = None,
    settings: Annotated[ComparisonSettings | None, Parameter(name="*")] = None,
) -> None:
    """Write a page about a run, with a methods paragraph, a table and a figure for a paper.

    Parameters
    ----------
    run
        A run of one model, of twins or of seeds. Any other model needs --data.
    out
        The folder to write (default: RUN/report).
    """
    from ponoms.evaluation.report import write_report

    page = write_report(run, out, settings or ComparisonSettings())
    print(f"Wrote {page}. Its methods, table, figure and curves lie beside it as files.")
