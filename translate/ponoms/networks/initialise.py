"""Initial weights that depend only on the seed and on each layer's name."""

import zlib

import torch
from torch import nn

from ponoms.choices import OptimizerName
from ponoms.layers.norms import BATCH_NORMS
from ponoms.networks.architecture import Generator


@torch.no_grad()
def initialise(
    network: nn.Module, seed: int, shaped: bool = False, optimizer: OptimizerName = "adam"
) -> None:
    """Draw N(0, 0.02) weights, or Kaiming's in a generator that asks for them. Twins start equal
    even where one of them has more layers. With `shaped`, each generator then adjusts its own,
    to suit the optimiser."""
    generators = [module for module in network.modules() if isinstance(module, Generator)]
    kaiming = {layer for each in generators if each.kaiming for layer in each.modules()}
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            centre = 0.0
        elif isinstance(layer, BATCH_NORMS) and layer.affine:
            centre = 1.0
        else:
            continue
        if layer in kaiming:
            # Both domains start from one content space. Unrelated ones often settle on negatives
            # of each other, which no loss of MUNIT or DRIT objects to.
            name = name.replace("b_to_a", "a_to_b")
        random = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
        if layer in kaiming and layer.weight.ndim > 1:
            nn.init.kaiming_normal_(layer.weight, generator=random)
        else:
            nn.init.normal_(layer.weight, centre, 0.02, generator=random)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    if shaped:
        for generator in generators:
            generator.shape_initial_weights(optimizer)
