"""The light generator's encoder: ResNet-18 up to its third stage, without its batch norms."""

from contextlib import suppress
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ponoms.networks.blocks import CompiledUnit, replicating_conv
from ponoms.networks.colour import ImageNetInput
from ponoms.networks.pretrained import load_frozen

REPOSITORY = "timm/resnet18.a1_in1k"
FILE_SETTING = "resnet18_weights"
IMAGENET_WIDTH = 64
IMAGENET_GAIN = 0.6  # brings the features' spread near 1, for the twin without PONO as well


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        halves = outputs > inputs
        self.conv1 = replicating_conv(inputs, outputs, 3, 2 if halves else 1)
        self.conv2 = replicating_conv(outputs, outputs, 3)
        self.downsample = nn.Conv2d(inputs, outputs, 1) if halves else None

    def forward(self, x: Tensor) -> Tensor:
        # Not a stride: oneDNN crashes in a narrow, strided, channels-last 1×1 conv's backward pass.
        skip = x if self.downsample is None else self.downsample(x[:, :, ::2, ::2])
        return self.conv2(self.conv1(x).relu_()).add_(skip).relu_()


class LightEncoder(CompiledUnit):
    """Gives features at 1/2, 1/4, 1/8 and 1/16 of the size. Its names are timm's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widths = (width, width, 2 * width, 4 * width)
        self.prepare = ImageNetInput()
        self.conv1 = replicating_conv(3, width, 7, 2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(BasicBlock(before, after), BasicBlock(after, after))
            for before, after in pairwise(self.widths)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        half = self.half_size(x)
        quarter = self.quarter_size(half)
        eighth = self.layer2(quarter)
        return [half, quarter, eighth, self.layer3(eighth)]

    def half_size(self, x: Tensor) -> Tensor:
        return self.conv1(self.prepare(x).contiguous(memory_format=torch.channels_last)).relu_()

    def quarter_size(self, half: Tensor) -> Tensor:
        return self.layer1(functional.max_pool2d(half, 3, 2, 1))


def imagenet_encoder(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """A `LightEncoder`'s tensors from timm's or torchvision's, each norm folded into its conv."""
    encoder, folded = LightEncoder(IMAGENET_WIDTH), {}
    with suppress(LookupError, TypeError, RuntimeError):  # another network's; refused below
        for name, layer in encoder.named_modules():
            if not isinstance(layer, nn.Conv2d):
                continue
            joined = name.endswith("downsample")
            conv, norm = (
                (f"{name}.0", f"{name}.1") if joined else (name, name.replace("conv", "bn"))
            )
            keys = ("running_mean", "running_var", "weight", "bias")
            mean, variance, scale, shift = (published[f"{norm}.{key}"] for key in keys)
            weight, bias = fuse_conv_bn_weights(
                published[f"{conv}.weight"], None, mean, variance, 1e-5, scale, shift
            )
            # ReLUs pass a factor on, so scaling the stem and every bias scales all features.
            folded[f"{name}.weight"] = weight * (IMAGENET_GAIN if layer is encoder.conv1 else 1)
            folded[f"{name}.bias"] = bias * IMAGENET_GAIN
    load_frozen(encoder, folded, REPOSITORY, FILE_SETTING)
    return encoder.state_dict()
