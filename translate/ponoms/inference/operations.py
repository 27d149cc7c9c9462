"""How far each operation of a traced generator looks. What is not listed here is refused."""

import math
import operator
from typing import Any

import torch
from torch import Tensor, fx, nn

from ponoms.basics.errors import PonomsError
from ponoms.inference.cpu_layers import NarrowConv, WinogradConv
from ponoms.layers import PONO
from ponoms.layers.image_norms import WholeImageNorm
from ponoms.layers.norms import BATCH_NORMS
from ponoms.layers.style import AppendStyle

# Exact types, since a subclass may do anything.
CONVS = (nn.Conv2d, WinogradConv, NarrowConv)
POINTWISE_MODULES = (PONO, AppendStyle, nn.Identity, nn.ReLU, nn.LeakyReLU, nn.Dropout)
POINTWISE_CALLS = (operator.add, operator.sub, operator.mul, "relu", "tanh", "type_as")


class CannotTile(PonomsError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"this generator cannot be tiled exactly ({cause}); drop --tile, or use --resize"
        )


class Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        ours = isinstance(m, WholeImageNorm) or type(m) in (*CONVS, *POINTWISE_MODULES)
        return ours or super().is_leaf_module(m, module_qualified_name)


def module_halo(module: nn.Module, source: Tensor, result: Any) -> int | None:
    """How many positions around a window of `source` the module reads; None if it is pointwise."""
    kind = type(module)
    if kind in POINTWISE_MODULES or isinstance(module, WholeImageNorm):
        return None
    if isinstance(module, BATCH_NORMS) and module.track_running_stats:
        return None
    layer: Any = module
    if kind in CONVS and _is_even(layer, result, source):
        stride = layer.stride[0]
        return math.ceil(_overhang(layer) / stride) * stride  # a window starts where a stride does
    if kind is nn.ConvTranspose2d and _is_even(layer, source, result):
        return max(math.ceil(_overhang(layer) / layer.stride[0]), 1)
    doubles = kind is nn.Upsample and layer.scale_factor == 2 and not layer.align_corners
    if doubles and layer.mode in ("nearest", "bilinear"):
        return 1
    raise CannotTile(f"it has a {module}")


def require_pointwise(node: fx.Node, values: dict[fx.Node, Any], maps: set[fx.Node]) -> None:
    """For a function or method that takes a map. `values` holds each node's result on a probe."""
    arguments: Any = fx.map_arg(node.args, values.__getitem__)
    if node.target is operator.getitem:
        whole, index = arguments
        of_channels = isinstance(index, tuple) and all(type(part) is slice for part in index)
        known = isinstance(whole, tuple) or (of_channels and len(index) <= 2)
    elif node.target is torch.cat:
        known = arguments[1:] == (1,) and maps.issuperset(node.all_input_nodes)
    elif node.target in POINTWISE_CALLS:
        constants = [values[other] for other in node.all_input_nodes if other not in maps]
        # A constant with a height or a width would differ from place to place.
        known = node.target == "type_as" or all(x.shape[-2:].numel() == 1 for x in constants)
    else:
        known = False
    if not known:
        raise CannotTile(f"it calls {getattr(node.target, '__name__', node.target)}")


def _is_even(conv: Any, coarse: Tensor, fine: Tensor) -> bool:
    """Whether it pads locally, and just enough to change both sides by one whole stride."""
    if isinstance(conv.padding, str) or conv.padding_mode == "circular":
        return False
    stride = conv.stride[0]
    sizes = tuple(stride * length for length in coarse.shape[2:])
    return conv.stride[1] == stride and sizes == fine.shape[2:]


def _overhang(conv: Any) -> int:
    axes = zip(conv.kernel_size, conv.dilation, conv.padding, strict=True)
    return max(max(pad, dilation * (kernel - 1) - pad) for kernel, dilation, pad in axes)
