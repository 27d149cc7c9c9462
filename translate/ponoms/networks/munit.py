"""MUNIT's generator, with the decoder that the PONO paper calls MUNIT′, for both twins."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.layers import moment_shortcut
from ponoms.layers.image_norms import GroupNorm
from ponoms.layers.style import AdaptiveInstanceNorm
from ponoms.networks.architecture import Architecture
from ponoms.networks.blocks import CompiledUnit, Head, Moments, reflecting_conv
from ponoms.networks.styled import (
    STYLE_SIZE,
    Content,
    ContentEncoder,
    StyledGenerator,
    StyleEncoder,
)
from ponoms.settings.choices import OptimizerName

MLP_WIDTH = 256
STYLE_DRAWS = 64
USUAL_LENGTH = 2.71  # the median for eight standard normal numbers


class AdaptiveBlock(CompiledUnit):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = reflecting_conv(channels, channels, 3)
        self.conv2 = reflecting_conv(channels, channels, 3)
        self.norm = AdaptiveInstanceNorm(channels)

    def forward(self, x: Tensor, affines: Tensor) -> Tensor:
        hidden = self.norm(self.conv1(x), affines[:, 0]).relu()
        return x + self.norm(self.conv2(hidden), affines[:, 1])


class ShortcutStage(CompiledUnit):
    """Conv, layer norm without affine, MS, ReLU, and then any upsampling."""

    def __init__(self, inputs: int, outputs: int, upsample: bool) -> None:
        super().__init__()
        self.conv = reflecting_conv(inputs, outputs, 5)
        self.norm = GroupNorm(1, outputs, affine=False)
        self.upsample = nn.Upsample(scale_factor=2) if upsample else nn.Identity()

    def forward(self, x: Tensor, moments: Moments) -> Tensor:
        x = self.norm(self.conv(x))
        if moments is not None:
            x = moment_shortcut(x, *moments)
        return self.upsample(x.relu())


class MunitGenerator(StyledGenerator):
    smallest_size = 12  # the 5×5 conv reflects two pixels at a quarter of the size

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        width = arch.width
        self.content = ContentEncoder(arch, inputs, down_kernel=4)
        self.style = StyleEncoder(outputs, width, STYLE_SIZE)
        self.affine_shape = (arch.blocks, 2, 2, 4 * width)  # block, norm, scale or shift, channel
        self.mlp = nn.Sequential(
            nn.Linear(STYLE_SIZE, MLP_WIDTH),
            nn.ReLU(),
            nn.Linear(MLP_WIDTH, MLP_WIDTH),
            nn.ReLU(),
            nn.Linear(MLP_WIDTH, math.prod(self.affine_shape)),
        )
        self.blocks = nn.ModuleList(AdaptiveBlock(4 * width) for _ in range(arch.blocks))
        self.up = nn.ModuleList(
            ShortcutStage(before * width, after * width, upsample=before > after)
            for before, after in ((4, 2), (2, 1), (1, 1))
        )
        self.head = Head(reflecting_conv(width, outputs, 7))

    def shape_initial_weights(self, optimizer: OptimizerName) -> None:
        """Keep the way from the content code to the output open. The style acts only on the code,
        and a decoder with moment shortcuts can learn to do without both."""
        # AdaIN's scales start near 1, where random ones would scramble the code.
        weight, bias = self.mlp[-1].parameters()
        weight.unflatten(0, self.affine_shape)[:, :, 0] *= 0.1
        bias.view(self.affine_shape)[:, :, 0] = 1
        # Before a norm, larger weights only learn more slowly. Otherwise Adam's first steps build
        # up offsets per channel, which a layer norm keeps, and which drown the code.
        if optimizer == "adam":
            for stage in self.up.modules():
                if isinstance(stage, nn.Conv2d):
                    stage.weight.mul_(4)

    @torch.no_grad()
    def typical_style(self) -> Tensor:
        """Of draws of the usual length, the one whose AdaIN values are closest to the others'.
        Zeros lie far from every draw, and give small scales and a blurry output."""
        draws = torch.randn(STYLE_DRAWS, STYLE_SIZE, generator=torch.Generator().manual_seed(0))
        draws = USUAL_LENGTH * functional.normalize(draws, dim=1)
        affines = self.mlp(draws.to(next(self.parameters()))).cpu().float()
        return draws[torch.cdist(affines, affines).sum(1).argmin()][None]

    def decode(self, content: Content, style: Tensor) -> Tensor:
        x, affines = content.code, self.mlp(style).unflatten(1, self.affine_shape)
        for index, block in enumerate(self.blocks):
            x = block(x, affines[:, index])
        for stage, moments in zip(self.up, reversed(content.moments), strict=True):
            x = stage(x, moments)
        return self.head(x)
