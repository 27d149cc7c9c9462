"""Tables for the terminal."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest


def text_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def wrapped(rows: Sequence[Sequence[str]], widths: Sequence[int]) -> list[list[str]]:
    """Break long cells into further rows."""
    cells = ([*map(textwrap.wrap, row, widths)] for row in rows)
    return [[*line] for row in cells for line in zip_longest(*row, fillvalue="")]
