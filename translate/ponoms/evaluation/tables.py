"""Tables as CSV and LaTeX, in which users' names stay text."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGN = re.compile(r"(?<!\S)-(?=\d)")
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "−": "$-$", "–": "--", "*": r"$^{*}$"}
    | {"±": r"$\pm$", "×": r"$\times$"}
)


@dataclass(frozen=True)
class PrintedTable:
    """Its headers, cells and caption are fit for a paper as they are."""

    head: list[str]
    cells: list[list[str]]
    caption: str = ""
    scope: str = ""  # what its intervals cover
    hints: Sequence[str] = ()  # for a page: what each row's score means
    clear: Sequence[bool] = ()  # the rows with a clear difference

    def csv(self) -> str:
        """Numbers stay numbers, and an interval gets brackets, so that neither is a formula."""
        return as_csv(self.head, ([_number_in(cell) for cell in row] for row in self.cells))

    def latex(self) -> str:
        return _as_latex(self.head, self.cells, self.caption)


def _number_in(cell: str) -> float | str:
    if re.fullmatch(r"[-+]?[\d.]+(e[-+]\d+)?", cell):
        return float(cell)
    return f"({cell})" if re.fullmatch(r"[-+][\d.e+-]+ to [\d.e+-]+", cell) else cell


def as_csv(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    csv.writer(text).writerows([*map(_csv_cell, row)] for row in [head, *rows])
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_latex(head: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    last = "l" if head[-1] == "Verdict" else "r"

    def line(cells: Sequence[str]) -> str:
        return (
            "    " + " & ".join(SIGN.sub("$-$", cell.translate(LATEX)) for cell in cells) + r" \\"
        )

    lines = [
        r"\begin{table}  % needs \usepackage{booktabs,graphicx}",
        r"  \centering",
        rf"  \caption{{{caption.translate(LATEX)}}}",
        rf"  \resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(head) - 2)}{last}}}",
        *(r"    \toprule", line(head), r"    \midrule", *map(line, rows), r"    \bottomrule"),
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
