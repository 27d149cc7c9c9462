"""The stages that all generators are made of."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ponoms.layers import PONO, DynamicMomentShortcut, moment_shortcut
from ponoms.layers.norms import make_norm
from ponoms.networks.architecture import EncoderMap
from ponoms.settings.choices import NormName, Shortcut

Moments = tuple[Tensor, Tensor] | None


class CompiledUnit(nn.Module):
    """A part that compiles as one piece. Equal regions share their compiled code."""


def reflecting_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, padding_mode="reflect")


def replicating_conv(
    inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True
) -> nn.Conv2d:
    """Unlike zeros, repeated edges do not show where the image ends, and they fit any size."""
    border = (kernel - 1) // 2
    mode: Any = "replicate" if border else "zeros"  # or even no border would cost a copy
    return nn.Conv2d(inputs, outputs, kernel, stride, border, bias=bias, padding_mode=mode)


def doubling_conv(inputs: int, outputs: int, kernel: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, kernel, 2, padding=1, output_padding=kernel % 2)


def make_bilinear(network: nn.Module) -> None:
    """Its doubling convs, in place: random kernels draw a checkerboard, and a short run is spent
    on unlearning it."""
    tent = torch.tensor([0.5, 1.0, 0.5])
    for layer in network.modules():
        if isinstance(layer, nn.ConvTranspose2d):
            layer.weight.copy_(layer.weight[:, :, 1:2, 1:2] * tent.outer(tent))


class EncoderStage(CompiledUnit):
    """Conv, PONO if asked for, norm and activation. Also returns PONO's moments."""

    def __init__(self, conv: nn.Conv2d, norm: NormName, pono: bool, leak: float = 0.0) -> None:
        super().__init__()
        self.conv = conv
        self.pono = PONO() if pono else None
        self.norm = make_norm(norm, conv.out_channels)
        self.activation = nn.LeakyReLU(leak) if leak else nn.ReLU()

    def forward(self, x: Tensor) -> tuple[Tensor, Moments]:
        return self.after_conv(self.conv(x))

    def after_conv(self, x: Tensor) -> tuple[Tensor, Moments]:
        moments = None
        if self.pono is not None:
            x, mean, std = self.pono(x)
            moments = (mean, std)
        return self.activation(self.norm(x)), moments


def conv_outputs(stages: Iterable[Any], x: Tensor) -> tuple[list[EncoderMap], Tensor]:
    """Run encoder stages in turn: what each one's conv gives, and the last one's result."""
    maps = []
    for stage in stages:
        maps.append(EncoderMap(stage.conv(x), stage.pono is not None))
        x, _ = stage.after_conv(maps[-1].features)
    return maps, x


class DecoderStage(CompiledUnit):
    """Doubles the size. MS acts before the conv, and DMS after the norm."""

    def __init__(self, conv: nn.ConvTranspose2d, norm: NormName, shortcut: Shortcut) -> None:
        super().__init__()
        self.conv = conv
        self.norm = make_norm(norm, conv.out_channels)
        self.dms = DynamicMomentShortcut(conv.out_channels, norm) if shortcut == "dms" else None

    def forward(self, x: Tensor, moments: Moments) -> Tensor:
        if moments is not None and self.dms is None:
            x = moment_shortcut(x, *moments)
        x = self.norm(self.conv(x))
        if moments is not None and self.dms is not None:
            x = self.dms(x, *moments)
        return x.relu()


class ResidualBlock(CompiledUnit):
    def __init__(self, channels: int, norm: NormName, dropout: bool = False) -> None:
        super().__init__()
        self.conv1 = reflecting_conv(channels, channels, 3)
        self.norm1 = make_norm(norm, channels)
        self.dropout = nn.Dropout(0.5) if dropout else nn.Identity()
        self.conv2 = reflecting_conv(channels, channels, 3)
        self.norm2 = make_norm(norm, channels)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.dropout(self.norm1(self.conv1(x)).relu())
        return x + self.norm2(self.conv2(hidden))


class Head(CompiledUnit):
    """The last conv, and perhaps tanh."""

    def __init__(self, conv: nn.Module, is_bounded: bool = True) -> None:
        super().__init__()
        self.conv, self.is_bounded = conv, is_bounded

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x).tanh() if self.is_bounded else self.conv(x)
