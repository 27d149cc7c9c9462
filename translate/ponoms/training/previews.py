"""Preview grids of fixed held-out images, made from the weights that the model file holds."""

from itertools import islice

import torch
from torch import Tensor

from ponoms.basics.charts import grid
from ponoms.data.domain import displayable
from ponoms.networks.styles import random_styles, style_arguments
from ponoms.weights.model_file import Model

PREVIEW_ROWS = 6
PREVIEW_STYLES = 3

Columns = list[tuple[str, Tensor]]


@torch.no_grad()
def preview_columns(model: Model, real_a: Tensor, real_b: Tensor, device: torch.device) -> Columns:
    a, b = model.spec.direction.split("to")
    columns = []
    ways = [(False, real_a, a, b), (True, real_b, b, a)]
    for reverse, real, source, target in ways[: 1 + model.spec.two_way]:
        generator = model.generator(reverse).to(device)
        columns.append((f"input {source}", real))
        real = real.to(device)
        styles = [*islice(random_styles(generator), PREVIEW_STYLES if model.spec.styled else 1)]
        for number, style in enumerate(styles, 1):
            title = f"output {target}" if style is None else f"output {target}, style {number}"
            columns.append((title, generator(real, *style_arguments(style, real))))
    if model.spec.paired:
        columns.append((f"target {b}", real_b))
    elif not model.spec.two_way:
        columns.append((f"unrelated real {b}", real_b))
    return [(title, images.cpu()) for title, images in columns]


def preview_picture(columns: Columns) -> bytes:
    return grid([(title, [displayable(x) for x in images.numpy()]) for title, images in columns])
