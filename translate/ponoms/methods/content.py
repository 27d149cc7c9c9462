"""The terms that keep an unpaired output true to its input, where no cycle or PatchNCE does."""

from torch import Tensor
from torch.nn.functional import mse_loss

from ponoms.methods.adversary import View
from ponoms.methods.step_tools import Losses
from ponoms.networks.colour import with_bands
from ponoms.networks.dino import self_similarity

SELF_SIMILARITY_WEIGHTS = {"self_similarity": 20.0, "pixel": 0.7}


def self_similarity_losses(source: Tensor, fake: Tensor, view: View) -> Losses:
    """Places that look alike to DINOv2 must still do so, and pixels move only for a reason."""
    assert view.fake_tokens is not None and view.source_tokens is not None
    after, before = self_similarity(view.fake_tokens), self_similarity(view.source_tokens)
    return {
        "self_similarity": mse_loss(after, before),
        "pixel": mse_loss(fake, with_bands(source, fake.shape[1])),
    }
