"""The restorer: a small U-Net that adds a correction to its input, in the input's own units.

It has no biases, and sees only differences between pixels. So a gain and an offset of the input
come out as the same gain and offset (Mohan and others, 2020; Herbreteau and others, 2023).
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.errors import Phrase
from ponoms.layers import PONO, moment_shortcut
from ponoms.networks.architecture import Architecture, EncoderMap, Generator, Stage
from ponoms.networks.blocks import CompiledUnit, Moments
from ponoms.networks.colour import with_bands
from ponoms.networks.initialise import draw_weights
from ponoms.networks.linear_filter import LinearFilter
from ponoms.networks.predictions import as_error_channel

WIDTHS = (1, 1.5, 2, 2)  # times the width; each level is half the size of the one before
EPSILON = 1e-12  # far below any variance that float32 pixels can have, so that scale does not count


def stride_for(enlargement: int) -> int:
    """Choose the finest level's stride, so that it lies on the pixels of an enlarged input."""
    return min(max(enlargement, 2), 8)


class Differences(nn.Conv2d):
    """A strided conv whose kernels sum to zero. It stays in float32, where an offset cancels."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, 3 * stride, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            kernels = self.weight - self.weight.mean((2, 3), keepdim=True)
            x = functional.pad(x.float(), [self.stride[0]] * 4, "replicate")
            features = functional.conv2d(x, kernels, None, self.stride)
        if torch.is_autocast_enabled(x.device.type):
            features = features.to(torch.get_autocast_dtype(x.device.type))
        return features.contiguous(memory_format=torch.channels_last)


class RestorerBlock(CompiledUnit):
    """Given the encoder's moments, its branch works on normalised features and ends in MS."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.conv2 = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, x: Tensor, moments: Moments = None) -> Tensor:
        if moments is None:
            return x + self.conv2(self.conv1(x).relu_())
        last = x.permute(0, 2, 3, 1)
        normalised = functional.layer_norm(last, (x.shape[1],), eps=EPSILON).permute(0, 3, 1, 2)
        branch = self.conv2(self.conv1(normalised).relu_())
        return x + moment_shortcut(branch, *(moment.to(x.dtype) for moment in moments))


def _blocks(channels: int, count: int) -> list[nn.Module]:
    return [RestorerBlock(channels) for _ in range(count)]


class DecoderLevel(nn.Module):
    def __init__(self, below: int, channels: int, blocks: int, has_shortcut: bool) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(below, channels, 2, 2, bias=False)
        self.pono = PONO(EPSILON) if has_shortcut else None
        self.blocks = nn.ModuleList(_blocks(channels, blocks))

    def forward(self, features: Tensor, below: Tensor) -> Tensor:
        moments = None if self.pono is None else self.pono(features)[1:]
        x = features + self.up(below)
        for block in self.blocks:
            x = block(x, moments)
        return x


class Restorer(Generator):
    """It predicts an image and its error. With a `filter_size`, it serves targets in other units:
    it then ends in a fitted gain and offset."""

    defaults: ClassVar[dict[str, Any]] = {"width": 32, "blocks": 2, "encoder": "scratch"}
    tiling = "one pass"

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        self.stride, self.blocks = arch.stride, arch.blocks
        self.size_multiple = self.smallest_size = self.multiple_for(arch.stride)
        widths = [round(factor * arch.width) for factor in WIDTHS]
        first = [Differences(inputs, widths[0], arch.stride), *_blocks(widths[0], arch.blocks)]
        self.encoder: Any = nn.ModuleList([nn.Sequential(*first)])
        self.decoder: Any = nn.ModuleList()
        for number, (finer, coarser) in enumerate(pairwise(widths)):
            halving = nn.Conv2d(finer, coarser, 2, 2, bias=False)
            self.encoder.append(nn.Sequential(halving, RestorerBlock(coarser)))
            # At the finest level, PONO-MS would take a quarter of the time.
            has_shortcut = arch.shortcut != "none" and number > 0
            blocks = 1 if number else arch.blocks
            self.decoder.append(DecoderLevel(coarser, finer, blocks, has_shortcut))
        self.head = nn.Conv2d(widths[0], outputs * arch.stride**2, 3, padding=1, bias=False)
        self.filter = LinearFilter(inputs, outputs // 2, 1) if arch.filter_size else None
        self.peak_channels = 5 * arch.width // arch.stride**2 + 4 * outputs
        self.widest_channels = max(inputs, outputs, arch.width // arch.stride**2)

    @staticmethod
    def multiple_for(stride: int) -> int:
        return int(stride * 2 ** (len(WIDTHS) - 1))

    @classmethod
    def conflicts(cls, arch: Architecture, size: int) -> Iterator[Phrase]:
        if arch.shortcut == "dms":
            yield Phrase("takes {shortcut} or ms", shortcut="none")
        if size % (multiple := cls.multiple_for(arch.stride)):
            yield Phrase("needs a {size} that is a multiple of {}", multiple)

    @torch.no_grad()
    def initialise(self, seed: int, name: str) -> None:
        """Every block starts as the identity, and the output as the input."""
        draw_weights(self, seed, name, kaiming=True)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.weight.mul_(0.5**0.5)
        for layer in self.modules():
            if isinstance(layer, RestorerBlock):
                layer.conv2.weight.zero_()
        self.head.weight.chunk(2)[0].zero_()

    def to_start_from(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The filter is fitted anew, and either of the two may lack it."""
        return self.state_dict() | {k: x for k, x in tensors.items() if not k.startswith("filter.")}

    def adam_parameters(self) -> list[nn.Parameter]:
        return [*self.head.parameters()]

    def forward(self, x: Tensor) -> Tensor:
        return self._finished(self._decoded(x), x)

    def before_filter(self, x: Tensor) -> Tensor:
        corrections, _ = self.head(self._decoded(x)).float().chunk(2, 1)
        return self._corrected(x, corrections)

    def stages(self) -> list[Stage]:
        """Only the finest level is worth keeping apart from the rest."""
        stride, grid = self.stride, self.size_multiple

        def last(x: Tensor, features: Tensor, below: Tensor) -> Tensor:
            return self._finished(self.decoder[0](features, below), x)

        finest = 2 * stride * -(-(self.blocks + 3) // 2)
        return [
            Stage(self.encoder[0], (0,), stride, stride, stride * (self.blocks + 1)),
            Stage(self._coarse, (1,), 2 * stride, grid, 3 * grid),
            Stage(last, (0, 1, 2), 1, 2 * stride, finest),
        ]

    def linear_gain(self) -> Tensor | None:
        return None if self.filter is None else self.filter.weight.sum((2, 3))

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        maps = []
        for number, level in enumerate(self.encoder):
            x = level(x)
            is_used = number < len(self.decoder) and self.decoder[number].pono is not None
            maps.append(EncoderMap(x, is_used))
        return maps

    def _decoded(self, x: Tensor) -> Tensor:
        features = self.encoder[0](x)
        return self.decoder[0](features, self._coarse(features))

    def _coarse(self, finest: Tensor) -> Tensor:
        maps = [self.encoder[1](finest)]
        for level in self.encoder[2:]:
            maps.append(level(maps[-1]))
        x = maps.pop()
        for level in reversed(self.decoder[1:]):
            x = level(maps.pop(), x)
        return x

    def _corrected(self, x: Tensor, corrections: Tensor) -> Tensor:
        correction = functional.pixel_shuffle(corrections.contiguous(), self.stride)
        same = x if self.filter is not None else with_bands(x, correction.shape[1])
        return same + with_bands(correction, same.shape[1])

    def _finished(self, decoded: Tensor, x: Tensor) -> Tensor:
        corrections, errors = self.head(decoded).float().chunk(2, 1)
        image = self._corrected(x, corrections)
        image = image if self.filter is None else self.filter(image)
        scales = errors.abs().unflatten(1, (-1, self.stride**2)).mean(2)
        scales = functional.interpolate(scales, scale_factor=self.stride, mode="bilinear")
        return torch.cat([image, as_error_channel(scales)], 1)
