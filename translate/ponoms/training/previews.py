"""Preview grids of fixed held-out images, made from the weights that the model file holds."""

from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from ponoms.basics.charts import grid
from ponoms.data.domain import displayable
from ponoms.networks.styles import random_styles, style_arguments
from ponoms.weights.model_file import Model

PREVIEW_ROWS = 6
PREVIEW_STYLES = 3


class Column(NamedTuple):
    title: str
    images: Tensor
    is_output: bool = False


Columns = list[Column]


@torch.no_grad()
def preview_columns(model: Model, real_a: Tensor, real_b: Tensor, device: torch.device) -> Columns:
    a, b = model.spec.direction.split("to")
    columns = []
    ways = [(False, real_a, a, b), (True, real_b, b, a)]
    for reverse, real, source, target in ways[: 1 + model.spec.two_way]:
        generator = model.generator(reverse).to(device)
        columns.append(Column(f"input {source}", real))
        real = real.to(device)
        styles = [*islice(random_styles(generator), PREVIEW_STYLES if model.spec.styled else 1)]
        for number, style in enumerate(styles, 1):
            title = f"output {target}" if style is None else f"output {target}, style {number}"
            columns.append(Column(title, generator(real, *style_arguments(style, real)), True))
    if model.spec.paired:
        columns.append(Column(f"target {b}", real_b))
    elif not model.spec.two_way:
        columns.append(Column(f"unrelated real {b}", real_b))
    return [column._replace(images=column.images.cpu()) for column in columns]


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
