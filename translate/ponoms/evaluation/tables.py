"""Tables as CSV and LaTeX, in which users' names stay text."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from io import StringIO

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGN = re.compile(r"(?<!\S)-(?=\d)")
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "−": "$-$", "–": "--", "*": r"$^{*}$"}
)


def as_csv(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    csv.writer(text).writerows([*map(_csv_cell, row)] for row in [head, *rows])
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_STARTS) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_latex(head: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """The first and the last column are text."""

    def line(cells: Sequence[str]) -> str:
        return (
            "    " + " & ".join(SIGN.sub("$-$", cell.translate(LATEX)) for cell in cells) + r" \\"
        )

    lines = [
        r"\begin{table}  % needs \usepackage{booktabs,graphicx}",
        r"  \centering",
        rf"  \caption{{{caption.translate(LATEX)}}}",
        rf"  \resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(head) - 2)}l}}",
        *(r"    \toprule", line(head), r"    \midrule", *map(line, rows), r"    \bottomrule"),
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
