"""The table of generators, and running one on any size."""

from typing import cast

import torch
from torch import Tensor

from ponoms.networks.architecture import Architecture, Generator
from ponoms.networks.drit import DritGenerator
from ponoms.networks.light import LightGenerator
from ponoms.networks.munit import MunitGenerator
from ponoms.networks.resnet import ResNetGenerator
from ponoms.networks.restorer import Restorer
from ponoms.networks.unet import UNetGenerator

GENERATORS: dict[str, type[Generator]] = {
    "resnet": ResNetGenerator,
    "unet": UNetGenerator,
    "light": LightGenerator,
    "restorer": Restorer,
    "munit": MunitGenerator,
    "drit": DritGenerator,
}


def make_generator(arch: Architecture, inputs: int, outputs: int) -> Generator:
    return GENERATORS[arch.generator](arch, inputs, outputs)


def padded_length(generator: Generator, length: int) -> int:
    multiple = generator.size_multiple
    rounded = (length + multiple - 1) // multiple * multiple
    return cast(int, torch.sym_max(rounded, generator.smallest_size))  # symbolic in an export


def mirrored(start: int, stop: int, length: int, device: torch.device | None = None) -> Tensor:
    """Indices from start to stop, folded back at `length` as often as it takes."""
    index = torch.arange(start, stop, device=device)
    folded = index - index // (2 * length) * (2 * length)
    return torch.where(folded < length, folded, 2 * length - 1 - folded)


def padded(generator: Generator, x: Tensor) -> Tensor:
    """Mirrored at the bottom and right, up to a size that the generator takes."""
    for axis, length in enumerate(x.shape[2:], 2):
        x = x.index_select(axis, mirrored(0, padded_length(generator, length), length, x.device))
    return x


def run_any_size(generator: Generator, x: Tensor, *style: Tensor) -> Tensor:
    height, width = x.shape[2:]
    return generator(padded(generator, x), *style)[:, :, :height, :width]
