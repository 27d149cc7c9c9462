from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.basics.errors import as_flag, worded
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table
from ponoms.cli.flags import require_suffix
from ponoms.settings.scoring import ComparisonSettings

FIGURE_ROWS = 4


def compare(
    *runs: str,
    out: Path = Path("report.html"),
    csv: Path | None = None,
    latex: Path | None = None,
    figure: Path | None = None,
    settings: Annotated[ComparisonSettings | None, Parameter(name="*")] = None,
) -> None:
    """Does PONO-MS help? Compare twins, or any runs, with 95% intervals.

    Parameters
    ----------
    runs
        A twin run, or several runs or models; the first is the baseline.
    out
        The HTML report to write.
    csv
        Also write the table to this CSV file.
    latex
        Also write the table to this .tex file.
    figure
        Also draw a grid of typical images to this PDF or PNG.
    """
    require_suffix("--out", out, ".html", ".htm")
    require_suffix("--csv", csv, ".csv")
    require_suffix("--latex", latex, ".tex")
    require_suffix("--figure", figure, ".pdf", ".png")

    from ponoms.evaluation.comparison import Comparison
    from ponoms.evaluation.figure import write_figure
    from ponoms.evaluation.findings import Findings, typical_examples
    from ponoms.evaluation.report import render_report

    comparison = Comparison.of(list(runs), settings or ComparisonSettings())
    for table in comparison.tables:
        print(f"{table.answer()}\n\n{text_table([table.head(), *table.cells()])}\n\n{table.scope}")
    if needed := comparison.curves and comparison.curves.table():
        print(f"\n{text_table([needed.head, *needed.cells])}\n")
    notes = (worded(note, as_flag) for note in comparison.notes())
    print(f"{comparison.sample()} {comparison.weights()}", *notes, sep="\n")
    comparison.warn()
    comparison.store_scores()
    write_atomically(out, render_report(Findings.of(comparison)))
    if csv is not None:
        write_atomically(csv, comparison.csv())
    if latex is not None:
        write_atomically(latex, "\n".join(table.latex() for table in comparison.printed_tables()))
    if figure is not None:
        comparison.test_set.require_not_among_data(figure)
        write_figure(figure, typical_examples(comparison, FIGURE_ROWS), captions=False)
    print(f"Wrote {', '.join(str(path) for path in (out, csv, latex, figure) if path)}.")
