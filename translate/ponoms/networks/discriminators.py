"""Discriminators. Each returns a list of score maps, one for each scale that it looks at."""

from itertools import pairwise

from torch import Tensor, nn

from ponoms.layers.norms import make_norm
from ponoms.networks.blocks import CompiledUnit, reflecting_conv
from ponoms.networks.resampling import neighbour_mean
from ponoms.settings.choices import NormName


class PatchGAN(CompiledUnit):
    """Scores overlapping 70 px patches; below 32 px it has one down conv fewer."""

    def __init__(self, inputs: int, width: int, norm: NormName, size: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(inputs, width, 4, 2, 1), nn.LeakyReLU(0.2)]
        for stride in (2, 2, 1) if size >= 32 else (2, 1):
            conv = nn.Conv2d(width, 2 * width, 4, stride, 1)
            width *= 2
            layers += [conv, make_norm(norm, width), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, 1, 4, 1, 1))

    def forward(self, x: Tensor) -> list[Tensor]:
        return [self.layers(x)]


class MultiScaleDiscriminator(CompiledUnit):
    """MUNIT's and DRIT's: at three scales, four strided convs without a norm and a 1×1 head."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList()
        for _ in range(3):
            layers: list[nn.Module] = []
            for before, after in pairwise((inputs, width, 2 * width, 4 * width, 8 * width)):
                layers += [reflecting_conv(before, after, 4, 2), nn.LeakyReLU(0.2)]
            self.scales.append(nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 1)))

    def forward(self, x: Tensor) -> list[Tensor]:
        scores = []
        for index, scale in enumerate(self.scales):
            if index:
                x = neighbour_mean(x, 2)
            scores.append(scale(x))
        return scores
