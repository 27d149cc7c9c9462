"""A term against outputs that all take the data's average colour."""

from torch import Tensor
from torch.linalg import vector_norm


def tint_energy(fake: Tensor, real: Tensor) -> Tensor:
    """The energy score (Gneiting and Raftery, 2007) of the images' tints.

    Where the input does not tell the tint, L1 is least for the median one, and a discriminator only
    chases it around. This is least when the outputs' tints are spread as the targets' are.
    """
    of_fake, of_real = _tints(fake), _tints(real)
    error, spread = (vector_norm(of_fake - x, dim=1) for x in (of_real, of_fake.roll(1, 0)))
    return (error - spread / 2).mean()


def _tints(images: Tensor) -> Tensor:
    """Each band's mean, less the mean of those."""
    means = images.float().mean((2, 3))
    return means - means.mean(1, keepdim=True)
