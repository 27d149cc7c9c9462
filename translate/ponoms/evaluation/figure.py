"""A grid of examples for a paper, as PDF or PNG."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from ponoms.basics.files import write_atomically
from ponoms.evaluation.examples import Example

CELL_INCHES, GAP, HEAD = 1.6, 0.04, 0.24


def write_figure(path: Path, examples: list[Example], captions: bool) -> None:
    """A PDF holds the pixels as they are, and its text as text."""
    columns, foot = len(examples[0].cells), 0.2 * captions
    shapes = [example.cells[0][1].shape for example in examples]
    heights = [CELL_INCHES * min(height / width, 2) for height, width, _ in shapes]
    size = columns * (CELL_INCHES + GAP) + GAP, HEAD + sum(h + GAP + foot for h in heights)
    figure, top = Figure(size), size[1] - HEAD
    # Titles and captions can be users' file names.
    text: dict[str, Any] = {"fontsize": 8, "parse_math": False, "transform": figure.dpi_scale_trans}
    for row, (example, height) in enumerate(zip(examples, heights, strict=True)):
        for column, (title, pixels) in enumerate(example.cells):
            left = GAP + column * (CELL_INCHES + GAP)
            box = left / size[0], (top - height) / size[1], CELL_INCHES / size[0], height / size[1]
            axes = figure.add_axes(box)
            axes.imshow(pixels, interpolation="none" if path.suffix.lower() == ".pdf" else "auto")
            axes.set_axis_off()
            if row == 0:
                figure.text(left + CELL_INCHES / 2, top + 0.07, _fitted(title), ha="center", **text)
        if captions:
            figure.text(GAP, top - height - 0.14, _printable(example.caption), **text)
        top -= height + GAP + foot
    content = BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default type
        figure.savefig(content, format=path.suffix.lower()[1:], dpi=240)
    write_atomically(path, content.getvalue())


def _fitted(title: str) -> str:
    return _printable(title if len(title) <= 26 else f"…{title[-25:]}")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
