"""How much of an image an unpaired model changes, and what that costs."""

from torch import Tensor

from ponoms.networks.resampling import block_means

FAINT_CHANGE = 0.06  # 8 grey levels: a change of that much counts half
PATCH = 4
FREE_SHARE, MOST_FREE_STEPS = 0.2, 200


def patch_changes(source: Tensor, fake: Tensor) -> Tensor:
    return block_means((fake.float() - source).abs().mean(1, keepdim=True), PATCH)


def changed_area(source: Tensor, fake: Tensor) -> Tensor:
    """Roughly the share of each image that changed, by whatever amount. So a place is either left
    as it is or changed in earnest, and a slight tint does not pay."""
    change = patch_changes(source, fake)
    return (change / (change + FAINT_CHANGE)).mean((1, 2, 3))


def area_price(step: int, steps: int) -> float:
    """Change is free at first, or nothing would ever change. Its price then rises for as long."""
    free_steps = min(FREE_SHARE * steps, MOST_FREE_STEPS)
    return min(max(step / free_steps - 1, 0), 1)
