"""The U-Net of pix2pix. Passing PONO's moments beside each skip is our own extension."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase
from ponoms.networks.architecture import Architecture, EncoderMap, Generator
from ponoms.networks.blocks import DecoderStage, EncoderStage, Head, conv_outputs, doubling_conv

FIRST_DROPOUT_LEVEL = 4


class UNetGenerator(Generator):
    tiling = "by layers"

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        self.size_multiple = self.smallest_size = 2**arch.levels
        widths = [arch.width * min(2**level, 8) for level in range(arch.levels)]
        innermost = arch.levels - 1
        # The outermost and innermost levels have no norm, and so no PONO.
        self.down = nn.ModuleList(
            EncoderStage(
                nn.Conv2d(widths[level - 1] if level else inputs, widths[level], 4, 2, 1),
                arch.norm if 0 < level < innermost else "none",
                pono=0 < level < innermost and arch.shortcut != "none",
                leak=0.2,
            )
            for level in range(arch.levels)
        )
        self.up = nn.ModuleList()
        self.dropouts = nn.ModuleList()
        for level in range(innermost, 0, -1):
            skip = level < innermost
            conv = doubling_conv(widths[level] * (2 if skip else 1), widths[level - 1], 4)
            self.up.append(DecoderStage(conv, arch.norm, arch.shortcut if skip else "none"))
            drops = arch.dropout and skip and level >= FIRST_DROPOUT_LEVEL
            self.dropouts.append(nn.Dropout(0.5) if drops else nn.Identity())
        self.head = Head(doubling_conv(2 * arch.width, outputs, 4), arch.is_bounded)

    @classmethod
    def conflicts(cls, arch: Architecture, size: int) -> Iterator[Phrase]:
        if size % (multiple := max(16, 2**arch.levels)):
            yield Phrase("needs a {size} divisible by {}, not {}", multiple, size)

    def forward(self, x: Tensor) -> Tensor:
        skips, taken = [], []
        for stage in self.down:
            x, moments = stage(x)
            skips.append(x)
            taken.append(moments)
        x = skips.pop().relu()
        for stage, dropout in zip(self.up, self.dropouts, strict=True):
            x = torch.cat([skips.pop().relu(), dropout(stage(x, taken.pop()))], 1)
        return self.head(x)

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        return conv_outputs(self.down, x)[0]
