"""Putting any norm of the table into an existing model."""

from typing import TypeVar

from torch import Tensor, nn

from ponoms.layers.bcn import BatchChannelNorm2d
from ponoms.layers.image_norms import GroupNorm
from ponoms.layers.norms import make_norm
from ponoms.settings.choices import NormName

Network = TypeVar("Network", bound=nn.Module)


class AnyShape(nn.Module):
    """Applies an image norm to tokens or vectors: all axes but batch and channels are positions.

    For BCN on tokens, the batch branch so runs over batch and tokens, and the layer branch over
    tokens and embedding.
    """

    def __init__(self, norm: nn.Module, channel_axis: int) -> None:
        super().__init__()
        self.norm, self.channel_axis = norm, channel_axis

    def forward(self, x: Tensor) -> Tensor:
        moved = x.movedim(self.channel_axis, 1)
        maps = moved.reshape(*moved.shape[:2], -1, 1)
        return self.norm(maps).reshape(moved.shape).movedim(1, self.channel_axis)


def swap_norms(model: Network, norm: NormName) -> Network:
    """Replace every norm in the model, in place, with a fresh one of that name; return the model.

    A `LayerNorm` over tokens stays as it is for "layer". Vectors have no positions for "instance"
    to work on, so a `BatchNorm1d` becomes "layer" then.
    """
    make_norm(norm, 1)  # refuses an unknown name even where there is nothing to replace
    reference = next(model.parameters(), None)
    for name, old in list(model.named_children()):
        new = _replacement(old, norm)
        if new is None:
            swap_norms(old, norm)
            continue
        if isinstance(getattr(old, "act", None), nn.Module):  # timm joins these to its norms
            new = nn.Sequential(new, old.get_submodule("drop"), old.get_submodule("act"))
        if reference is not None:
            new.to(reference.device, reference.dtype)
        setattr(model, name, new.train(old.training))
    return model


def _replacement(old: nn.Module, norm: NormName) -> nn.Module | None:
    if isinstance(old, nn.BatchNorm2d | nn.InstanceNorm2d):
        return make_norm(norm, old.num_features)
    if isinstance(old, BatchChannelNorm2d):
        return make_norm(norm, len(old.iota))
    if isinstance(old, GroupNorm):
        return make_norm(norm, old.channels)
    if isinstance(old, nn.BatchNorm1d):
        return AnyShape(make_norm("layer" if norm == "instance" else norm, old.num_features), 1)
    if isinstance(old, nn.SyncBatchNorm | nn.BatchNorm3d):
        return AnyShape(make_norm(norm, old.num_features), 1)
    if isinstance(old, nn.GroupNorm):
        return AnyShape(make_norm(norm, old.num_channels), 1)
    if isinstance(old, nn.LayerNorm) and len(old.normalized_shape) == 1:
        # timm's and torchvision's LayerNorm2d take channels first.
        if type(old).__name__.endswith("2d"):
            return make_norm(norm, old.normalized_shape[0])
        if norm != "layer":
            return AnyShape(make_norm(norm, old.normalized_shape[0]), -1)
    return None
