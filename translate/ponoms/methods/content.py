"""The terms that keep an unpaired output true to its input, where no cycle or PatchNCE does."""

from torch import Tensor
from torch.nn.functional import mse_loss

from ponoms.methods.adversary import View
from ponoms.methods.step_tools import Losses
from ponoms.networks.colour import with_bands
from ponoms.networks.dino import self_similarity
from ponoms.networks.generators import GENERATORS
from ponoms.networks.resampling import block_means
from ponoms.settings.recipe import Recipe

FAINT_CHANGE = 0.06  # 8 grey levels: a change of that much counts half
PATCH = 4
FREE_SHARE = 0.2  # of a run. The price then rises for as long, or nothing would ever change.


def self_similarity_weights(recipe: Recipe) -> dict[str, float]:
    if recipe.content != "self_similarity":
        return {}
    if GENERATORS[recipe.generator].can_add_input:
        return {"self_similarity": 20.0, "pixel": 0.35, "changed_area": 0.35}
    # The others draw every pixel anew, so they can leave no area as it is.
    return {"self_similarity": 20.0, "pixel": 2.0, "changed_area": 0.0}


def self_similarity_losses(source: Tensor, fake: Tensor, view: View, progress: Tensor) -> Losses:
    """Places that look alike to DINOv2 must still do so, and pixels move only for a reason."""
    assert view.fake_tokens is not None and view.source_tokens is not None
    after, before = self_similarity(view.fake_tokens), self_similarity(view.source_tokens)
    source = with_bands(source, fake.shape[1])
    return {
        "self_similarity": mse_loss(after, before),
        "pixel": mse_loss(fake, source),
        "changed_area": changed_area(source, fake) * (progress / FREE_SHARE - 1).clamp(0, 1),
    }


def changed_area(source: Tensor, fake: Tensor) -> Tensor:
    """Roughly the share of the image that changed, by whatever amount. So a place is either left
    as it is or changed in earnest, and a slight tint does not pay."""
    change = block_means((fake.float() - source).abs().mean(1, keepdim=True), PATCH)
    return (change / (change + FAINT_CHANGE)).mean()
