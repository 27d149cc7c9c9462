"""Choosing the style for a generator that takes one. For any other, every style is None."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ponoms.networks.architecture import Generator

Style = Tensor | None  # 1 × its numbers


def default_style(generator: Generator) -> Style:
    return generator.typical_style() if generator.style_size else None


def random_styles(generator: Generator, seed: int = 0) -> Iterator[Style]:
    """Standard normal ones, without end."""
    numbers, random = generator.style_size, torch.Generator().manual_seed(seed)
    while True:
        yield torch.randn(1, numbers, generator=random) if numbers else None


def style_arguments(style: Style, images: Tensor) -> list[Tensor]:
    """What follows the images in a call of the generator."""
    return [] if style is None else [style.to(images.device).expand(len(images), -1)]
