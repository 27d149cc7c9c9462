"""Initial weights that depend only on the seed and on each layer's name."""

import zlib

import torch
from torch import nn

from ponoms.layers.norms import BATCH_NORMS


@torch.no_grad()
def draw_weights(network: nn.Module, seed: int, name: str, kaiming: bool = False) -> None:
    """N(0, 0.02), or Kaiming's. Twins start equal even where one of them has more layers."""
    for path, layer in network.named_modules(prefix=name):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            centre = 0.0
        elif isinstance(layer, BATCH_NORMS) and layer.affine:
            centre = 1.0
        else:
            continue
        random = torch.Generator().manual_seed(zlib.crc32(f"{seed} {path}".encode()))
        if kaiming and layer.weight.ndim > 1:
            nn.init.kaiming_normal_(layer.weight, generator=random)
        else:
            nn.init.normal_(layer.weight, centre, 0.02, generator=random)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
