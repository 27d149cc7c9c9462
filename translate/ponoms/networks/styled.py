"""What MUNIT's and DRIT's generators share: content from the input, style from elsewhere."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.networks.architecture import Architecture, EncoderMap, Generator
from ponoms.networks.blocks import (
    EncoderStage,
    Moments,
    ResidualBlock,
    conv_outputs,
    reflecting_conv,
)
from ponoms.networks.initialise import draw_weights

STYLE_SIZE = 8


class Content(NamedTuple):
    code: Tensor
    moments: list[Moments]  # of the stem and both down convs; None without PONO

    def detached(self) -> "Content":
        moments = [pair and (pair[0].detach(), pair[1].detach()) for pair in self.moments]
        return Content(self.code.detach(), moments)

    def moment_maps(self) -> list[Tensor]:
        return [moment for pair in self.moments if pair is not None for moment in pair]


class ContentEncoder(nn.Module):
    def __init__(self, arch: Architecture, inputs: int, down_kernel: int) -> None:
        super().__init__()
        convs = [reflecting_conv(inputs, arch.width, 7)]
        convs += [reflecting_conv(c, 2 * c, down_kernel, 2) for c in (arch.width, 2 * arch.width)]
        pono = arch.shortcut != "none"
        self.stages = nn.ModuleList(EncoderStage(conv, arch.norm, pono) for conv in convs)
        self.blocks = nn.Sequential(
            *(ResidualBlock(4 * arch.width, arch.norm, arch.dropout) for _ in range(arch.blocks))
        )

    def forward(self, x: Tensor) -> Content:
        taken = []
        for stage in self.stages:
            x, moments = stage(x)
            taken.append(moments)
        return Content(self.blocks(x), taken)


class StyleEncoder(nn.Module):
    """It has no norm, which would remove the very statistics that make a style."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [reflecting_conv(inputs, width, 7), nn.ReLU()]
        for before, after in pairwise((1, 2, 4, 4, 4)):
            layers += [reflecting_conv(before * width, after * width, 4, 2), nn.ReLU()]
        self.convs = nn.Sequential(*layers)
        self.head = nn.Linear(4 * width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.convs(x).mean((2, 3)))


class StyledGenerator(Generator):
    """One direction: the input domain's content encoder, and the output domain's style encoder
    and decoder."""

    tiling = "by layers"
    style_size = STYLE_SIZE
    content: ContentEncoder
    style: StyleEncoder

    @classmethod
    def conflicts(cls, arch: Architecture, size: int) -> Iterator[Phrase]:
        if arch.shortcut == "dms":
            yield Phrase("takes {shortcut} or none", shortcut="ms")
        if arch.blocks < 1:
            yield Phrase("needs {blocks} or more", blocks=1)

    def initialise(self, seed: int, name: str) -> None:
        # Small weights would starve the style networks, which have no norms.
        draw_weights(self, seed, name, kaiming=True)

    def adam_parameters(self) -> list[nn.Parameter]:
        """Without a norm, the style encoder blows up at Muon's rate, and its ReLUs then die."""
        return [*super().adam_parameters(), *self.style.parameters()]

    def output_layer(self) -> nn.Module:
        return self.get_submodule("head")

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        return self.decode(self.content(x), style)

    def decode(self, content: Content, style: Tensor) -> Tensor:
        raise NotImplementedError

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        return conv_outputs(self.content.stages, x)[0]

    def typical_style(self) -> Tensor:
        return torch.zeros(1, STYLE_SIZE)

    def encode_style(self, image: Tensor) -> Tensor:
        return self.style(image)[:, :STYLE_SIZE]
