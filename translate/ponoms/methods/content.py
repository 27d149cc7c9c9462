"""The terms that keep an unpaired output true to its input, where no cycle or PatchNCE does."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ponoms.methods.adversary import View
from ponoms.methods.changed_area import changed_area
from ponoms.methods.step_tools import Losses
from ponoms.networks.colour import with_bands
from ponoms.networks.dino import self_similarity
from ponoms.networks.generators import GENERATORS
from ponoms.settings.recipe import Recipe


def self_similarity_weights(recipe: Recipe) -> dict[str, float]:
    if recipe.content != "self_similarity":
        return {}
    if GENERATORS[recipe.generator].can_add_input:
        return {"self_similarity": 20.0, "pixel": 0.35, "changed_area": 0.35, "stray_change": 10.0}
    # The others draw every pixel anew, so they can leave no area as it is.
    return {"self_similarity": 20.0, "pixel": 2.0, "changed_area": 0.0}


def self_similarity_losses(source: Tensor, fake: Tensor, view: View, price: Tensor) -> Losses:
    """Places that look alike to DINOv2 must still do so, and pixels move only for a reason."""
    assert view.fake_tokens is not None and view.source_tokens is not None
    after, before = self_similarity(view.fake_tokens), self_similarity(view.source_tokens)
    source = with_bands(source, fake.shape[1])
    area = changed_area(source, fake).mean()
    return {
        "self_similarity": mse_loss(after, before),
        "pixel": mse_loss(fake, source),
        "changed_area": torch.lerp(area.detach(), area, price),  # the log gets the area itself
    }
