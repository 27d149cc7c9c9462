import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    """Statistics lose too much in half precision; float64 stays float64."""
    return x.to(torch.promote_types(x.dtype, torch.float32))
