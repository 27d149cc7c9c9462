"""Cutting a generator into passes, each of which can run tile by tile.

The generator is traced into a graph of operations, of three kinds. Convs and upsampling look at a
neighbourhood. Whole-image norms need statistics of their entire input, so a pass ends before each.
All else must be known to act on each position alone; what is not known is refused.
"""

import math
import operator
import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor, fx, nn

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.inference.cpu_layers import NarrowConv, PointwiseConv, WinogradConv
from ponoms.layers import PONO
from ponoms.layers.image_norms import WholeImageNorm
from ponoms.layers.norms import BATCH_NORMS
from ponoms.layers.style import AppendStyle
from ponoms.networks.architecture import Generator

# Exact types, since a subclass may do anything.
CONVS = (nn.Conv2d, WinogradConv, NarrowConv, PointwiseConv)
POINTWISE_MODULES = (PONO, AppendStyle, nn.Identity, nn.ReLU, nn.LeakyReLU, nn.Dropout)
POINTWISE_CALLS = (operator.add, operator.sub, operator.mul, "relu", "tanh", "type_as")


class CannotTile(PonomsError):
    def __init__(self, cause: str) -> None:
        remedy = Phrase("Drop {tile}, or use {resize}.")
        super().__init__(f"this generator cannot be tiled exactly ({cause})", remedy)


class Tracer(fx.Tracer):
    """Tracing patches every module of the process, so other threads' calls are let through."""

    ONE_AT_A_TIME = threading.Lock()

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()

    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self.thread:
            return forward(*args, **kwargs)
        return super().call_module(m, forward, args, kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if threading.get_ident() != self.thread:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        ours = isinstance(m, WholeImageNorm) or type(m) in (*CONVS, *POINTWISE_MODULES)
        return ours or super().is_leaf_module(m, module_qualified_name)


@dataclass(frozen=True)
class Pass:
    stores: list[fx.Node]  # the maps that it writes, all of one size
    frees: list[fx.Node]  # the maps that no later pass reads


class TracedGenerator:
    def __init__(self, generator: Generator, probe: Tensor, *style: Tensor) -> None:
        """`probe` is any small input; running it shows each map's channels and scale."""
        with Tracer.ONE_AT_A_TIME:
            self.graph = Tracer().trace(generator)
        self.interpreter = fx.Interpreter(generator, False, self.graph)
        self.interpreter.run(probe, *style)
        self.probed: dict[fx.Node, Any] = dict(self.interpreter.env)
        self._probe_height = probe.shape[2]
        self.image, *operations, output = self.graph.nodes
        (self.result,) = output.all_input_nodes
        self.maps = {self.image}  # all other nodes are constants, such as the style's
        for node in self.graph.nodes:
            if self.maps.intersection(node.all_input_nodes):
                self.maps.add(node)
        self.halos = {node: self._halo(node) for node in operations if node in self.maps}
        self.passes = self._passes()

    def module(self, node: fx.Node) -> nn.Module | None:
        return self.interpreter.fetch_attr(str(node.target)) if node.op == "call_module" else None

    def channels(self, node: fx.Node) -> int:
        return self.probed[node].shape[1]

    def scale(self, node: fx.Node) -> Fraction:
        """The map's size as a share of the image's."""
        return Fraction(self.probed[node].shape[2], self._probe_height)

    def scratch_bytes(self, pixels: int) -> int:
        """The most that the stored maps take at any one time."""
        held = peak = Fraction(0)
        for step in self.passes:
            held += sum(self.channels(node) * self.scale(node) ** 2 for node in step.stores)
            peak = max(peak, held)
            held -= sum(self.channels(node) * self.scale(node) ** 2 for node in step.frees)
        return int(peak * pixels * 4)

    def reach(self) -> int:
        """In image pixels, if the norms' statistics were constants."""
        reaches = {self.image: Fraction(0)}
        for node, halo in self.halos.items():
            own = halo / self.scale(node.all_input_nodes[0]) if halo else 0
            reaches[node] = own + max(reaches[n] for n in node.all_input_nodes if n in self.maps)
        return math.ceil(reaches[self.result])

    def _halo(self, node: fx.Node) -> int | None:
        """How far around its input an operation looks; None if it acts on each position alone."""
        module = self.module(node)
        if module is None:
            _require_pointwise(node, self.probed, self.maps)
            return None
        return _module_halo(module, self.probed[node.all_input_nodes[0]], self.probed[node])

    def _passes(self) -> list[Pass]:
        groups: list[list[fx.Node]] = []
        stored = {self.image}
        for node in self.graph.nodes:
            if node not in self.maps or node in stored:
                continue
            feeds_norm = any(isinstance(self.module(user), WholeImageNorm) for user in node.users)
            if isinstance(self.probed[node], tuple):  # PONO's three results, in one pass
                groups.append(list(node.users))
            elif feeds_norm or len(node.users) > 1:  # stored, so as not to be computed again
                groups.append([node])
            stored.update(*groups[-1:])

        def sources(node: fx.Node) -> set[fx.Node]:
            inputs = [other for other in node.all_input_nodes if other in self.maps]
            return set().union(
                *({other} if other in stored else sources(other) for other in inputs)
            )

        last_reader = {
            source: index
            for index, group in enumerate([*groups, [self.result]])
            for source in sources(group[0]) - {self.image}
        }
        return [
            Pass(group, [node for node, last in last_reader.items() if last == index])
            for index, group in enumerate(groups)
        ]


def _module_halo(module: nn.Module, source: Tensor, result: Any) -> int | None:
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


def _require_pointwise(node: fx.Node, values: dict[fx.Node, Any], maps: set[fx.Node]) -> None:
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
