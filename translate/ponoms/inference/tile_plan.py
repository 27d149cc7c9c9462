"""Cutting a generator into passes, each of which can run tile by tile.

The generator is traced into a graph of operations, of three kinds. Convs and upsampling look at a
neighbourhood. Whole-image norms need statistics of their entire input, so a pass ends before each.
All else must be known to act on each position alone.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from torch import Tensor, fx, nn

from ponoms.inference.operations import Tracer, module_halo, require_pointwise
from ponoms.layers.image_norms import WholeImageNorm
from ponoms.networks.architecture import Generator


@dataclass(frozen=True)
class Pass:
    stores: list[fx.Node]  # the maps that it writes, all of one size
    frees: list[fx.Node]  # the maps that no later pass reads


class TilePlan:
    def __init__(self, generator: Generator, probe: Tensor, *style: Tensor) -> None:
        """`probe` is any small input; running it shows each map's channels and scale."""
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
            require_pointwise(node, self.probed, self.maps)
            return None
        return module_halo(module, self.probed[node.all_input_nodes[0]], self.probed[node])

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
