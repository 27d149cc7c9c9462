"""The classifiers' backbones, from torchvision and timm, with a chosen norm."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torchvision import models
from torchvision.models.resnet import BasicBlock

from ponoms.layers import pono, swap_norms
from ponoms.study.config import ArchName, Variant

SMALL_IMAGES = 64  # up to here, ImageNet's strided stems would leave too few positions
Built = tuple[nn.Module, int]  # a network from images to vectors, and their length


def make_backbone(arch: ArchName, variant: Variant, channels: int, size: int) -> Built:
    """It is built with its usual norms first, so that all variants draw the same weights."""
    network, features = BACKBONES[arch](channels, size)
    if variant.pono:
        for block in network.modules():
            if isinstance(block, BasicBlock):  # on the block's input, so the shortcut has it too
                block.register_forward_pre_hook(_pono_first)
    return swap_norms(network, variant.norm), features


def _pono_first(block: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return pono(inputs[0])[0]


def _pooled(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _stem(like: nn.Conv2d, channels: int, small: bool = False) -> nn.Conv2d:
    kernel, stride, padding = (3, 1, 1) if small else (like.kernel_size, like.stride, like.padding)
    return nn.Conv2d(channels, like.out_channels, kernel, stride, padding, bias=False)  # type: ignore[arg-type]


def _resnet14(channels: int, size: int) -> Built:
    layers = [nn.Conv2d(channels, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    for before, after in ((16, 16), (16, 32), (32, 64)):
        stride = after // before
        projection = nn.Sequential(
            nn.Conv2d(before, after, 1, 2, bias=False), nn.BatchNorm2d(after)
        )
        layers += [BasicBlock(before, after, stride, projection if stride > 1 else None)]
        layers += [BasicBlock(after, after)]
    return _pooled(*layers), 64


def _resnet18(channels: int, size: int) -> Built:
    network = models.resnet18()
    network.conv1, network.fc = _stem(network.conv1, channels, size <= SMALL_IMAGES), nn.Identity()
    if size <= SMALL_IMAGES:
        network.maxpool = nn.Identity()
    return network, 512


def _densenet(build: Callable[[], models.DenseNet]) -> Callable[[int, int], Built]:
    def make(channels: int, size: int) -> Built:
        network = build()
        layers = network.features
        # On small images it keeps its pooling, which halves them once.
        layers.conv0 = _stem(layers.conv0, channels, size <= SMALL_IMAGES)
        return _pooled(layers, nn.ReLU()), network.classifier.in_features

    return make


def _vgg16(channels: int, size: int) -> Built:
    layers = models.vgg.make_layers(models.vgg.cfgs["D"], batch_norm=True)
    layers[0] = _stem(layers[0], channels)
    return _pooled(layers), 512


def _with_norms(layers: nn.Module) -> nn.Module:
    for name, conv in list(layers.named_modules()):
        if isinstance(conv, nn.Conv2d):
            layers.set_submodule(name, nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels)))
    return layers


def _alexnet(channels: int, size: int) -> Built:
    network = models.alexnet()
    network.features[0] = _stem(network.features[0], channels)
    network.features, network.classifier[-1] = _with_norms(network.features), nn.Identity()
    return network, 4096


def _squeezenet(channels: int, size: int) -> Built:
    layers = models.squeezenet1_1().features
    layers[0] = _stem(layers[0], channels)
    return _pooled(_with_norms(layers)), 512


def _vit(channels: int, size: int) -> Built:
    import timm

    shape: dict[str, Any] = {
        "img_size": size,
        "patch_size": min(size // 8, 16),
        "in_chans": channels,
    }
    return timm.create_model("vit_tiny_patch16_224", num_classes=0, **shape), 192


BACKBONES: dict[ArchName, Callable[[int, int], Built]] = {
    "resnet14": _resnet14,
    "resnet18": _resnet18,
    "densenet": _densenet(models.densenet121),
    "densenet121": _densenet(models.densenet121),
    "densenet201": _densenet(models.densenet201),
    "vgg16": _vgg16,
    "alexnet": _alexnet,
    "squeezenet": _squeezenet,
    "vit": _vit,
}
SMALLEST_SIZES: dict[ArchName, int] = {"alexnet": 64, "squeezenet": 64}
