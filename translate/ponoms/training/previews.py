"""Preview grids of fixed held-out images, made from the weights that the model file holds."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.charts import grid
from ponoms.data.dataset import Dataset, Treatment
from ponoms.data.domain import Domain
from ponoms.data.samples import by_content
from ponoms.data.value_range import displayable
from ponoms.evaluation.removal import removed_for_display
from ponoms.media.raster import Raster, at_least, centre_crop, spread_windows
from ponoms.networks.architecture import Generator
from ponoms.networks.styles import Style, random_styles, style_arguments
from ponoms.weights.model_file import Model, ModelSpec

PREVIEW_ROWS = 6
PREVIEW_STYLES = 3
MOST_WINDOWS_A_SIDE = 12


class Shown(NamedTuple):
    images: Tensor
    mask: Tensor  # N×1×H×W

    @property
    def blanked(self) -> Tensor:
        """Without what has been filled in for the network."""
        return self.images * self.mask


def preview_images(data: Dataset, size: int, count: int) -> tuple[Shown, Shown]:
    """Choose fixed images of each side; of native images, the crops that show most."""
    domains = data.a, data.b
    held_out = data.held_out.in_windows((data.a.reading, data.b.reading))
    if data.treatment.seeks_foreground:  # their middle slices, which are never empty
        spreads = [data.cache.raster(x, data.a.reading).pixels.std() for x in held_out.a]
        fullest = [spread >= np.quantile(spreads, 0.6) for spread in spreads]
        held_out = held_out.where(
            fullest, fullest if held_out.in_step else [True] * len(held_out.b)
        )
    files = min(count, len(held_out.a), len(held_out.b))
    inputs: list[tuple[Raster, Domain]] = []
    targets: list[tuple[Raster, Domain]] = []
    for row in range(files):
        samples = [side[row * len(side) // files] for side in (held_out.a, held_out.b)]
        a, b = (data.cache.raster(x, d.reading) for x, d in zip(samples, domains, strict=True))
        if data.cache.shorter_side:
            a, b = (
                x.at_scale(size, d.labels is not None) for x, d in zip((a, b), domains, strict=True)
            )
            crops = [[x.mapped(lambda values: centre_crop(values, size))] for x in (a, b)]
        else:
            guides = (b, b) if held_out.in_step else (a, b)
            crops = [
                _fullest(x, guide, size)[: count // files]
                for x, guide in zip((a, b), guides, strict=True)
            ]
        for of_a, of_b in zip(*crops, strict=False):
            inputs.append((of_a, data.cache.domain_for(samples[0], data.a)))
            targets.append((of_b, data.b))
    return _shown(inputs, size, data.treatment), _shown(targets, size, Treatment())


def _fullest(raster: Raster, guide: Raster, size: int) -> list[Raster]:
    """List crops that do not overlap, by how much the guide varies in them."""
    windows = spread_windows(raster.size, size, MOST_WINDOWS_A_SIDE)
    return [*map(raster.window, by_content(windows, guide.window))]


def _shown(crops: list[tuple[Raster, Domain]], size: int, treatment: Treatment) -> Shown:
    sized = [crop.mapped(lambda values: at_least(values, size)) for crop, _ in crops]
    random, rows = np.random.default_rng(0), zip(sized, crops, strict=True)
    images = np.stack([treatment.input_of(x, domain, random) for x, (_, domain) in rows])
    mask = np.array([x.full_mask for x in sized], bool)
    return Shown(torch.from_numpy(images), torch.from_numpy(mask)[:, None])


class Column(NamedTuple):
    title: str
    images: Tensor
    is_output: bool = False


Columns = list[Column]


@torch.no_grad()
def preview_output(spec: ModelSpec, generator: Generator, real: Shown, style: Style) -> Tensor:
    """Translate onto the host, blank at no-data as the real images are."""
    images = real.images.to(next(generator.parameters()).device)
    return spec.image_of(generator(images, *style_arguments(style, images)).cpu()) * real.mask


def preview_columns(model: Model, real_a: Shown, real_b: Shown, device: torch.device) -> Columns:
    a, b = model.spec.way()
    columns = []
    ways = [(False, real_a, a, b), (True, real_b, b, a)]
    for reverse, real, source, target in ways[: 1 + model.spec.two_way]:
        generator = model.generator(reverse).to(device)
        domain = model.domains(reverse)[0]
        own = np.stack([*map(domain.without_neighbours, real.blanked.numpy())])
        columns.append(Column(_titled("input", source), torch.from_numpy(own)))
        styles = [*islice(random_styles(generator), PREVIEW_STYLES if model.spec.styled else 1)]
        for number, style in enumerate(styles, 1):
            title = _titled("output", target) + ("" if style is None else f", style {number}")
            columns.append(Column(title, preview_output(model.spec, generator, real, style), True))
    if model.spec.method == "denoise":
        images = zip(*(column.images.numpy() for column in columns), strict=True)
        removed = np.stack([removed_for_display(*pair) for pair in images])
        columns.append(Column("removed", torch.from_numpy(removed)))
    elif model.spec.paired:
        columns.append(Column(_titled("target", b), real_b.blanked))
    elif not model.spec.two_way:
        columns.append(Column(f"unrelated real {b}", real_b.blanked))
    return columns


def _titled(role: str, side: str) -> str:
    """A side's own name is left out where it says no more than a role does."""
    return (
        role
        if side.lower().removesuffix("s") in ("input", "target", "output")
        else f"{role} {side}"
    )


def side_by_side(without: Columns, with_: Columns, shortcut: str) -> Columns:
    """Join the twins' previews, with each output beside its twin's."""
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
