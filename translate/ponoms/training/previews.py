"""Preview grids of fixed held-out images, made from the weights that the model file holds."""

import torch
from torch import Tensor

from ponoms.basics.charts import grid
from ponoms.data.domain import displayable
from ponoms.networks.generators import seeded_styles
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
        if generator.style_size:
            for number, style in enumerate(seeded_styles(generator, PREVIEW_STYLES), 1):
                styles = style.to(device).expand(len(real), -1)
                columns.append((f"output {target}, style {number}", generator(real, styles)))
        else:
            columns.append((f"output {target}", generator(real)))
    if model.spec.paired:
        columns.append((f"target {b}", real_b))
    elif not model.spec.two_way:
        columns.append((f"unrelated real {b}", real_b))
    return [(title, images.cpu()) for title, images in columns]


def preview_picture(columns: Columns) -> bytes:
    return grid([(title, [displayable(x) for x in images.numpy()]) for title, images in columns])
