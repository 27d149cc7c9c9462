"""PONO's mean and standard deviation before each downsampling, as pictures."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from torch import Tensor, nn

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.data.statistics import measure
from ponoms.data.value_range import displayable
from ponoms.inference.network import Network
from ponoms.layers import pono
from ponoms.media.image import HeldImage
from ponoms.media.raster import Raster
from ponoms.networks.colour import as_three_channels
from ponoms.networks.generators import padded
from ponoms.networks.pretrained import unavailable
from ponoms.planning.plan import domain_of

# The PONO supplement's three, with torchvision's ImageNet weights as there.
PAPER_BACKBONES = {
    "vgg19": "vgg19.tv_in1k",
    "resnet152": "resnet152.tv_in1k",
    "densenet161": "densenet161.tv_in1k",
}
SMALLEST_MAP = 4


@dataclass(frozen=True)
class Tap:
    title: str
    mean: np.ndarray
    std: np.ndarray

    @staticmethod
    def of(title: str, features: Tensor) -> "Tap":
        _, mean, std = pono(features)
        return Tap(title, mean[0, 0].cpu().numpy(), std[0, 0].cpu().numpy())


def load_backbone(name: str, weights: Path | None = None) -> nn.Module:
    import timm

    name = PAPER_BACKBONES.get(name.lower().replace("-", ""), name).removeprefix("timm/")
    if not timm.is_model(name):
        raise PonomsError(
            Phrase("{backbone} is not a timm model.", backbone=name),
            "Try resnet18, vgg19 or resnet152.",
        )
    overlay = {"file": str(weights)} if weights else None
    try:
        return timm.create_model(name, True, pretrained_cfg_overlay=overlay, features_only=True)
    except Exception as error:  # it both downloads and unpickles
        if weights is not None:
            raise PonomsError(f"{weights} does not hold weights of {name}.") from error
        raise unavailable(name, "weights", error) from error


@torch.no_grad()
def backbone_taps(backbone: Any, pixels: np.ndarray) -> list[Tap]:
    """timm gives the last features at each stride. No downsampling follows the very last."""
    image = as_three_channels(torch.from_numpy(_own_domain(pixels).encode(pixels))[None])
    config = backbone.pretrained_cfg
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    try:
        maps = backbone.eval()(((image + 1) / 2 - mean) / std)
    except (AssertionError, RuntimeError) as error:
        raise PonomsError(
            f"This backbone does not take {pixels.shape[1]}×{pixels.shape[0]} pixels; it was "
            f"trained on squares of {config['input_size'][-1]}.",
            Phrase("Crop the image, or change {resize}."),
        ) from error
    taps = []
    for info, features in zip(backbone.feature_info.get_dicts(), maps, strict=True):
        if features.shape[1] != info["num_chs"]:  # a few backbones put the channels last
            features = features.permute(0, 3, 1, 2)
        taps.append(Tap.of(f"{info['module']}\n1/{info['reduction']} size", features))
    return taps[:-1]


def draw_generator_moments(network: Network, image: HeldImage, source: Domain, side: int) -> bytes:
    """`source` is the domain in which a translation reads that image. `side` is the shorter."""
    raster = network.source.raster_of(image).at_scale(side, source.labels is not None)
    values = source.encode_input(raster)
    if network.source.takes_any_image:  # it sees one band at a time
        values = values.mean(0, keepdims=True) if source.colour else values[:1]
    return draw_moments(source.without_neighbours(values), generator_taps(network, values))


def draw_backbone_moments(backbone: Any, pixels: np.ndarray) -> bytes:
    return draw_moments(_own_domain(pixels).encode(pixels), backbone_taps(backbone, pixels))


@torch.no_grad()
def generator_taps(network: Network, values: np.ndarray) -> list[Tap]:
    """At each of the encoder's sizes, whether or not this twin has a PONO there."""
    image = torch.from_numpy(values)[None].to(network.device)
    image, taps = padded(network.generator, image), []
    for features, has_shortcut in network.generator.encoder_maps(image):
        title = f"1/{image.shape[2] // features.shape[2]} size"
        taps.append(Tap.of(title + (", shortcut" if has_shortcut else ""), features))
    return [taps[0], *(tap for tap in taps[1:] if min(tap.mean.shape) >= SMALLEST_MAP)]


def draw_moments(input: np.ndarray, taps: list[Tap]) -> bytes:
    """The input, then means above standard deviations. Each map has its own colour scale."""
    # Placed by hand, in inches: automatic layout would take the page a second for each image.
    side, tall = 1.9, 1.9 * min(max(input.shape[1] / input.shape[2], 0.3), 2)
    size = np.array([(side + 0.65) * (len(taps) + 1) - 0.2, 2 * tall + 0.75])
    figure = Figure(tuple(size), dpi=130)

    def cell(row: int, column: int, values: np.ndarray, title: str) -> AxesImage:
        left, bottom = (
            0.1 + column * (side + 0.65) - 0.3 * bool(column),
            0.1 + (1 - row) * (tall + 0.15),
        )
        axes = figure.add_axes(tuple(np.array([left, bottom, side, tall]) / np.tile(size, 2)))
        axes.set_axis_off()
        axes.text(0.5, 1.03, title, ha="center", va="bottom", transform=axes.transAxes)
        return axes.imshow(values, interpolation="nearest")

    cell(0, 0, displayable(input), "input")
    for column, tap in enumerate(taps, 1):
        for row, (name, values) in enumerate((("mean", tap.mean), ("std", tap.std))):
            shown = cell(row, column, values, "" if row else tap.title)
            axes = shown.axes
            bar = figure.colorbar(shown, axes.inset_axes((1.03, 0, 0.04, 1)), ticks=MaxNLocator(3))
            bar.ax.tick_params(labelsize=7)
            if column == 1:
                axes.text(
                    -0.03, 0.5, name, rotation=90, ha="right", va="center", transform=axes.transAxes
                )
    content = BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def _own_domain(pixels: np.ndarray) -> Domain:
    return domain_of([measure(Raster(pixels))])
