"""The ResNet generator of CycleGAN, with PONO after both down convs."""

from torch import Tensor, nn

from ponoms.networks.architecture import Architecture, EncoderMap, Generator
from ponoms.networks.blocks import (
    DecoderStage,
    EncoderStage,
    Head,
    ResidualBlock,
    conv_outputs,
    doubling_conv,
    make_bilinear,
    reflecting_conv,
)
from ponoms.settings.choices import OptimizerName


class ResNetGenerator(Generator):
    tiling = "by layers"

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        width, norm = arch.width, arch.norm
        self.stem = EncoderStage(reflecting_conv(inputs, width, 7), norm, pono=False)
        self.down = nn.ModuleList(
            EncoderStage(nn.Conv2d(c, 2 * c, 3, 2, 1), norm, pono=arch.shortcut != "none")
            for c in (width, 2 * width)
        )
        self.blocks = nn.Sequential(
            *(ResidualBlock(4 * width, norm, arch.dropout) for _ in range(arch.blocks))
        )
        self.up = nn.ModuleList(
            DecoderStage(doubling_conv(2 * c, c, 3), norm, arch.shortcut)
            for c in (2 * width, width)
        )
        self.head = Head(reflecting_conv(width, outputs, 7), arch.is_bounded)

    def shape_initial_weights(self, optimizer: OptimizerName) -> None:
        make_bilinear(self.up)

    def forward(self, x: Tensor) -> Tensor:
        x, _ = self.stem(x)
        taken = []
        for stage in self.down:
            x, moments = stage(x)
            taken.append(moments)
        x = self.blocks(x)
        for stage in self.up:
            x = stage(x, taken.pop())
        return self.head(x)

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        return conv_outputs([self.stem, *self.down], x)[0]

    def content_maps(self, x: Tensor) -> list[Tensor]:
        """As in CUT: the input, both down convs, and blocks 1 and 5 (or the last, of fewer)."""
        convs, hidden = conv_outputs(self.down, self.stem(x)[0])
        blocks = [hidden := block(hidden) for block in self.blocks[:5]]
        return [x, *(features for features, _ in convs), *blocks[:1], *blocks[1:][-1:]]
