"""The light generator: most of its work at low resolution, and no whole-image statistic."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.errors import Phrase
from ponoms.layers import PONO, moment_shortcut
from ponoms.networks.architecture import Architecture, EncoderMap, Generator, Stage, following
from ponoms.networks.blocks import CompiledUnit, Moments, replicating_conv
from ponoms.networks.colour import with_bands
from ponoms.networks.initialise import draw_weights
from ponoms.networks.light_encoder import IMAGENET_WIDTH, BasicBlock, LightEncoder
from ponoms.networks.linear_filter import LinearFilter
from ponoms.networks.resampling import block_means, neighbour_mean
from ponoms.networks.restorer import Restorer

WIDTHS = (1, 2, 4, 6)  # times the width, at 1/2, 1/4, 1/8 and 1/16 of the size
DENOISER = Architecture(generator="restorer", shortcut="none", width=32, blocks=2)  # for both twins


def channel_norm(x: Tensor) -> Tensor:
    """Layer norm at each position. It keeps no moments, and both twins have it."""
    return functional.layer_norm(x.permute(0, 2, 3, 1), (x.shape[1],)).permute(0, 3, 1, 2)


class LightBlock(nn.Module):
    """MS follows the norm, on the branch. On the residual stream itself it slows learning."""

    def __init__(self, channels: int, dropout: bool) -> None:
        super().__init__()
        self.conv1 = replicating_conv(channels, channels, 3)
        self.dropout = nn.Dropout(0.5) if dropout else nn.Identity()
        self.conv2 = replicating_conv(channels, channels, 3)

    def forward(self, x: Tensor, moments: Moments) -> Tensor:
        hidden = channel_norm(x)
        if moments is not None:
            hidden = moment_shortcut(hidden, *moments)
        return x + self.conv2(self.dropout(functional.silu(self.conv1(hidden))))


class Doubling(nn.Module):
    """Bilinear, plus a pixel shuffle that sees only how a position differs from its neighbours.
    A plain shuffle would print its pattern on every flat area."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.smooth = nn.Conv2d(inputs, outputs, 1)
        self.sharp = replicating_conv(inputs, 4 * outputs, kernel, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        contrast = x - neighbour_mean(x)
        smooth = functional.interpolate(self.smooth(x), scale_factor=2, mode="bilinear")
        return smooth + functional.pixel_shuffle(self.sharp(contrast), 2)


class Level(CompiledUnit):
    """One size of the decoder. It joins the encoder's features, and all bands of the image at
    twice its size, to what came from below. It ends in a norm: without that the deep levels grow
    until they drown the rest, and the run dies."""

    def __init__(
        self,
        arch: Architecture,
        features: int,
        bands: int,
        channels: int,
        blocks: int,
        up: Doubling,
    ) -> None:
        super().__init__()
        self.pono = PONO() if arch.shortcut != "none" else None
        self.features = nn.Conv2d(features, channels, 1)
        self.bands = replicating_conv(bands, channels, 4, 2, bias=False)
        self.blocks = nn.ModuleList(LightBlock(channels, arch.dropout) for _ in range(blocks))
        self.up = up
        self.reach = 2 + 2 * blocks + up.sharp.kernel_size[0] // 2  # in its own positions

    def forward(self, features: Tensor, image: Tensor, below: Tensor | None = None) -> Tensor:
        moments = None
        if self.pono is not None:
            features, mean, std = self.pono(features)
            moments = (mean, std)
        x = self.features(features) + self.bands(image)
        if below is not None:
            x = x + below
        for block in self.blocks:
            x = block(x, moments)
        return self.up(channel_norm(x))


class Head(Doubling):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.silu(x))


class LightGenerator(Generator):
    defaults: ClassVar[dict[str, Any]] = {"width": 32, "blocks": 2, "encoder": "imagenet"}
    can_add_input = True
    size_multiple = smallest_size = 16
    tiling = "one pass"

    def __init__(self, arch: Architecture, inputs: int, outputs: int) -> None:
        super().__init__(arch, inputs, outputs)
        self.denoiser = (
            Restorer(DENOISER, 1, 2).requires_grad_(False) if arch.denoises_first else None
        )
        inputs *= 1 + arch.denoises_first
        self.adds_input, pretrained = arch.adds_input, arch.encoder == "imagenet"
        self.encoder = LightEncoder(IMAGENET_WIDTH if pretrained else arch.width)
        self.encoder.requires_grad_(not pretrained)
        widths = [factor * arch.width for factor in WIDTHS]
        ups = [Head(arch.width, outputs, 3), *(Doubling(b, a, 1) for a, b in pairwise(widths))]
        shapes = zip(self.encoder.widths, widths, (1, 1, 1, arch.blocks), ups, strict=True)
        self.levels: Any = nn.ModuleList(
            Level(arch, features, inputs, channels, blocks, up)
            for features, channels, blocks, up in shapes
        )
        self.filter = LinearFilter(inputs, outputs, arch.filter_size) if arch.filter_size else None
        self.peak_channels = self.encoder.widths[0] + 2 * arch.width
        self.widest_channels = max(inputs, outputs, 3, max(self.encoder.widths[0], arch.width) // 4)

    @classmethod
    def conflicts(cls, arch: Architecture, size: int) -> Iterator[Phrase]:
        if arch.shortcut == "dms":
            yield Phrase("takes {shortcut} or ms", shortcut="none")
        if size % cls.size_multiple:
            yield Phrase("needs a {size} that is a multiple of {}", cls.size_multiple)

    @torch.no_grad()
    def initialise(self, seed: int, name: str) -> None:
        """Every block starts as the identity, and the output as grey or as the input."""
        draw_weights(self, seed, name, kaiming=True)
        for layer in self.modules():
            if isinstance(layer, LightBlock | BasicBlock):
                layer.conv2.weight.zero_()
        for level in self.levels:
            level.up.sharp.weight.zero_()
            for linear in (level.features, level.bands, level.up.smooth):
                linear.weight.mul_(0.5**0.5)  # no ReLU halves their variance
        self.levels[0].up.smooth.weight.zero_()
        if self.filter is not None:
            self.filter.weight.zero_()

    def adam_parameters(self) -> list[nn.Parameter]:
        return [*self.levels[0].up.parameters()]

    def forward(self, x: Tensor) -> Tensor:
        x = self.before_filter(x)
        images = [x.contiguous(memory_format=torch.channels_last)]
        for _ in WIDTHS[1:]:
            images.append(block_means(images[-1], 2))
        features, output = self.encoder(images[0]), None
        for level in reversed(self.levels):
            output = level(features.pop(), images.pop(), output)
        assert output is not None
        return self._finished(output, x)

    def before_filter(self, x: Tensor) -> Tensor:
        """Put the denoised bands before the input's own, so that nothing is lost."""
        if self.denoiser is None:
            return x
        denoised = self.denoiser.before_filter(x.flatten(0, 1)[:, None])
        return torch.cat([denoised.reshape(x.shape), x], 1)

    def stages(self) -> list[Stage]:
        if self.denoiser is None:
            return self._own_stages()
        grid = self.size_multiple
        reach = -(-(self.denoiser.reach() or 0) // grid) * grid
        return following(Stage(self.before_filter, (0,), 1, grid, reach), self._own_stages())

    def _own_stages(self) -> list[Stage]:
        """The largest features cost less to compute twice than to hold."""
        encoder, levels = self.encoder, self.levels
        halve = partial(block_means, side=2)

        def first(x: Tensor) -> Tensor:
            return encoder.quarter_size(encoder.half_size(x))

        def last(x: Tensor, below: Tensor) -> Tensor:
            return self._finished(levels[0](encoder.half_size(x), x, below), x)

        return [
            Stage(first, (0,), 4, 4, 24),  # 1
            Stage(encoder.layer2, (1,), 8, 8, 32),  # 2
            Stage(encoder.layer3, (2,), 16, 16, 64),  # 3
            Stage(halve, (0,), 2, 2, 0),  # 4
            Stage(halve, (4,), 4, 4, 0),  # 5
            Stage(halve, (5,), 8, 8, 0),  # 6
            Stage(levels[3], (3, 6), 8, 16, 16 * levels[3].reach),  # 7
            Stage(levels[2], (2, 5, 7), 4, 8, 8 * levels[2].reach),  # 8
            Stage(levels[1], (1, 4, 8), 2, 4, 4 * levels[1].reach),  # 9
            Stage(last, (0, 9), 1, 2, 2 * levels[0].reach + 2),
        ]

    def _finished(self, output: Tensor, x: Tensor) -> Tensor:
        output = output.to(x.dtype)
        if self.adds_input:
            output = output + with_bands(x, output.shape[1])
        return output if self.filter is None else output + self.filter(x)

    def linear_gain(self) -> Tensor | None:
        weight = self.levels[0].bands.weight
        gain = None if self.filter is None else self.filter.weight.sum((2, 3))
        if gain is not None and self.denoiser is not None:
            return gain.unflatten(1, (2, -1)).sum(1)
        if not self.adds_input:
            return gain
        each_band = torch.eye(weight.shape[1], device=weight.device)[:, :, None, None]
        same = with_bands(each_band, self.levels[0].up.smooth.out_channels)[:, :, 0, 0].T
        return same if gain is None else same + gain

    def encoder_maps(self, x: Tensor) -> list[EncoderMap]:
        pairs = zip(self.encoder(self.before_filter(x)), self.levels, strict=True)
        return [EncoderMap(features, level.pono is not None) for features, level in pairs]
