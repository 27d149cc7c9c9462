"""DRIT's generator and its discriminator of content codes."""

import torch
from torch import Tensor, nn

from ponoms.layers import moment_shortcut
from ponoms.layers.norms import make_norm
from ponoms.layers.style import AppendStyle
from ponoms.networks.architecture import Architecture
from ponoms.networks.blocks import (
    CompiledUnit,
    DecoderStage,
    Head,
    ResidualBlock,
    doubling_conv,
    make_bilinear,
)
from ponoms.networks.resampling import block_means
from ponoms.networks.styled import (
    STYLE_SIZE,
    Content,
    ContentEncoder,
    StyledGenerator,
    StyleEncoder,
)
from ponoms.settings.choices import OptimizerName


class NoisyContentEncoder(ContentEncoder):
    def forward(self, x: Tensor) -> Content:
        code, moments = super().forward(x)
        if self.training:  # not randn_like, whose draws depend on the type and the memory layout
            code = code + torch.randn(code.shape, device=code.device)
        return Content(code, moments)


class DritGenerator(StyledGenerator):
    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        self.content = NoisyContentEncoder(arch, inputs, down_kernel=3)
        self.style = StyleEncoder(outputs, arch.width, 2 * STYLE_SIZE)  # mean, log-variance
        self.append = AppendStyle()
        self.first_block = ResidualBlock(4 * arch.width, arch.norm)
        channels = 4 * arch.width + STYLE_SIZE
        self.blocks = nn.Sequential(
            *(ResidualBlock(channels, arch.norm) for _ in range(arch.blocks - 1))
        )
        self.up = nn.ModuleList()
        for _ in range(2):
            joined, channels = channels + STYLE_SIZE, (channels + STYLE_SIZE) // 2
            self.up.append(DecoderStage(doubling_conv(joined, channels, 3), "layer", "none"))
        self.head = Head(nn.Conv2d(channels + STYLE_SIZE, outputs, 1))
        self.widest_channels = max(self.widest_channels, channels + STYLE_SIZE)

    def share_blocks_with(self, other: "DritGenerator") -> None:
        """Both domains use one last encoder block and one first decoder block."""
        self.content.blocks[-1] = other.content.blocks[-1]
        self.first_block = other.first_block

    def shape_initial_weights(self, optimizer: OptimizerName) -> None:
        """Upsample bilinearly into soft colours."""
        make_bilinear(self.up)
        for parameter in self.head.parameters():
            parameter.mul_(0.2)

    def decode(self, content: Content, style: Tensor) -> Tensor:
        x = self.blocks(self.append(self.first_block(content.code), style))
        for stage, moments in zip((*self.up, self.head), reversed(content.moments), strict=True):
            if moments is not None:
                x = moment_shortcut(x, *moments)
            x = self.append(x, style)
            x = stage(x) if stage is self.head else stage(x, None)
        return x


class ContentDiscriminator(CompiledUnit):
    """Tells which domain a content code came from. Small crops get fewer strided convs."""

    def __init__(self, arch: Architecture, size: int) -> None:
        super().__init__()
        channels = 4 * arch.width
        self.code_conv = nn.Conv2d(channels, channels, 7, 2, 3)
        # The same as one conv on code and moments together, but the twins' code_conv stay equal.
        self.moment_conv = (
            nn.Conv2d(6, channels, 7, 2, 3, bias=False) if arch.shortcut != "none" else None
        )
        layers = [make_norm("instance", channels), nn.LeakyReLU(0.2)]
        for _ in range(2 if size >= 128 else 1):
            conv = nn.Conv2d(channels, channels, 7, 2, 3)
            layers += [conv, make_norm("instance", channels), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(
            *layers, nn.Conv2d(channels, channels, 4), nn.LeakyReLU(0.2), nn.Conv2d(channels, 1, 1)
        )

    def forward(self, content: Content) -> Tensor:
        x = self.code_conv(content.code)
        if self.moment_conv is not None:
            side = content.code.shape[2]
            pooled = [block_means(m, m.shape[2] // side) for m in content.moment_maps()]
            x = x + self.moment_conv(torch.cat(pooled, 1))
        return self.layers(x)
