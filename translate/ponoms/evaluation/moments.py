"""PONO's mean and standard deviation before each downsampling, as pictures."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ponoms.data.domain import Domain, displayable
from ponoms.errors import PonomsError
from ponoms.inference.network import Network
from ponoms.layers import pono
from ponoms.networks.blocks import EncoderStage
from ponoms.networks.colour import as_three_channels
from ponoms.networks.generators import run_any_size
from ponoms.networks.pretrained import unavailable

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
            f"--backbone {name} is not a timm model. Try resnet18, vgg19 or resnet152."
        )
    overlay = {"file": str(weights)} if weights else None
    try:
        return timm.create_model(name, True, pretrained_cfg_overlay=overlay, features_only=True)
    except Exception as error:  # it both downloads and unpickles
        if weights is not None:
            raise PonomsError(f"{weights} does not hold weights of {name}.") from error
        raise PonomsError(f"{unavailable(name, '--weights', error)}.") from error


@torch.no_grad()
def backbone_taps(backbone: nn.Module, pixels: np.ndarray) -> list[Tap]:
    """timm gives the last features at each stride. No downsampling follows the very last."""
    image = as_three_channels(torch.from_numpy(_own_domain(pixels).encode(pixels))[None])
    config = backbone.pretrained_cfg
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    try:
        maps = backbone.eval()(((image + 1) / 2 - mean) / std)
    except (AssertionError, RuntimeError) as error:
        raise PonomsError(
            f"This backbone does not take {pixels.shape[1]}×{pixels.shape[0]} pixels; it was "
            f"trained on squares of {config['input_size'][-1]}. Crop the image, or change --resize."
        ) from error
    taps = []
    for info, features in zip(backbone.feature_info.get_dicts(), maps, strict=True):
        if features.shape[1] != info["num_chs"]:  # a few backbones put the channels last
            features = features.permute(0, 3, 1, 2)
        taps.append(Tap.of(f"{info['module']}\n1/{info['reduction']} size", features))
    return taps[:-1]


@torch.no_grad()
def generator_taps(network: Network, pixels: np.ndarray) -> list[Tap]:
    """After each of the encoder's convs, whether or not this twin has a PONO there."""
    generator, taps = network.generator, []
    stages = [module for module in generator.modules() if isinstance(module, EncoderStage)]

    def note(conv: nn.Module, inputs: object, features: Tensor) -> None:
        passed = stages[len(taps)].pono is not None
        title = f"1/{2 ** sum(s.conv.stride[0] - 1 for s in stages[: len(taps) + 1])} size"
        taps.append(Tap.of(title + (", shortcut" if passed else ""), features))

    hooks = [stage.conv.register_forward_hook(note) for stage in stages]
    try:
        image = torch.from_numpy(network.source.encode(pixels))[None].to(network.device)
        styles = [image.new_zeros(1, generator.style_size)] if generator.style_size else []
        run_any_size(generator, image, *styles)
    finally:
        for hook in hooks:
            hook.remove()
    return [taps[0], *(tap for tap in taps[1:] if min(tap.mean.shape) >= SMALLEST_MAP)]


def draw_moments(pixels: np.ndarray, taps: list[Tap], domain: Domain | None = None) -> bytes:
    """The input, then means above standard deviations. Each map has its own colour scale."""
    from matplotlib.figure import Figure

    shape = min(max(pixels.shape[0] / pixels.shape[1], 0.3), 2)
    figure = Figure((2.5 * (len(taps) + 1), 4.1 * shape + 0.7), dpi=130, layout="constrained")
    axes = figure.subplots(2, len(taps) + 1, squeeze=False)
    for cell in axes.flat:
        cell.set(xticks=[], yticks=[], frame_on=False)
    axes[0, 0].imshow(displayable((domain or _own_domain(pixels)).encode(pixels)))
    axes[0, 0].set_title("input", fontsize=10)
    for column, tap in enumerate(taps, 1):
        axes[0, column].set_title(tap.title, fontsize=10)
        for row, (name, values) in enumerate((("mean", tap.mean), ("std", tap.std))):
            shown = axes[row, column].imshow(values, interpolation="nearest")
            bar = figure.colorbar(shown, shrink=0.8, pad=0.02)
            bar.ax.tick_params(labelsize=7)
            axes[row, 1].set_ylabel(name)
    content = BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def _own_domain(pixels: np.ndarray) -> Domain:
    """With no model to give a range, deep files are stretched over their own."""
    finite = pixels[np.isfinite(pixels)]
    if pixels.dtype == np.uint8 or not finite.size or finite.min() == finite.max():
        return Domain(channels=pixels.shape[2])
    limits = {"low": (float(finite.min()),), "high": (float(finite.max()),)}
    return Domain(channels=pixels.shape[2], depth=pixels.dtype.name, **limits)
