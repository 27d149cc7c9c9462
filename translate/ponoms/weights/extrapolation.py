"""How a model carries values that lie far beyond those it was trained on."""

import torch
from torch import Tensor

from ponoms.data.domain import Domain
from ponoms.networks.architecture import Generator


def gain_beyond_range(generator: Generator, source: Domain, target: Domain) -> Tensor | None:
    """Give outputs × inputs, by which such values go around the network, pixel by pixel.

    None if the model has no linear way, or if it has learned in training what to do with them.
    """
    gain = generator.linear_gain()
    if gain is None or source.knows_far_values or target.labels:
        return None
    gain = gain[: target.channels].detach()
    if source.slices == 1:
        return gain
    middle = torch.zeros_like(gain)  # or a spot would be spread over the neighbouring slices
    middle[:, source.slices // 2] = gain.sum(1)
    return middle
