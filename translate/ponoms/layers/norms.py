"""The one table from a norm's name to its layer."""

import math
from collections.abc import Callable

from torch import nn

from ponoms.layers.bcn import BatchChannelNorm2d
from ponoms.layers.image_norms import GroupNorm
from ponoms.settings.choices import NormName

CHANNELS_PER_GROUP = 4

NORMS: dict[NormName, Callable[[int], nn.Module]] = {
    "batch": nn.BatchNorm2d,
    "syncbatch": nn.SyncBatchNorm,  # plain batch norm unless several processes train
    "instance": lambda channels: GroupNorm(channels, channels, affine=False),
    "layer": lambda channels: GroupNorm(1, channels),
    "group": lambda channels: GroupNorm(
        channels // math.gcd(channels, CHANNELS_PER_GROUP), channels
    ),
    "bcn": BatchChannelNorm2d,
    "none": nn.Identity,
}

BATCH_NORMS = (nn.BatchNorm2d, nn.SyncBatchNorm)


def make_norm(name: NormName, channels: int) -> nn.Module:
    if name not in NORMS:
        raise ValueError(f"Unknown norm {name!r}; choose from {', '.join(NORMS)}.")
    return NORMS[name](channels)


def mixes_samples(network: nn.Module) -> bool:
    """Whether, in training, one sample's result depends on the others in its batch."""
    return any(isinstance(module, BATCH_NORMS) for module in network.modules())


def use_own_statistics(network: nn.Module) -> None:
    """Make each batch norm normalise every image by itself, as it does in training at batch 1."""
    for name, module in list(network.named_modules()):
        if isinstance(module, BATCH_NORMS):
            replacement = GroupNorm(module.num_features, module.num_features)
            replacement.weight, replacement.bias = module.weight, module.bias
            network.set_submodule(name, replacement.train(module.training))
