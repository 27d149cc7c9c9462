"""Drawing examples as a figure for a paper or a page. All lengths are in inches."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, TransformedBbox

from ponoms.basics.charts import as_file
from ponoms.basics.files import write_atomically
from ponoms.evaluation.examples import Example
from ponoms.evaluation.panels import Panel, Scale
from ponoms.media.grid import length_text

CELL, GAP, LINE = 1.7, 0.05, 0.19
BAR, BAR_COLUMN = 0.09, 0.5  # a colour bar's width, without and with its numbers
INSET = 0.42  # of a panel's shorter side
FRAME = "#ffd400"
PRINT_DPI, PAGE_DPI = 300, 140

Box = tuple[float, float, float, float]  # left, bottom, width and height


def write_figure(path: Path, examples: list[Example], captions: bool) -> None:
    write_atomically(path, drawn(examples, captions, path.suffix.lower()[1:], PRINT_DPI))


def drawn(examples: list[Example], captions: bool, format: str, dpi: int) -> bytes:
    """A PDF holds the pixels unsmoothed, and its text as text."""
    foot, bars = LINE * (1 + captions), max(len(example.scales) for example in examples)
    heights = [_height(example) for example in examples]
    width = len(examples[0].panels) * (CELL + GAP) + GAP + bars * BAR_COLUMN
    top = sum(heights) + len(heights) * (foot + GAP)
    sheet = Sheet(width, top + LINE + GAP, format == "pdf")
    for row, (example, height) in enumerate(zip(examples, heights, strict=True)):
        sheet.row(example, top - height, height, has_titles=row == 0)
        if captions:
            sheet.text(GAP, top - height - 2 * LINE + GAP, example.caption, color="#555555")
        top -= height + foot + GAP
    return as_file(sheet.figure, format, dpi=dpi)


class Sheet:
    """It draws without axes, which would take most of the time."""

    def __init__(self, width: float, height: float, is_vector: bool) -> None:
        self.figure, self.is_vector = Figure((width, height)), is_vector
        self.figure.suppressComposite = True  # so that an editor can move each panel
        self.inches = self.figure.dpi_scale_trans

    def row(self, example: Example, bottom: float, height: float, has_titles: bool) -> None:
        for column, panel in enumerate(example.panels):
            box = GAP + column * (CELL + GAP), bottom, CELL, height
            self.panel(panel, example, box)
            if has_titles:
                self.text(
                    box[0] + CELL / 2, bottom + height + GAP, _fitted(panel.title), ha="center"
                )
        if example.pixel_metres:
            self.scale_bar(example.pixel_metres[1] * example.size[1], bottom)
        left = GAP + len(example.panels) * (CELL + GAP)
        for number, scale in enumerate(example.scales):
            self.colour_bar(scale, (left + number * BAR_COLUMN, bottom, BAR, height))

    def panel(self, panel: Panel, example: Example, box: Box) -> None:
        left, bottom, width, height = box
        self.image(panel.pixels, box)
        (rows, columns), side = example.inset, INSET * min(width, height)
        down, across = height / example.size[0], width / example.size[1]
        top = bottom + height
        self.frame(
            (
                left + columns.start * across,
                top - rows.stop * down,
                len(columns) * across,
                len(rows) * down,
            )
        )
        corner = left + width - side, bottom, side, side * down / across
        self.image(panel.inset, corner, "nearest")
        self.frame(corner)
        self.text(left + width / 2, bottom - LINE + GAP, panel.note, ha="center")

    def scale_bar(self, metres_across: float, bottom: float) -> None:
        """On the first panel, of a round length of up to a third of it."""
        decade = 10 ** math.floor(math.log10(metres_across / 3))
        metres = max(n * decade for n in (1, 2, 5) if n * decade <= metres_across / 3)
        box = 2.5 * GAP, bottom + 1.5 * GAP, CELL * metres / metres_across, 0.03
        self.frame(box, fill=True, facecolor="white", edgecolor="black", linewidth=0.3)
        backing = {"facecolor": "black", "alpha": 0.5, "pad": 1, "linewidth": 0}
        self.text(box[0], box[1] + 1.6 * GAP, length_text(metres), color="white", bbox=backing)

    def colour_bar(self, scale: Scale, box: Box) -> None:
        left, bottom, width, height = box
        self.image(scale.painted(np.linspace(scale.high, scale.low, 128)[None, :, None]), box)
        self.frame(box, edgecolor="black", linewidth=0.3)
        beside: dict[str, Any] = {"x": left + width + 0.03, "fontsize": 6.5}
        self.text(y=bottom, words=_short(scale.low), va="bottom", **beside)
        self.text(y=bottom + height, words=_short(scale.high), va="top", **beside)
        self.text(y=bottom + height / 2, words=scale.label, va="center", rotation=90, **beside)

    def image(self, pixels: np.ndarray, box: Box, smoothing: str = "auto") -> None:
        place = TransformedBbox(Bbox.from_bounds(*box), self.inches)
        image = BboxImage(place, interpolation="nearest" if self.is_vector else smoothing, zorder=1)
        image.set_data(pixels)
        self.figure.add_artist(image)

    def frame(self, box: Box, **style: Any) -> None:
        usual: dict[str, Any] = {"fill": False, "edgecolor": FRAME, "linewidth": 0.6}
        style = usual | style
        self.figure.add_artist(
            Rectangle(box[:2], *box[2:], transform=self.inches, zorder=2, **style)
        )

    def text(self, x: float, y: float, words: str, fontsize: float = 8, **style: Any) -> None:
        printable = words.encode(errors="replace").decode()  # it can be a user's file name
        style |= {"fontsize": fontsize, "parse_math": False, "transform": self.inches}
        self.figure.text(x, y, printable, **style)


def _height(example: Example) -> float:
    down, across = example.pixel_metres or (1, 1)
    return CELL * min(max(example.size[0] * down / (example.size[1] * across), 0.25), 2)


def _short(value: float) -> str:
    return f"{value:.0f}" if 10 <= abs(value) < 1e5 else f"{value:.2g}"


def _fitted(title: str) -> str:
    return title if len(title) <= 28 else f"…{title[-27:]}"
