"""Preview grids of fixed held-out images, made from the weights that the model file holds."""

from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from ponoms.basics.charts import grid
from ponoms.data.domain import displayable
from ponoms.data.previewing import Shown
from ponoms.networks.architecture import Generator
from ponoms.networks.styles import Style, random_styles, style_arguments
from ponoms.weights.model_file import Model

PREVIEW_ROWS = 6
PREVIEW_STYLES = 3


class Column(NamedTuple):
    title: str
    images: Tensor
    is_output: bool = False


Columns = list[Column]


@torch.no_grad()
def preview_output(generator: Generator, real: Shown, style: Style) -> Tensor:
    """On the host, and blank in the gaps, as the real images are."""
    images = real.images.to(next(generator.parameters()).device)
    return generator(images, *style_arguments(style, images)).cpu() * real.valid


def preview_columns(model: Model, real_a: Shown, real_b: Shown, device: torch.device) -> Columns:
    a, b = model.spec.way()
    columns = []
    ways = [(False, real_a, a, b), (True, real_b, b, a)]
    for reverse, real, source, target in ways[: 1 + model.spec.two_way]:
        generator = model.generator(reverse).to(device)
        columns.append(Column(f"input {source}", real.images))
        styles = [*islice(random_styles(generator), PREVIEW_STYLES if model.spec.styled else 1)]
        for number, style in enumerate(styles, 1):
            title = f"output {target}" if style is None else f"output {target}, style {number}"
            columns.append(Column(title, preview_output(generator, real, style), True))
    if model.spec.paired:
        columns.append(Column(f"target {b}", real_b.images))
    elif not model.spec.two_way:
        columns.append(Column(f"unrelated real {b}", real_b.images))
    return columns


def side_by_side(without: Columns, with_: Columns, shortcut: str) -> Columns:
    """Twins' previews as one, with each output beside its twin's."""
    columns = []
    for first, second in zip(without, with_, strict=True):
        if first.is_output:
            columns.append(first._replace(title="without"))
            columns.append(second._replace(title=f"with PONO-{shortcut.upper()}"))
        else:
            columns.append(first)
    return columns


def preview_picture(columns: Columns) -> bytes:
    return grid([(title, [displayable(x) for x in images.numpy()]) for title, images, _ in columns])
