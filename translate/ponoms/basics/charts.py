"""Line charts and labelled picture grids."""

import base64
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Points = Sequence[tuple[float, float]]
Bands = tuple[Sequence[float], np.ndarray, np.ndarray]  # x, the lowest y and the highest

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GAP = 4


def curves(
    panels: Mapping[str, Mapping[str, Points]],
    x_label: str,
    columns: int = 3,
    format: str = "png",
    width: float = 4,
    bands: Mapping[str, Mapping[str, Bands]] | None = None,
) -> bytes:
    """One chart for each panel, with a line for each of its entries."""
    from matplotlib.figure import Figure

    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((width * columns, 2.8 * rows), dpi=110, layout="constrained")
    for index, (title, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1, title=title, xlabel=x_label)
        axes.set_prop_cycle(color=COLOURS * 2, linestyle=["-"] * 7 + ["--"] * 7)
        for label, points in lines.items():
            marker = "." if len(points) < 15 else None
            x, y = zip(*points, strict=True)
            (line,) = axes.plot(x, y, label=label, linewidth=1.2, marker=marker)
            if bands:
                axes.fill_between(*bands[title][label], color=line.get_color(), alpha=0.2, lw=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.locator_params("x", integer=True)
        if index == 0 and any(lines):
            legend = figure.legend(
                loc="outside lower center", ncols=round(width * columns / 2), frameon=False
            )
            for text in legend.get_texts():
                text.set_parse_math(False)  # labels can be users' folder names
    return as_file(figure, format)


def as_file(figure: Any, format: str, **options: Any) -> bytes:
    """Give a matplotlib figure's bytes."""
    from matplotlib import rc_context

    content = BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default type
        figure.savefig(content, format=format, **options)
    return content.getvalue()


def grid(columns: Sequence[tuple[str, Sequence[np.ndarray]]], cell: int = 128) -> bytes:
    """Titled columns of 8-bit RGB images. Images narrower than `cell` are enlarged, unsmoothed."""
    height, width = columns[0][1][0].shape[:2]
    zoom = -(-cell // width)
    height, width = height * zoom, width * zoom
    font = ImageFont.load_default(13 if width < 200 else 16)
    top, rows = 26, max(len(images) for _, images in columns)
    size = (len(columns) * (width + GAP) + GAP, top + rows * (height + GAP))
    sheet = Image.new("RGB", size, "white")
    for index, (title, images) in enumerate(columns):
        left = GAP + index * (width + GAP)
        ImageDraw.Draw(sheet).text((left + width / 2, top / 2), title, "black", font, "mm")
        for row, pixels in enumerate(images):
            image = Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(image, (left, top + row * (height + GAP)))
    content = BytesIO()
    sheet.save(content, "PNG")
    return content.getvalue()


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
