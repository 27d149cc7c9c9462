"""Running a generator with whole-image norms in bounded memory, with the whole-image result."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from torch import Tensor, fx

from ponoms.basics.progress import progress_bar
from ponoms.inference.scratch import StoredMap, require_space
from ponoms.inference.tile_plan import TilePlan
from ponoms.layers.image_norms import WholeImageNorm
from ponoms.media.picture import Window

SMALLEST_TILE = 16  # of any map; below that the halos would be most of the work


class TiledRun:
    """Pass by pass, with its maps in scratch files."""

    def __init__(
        self, plan: TilePlan, read_image: Callable[[Window], Tensor], height: int, width: int
    ) -> None:
        self.plan, self.read_image, self.size = plan, read_image, (height, width)
        self.device = plan.probed[plan.image].device
        self.stored: dict[fx.Node, StoredMap] = {}

    def tiles(self, tile: int, scratch: Path) -> Iterator[tuple[Window, Tensor]]:
        """Go through the network pass by pass, then yield the tiles of its output."""
        plan = self.plan
        require_space(scratch, plan.scratch_bytes(math.prod(self.size)))
        maps: dict[fx.Node, StoredMap] = {}
        try:
            with progress_bar(len(plan.passes) + 1, "Tiling", "pass", leave=False) as bar:
                for step in plan.passes:
                    for node in step.stores:
                        maps[node] = StoredMap(scratch, plan.channels(node), self._size(node)[1])
                    for window in self._windows(step.stores[0], tile):
                        known: dict[Any, Any] = {}
                        for node in step.stores:
                            maps[node].write(window, self._value(node, window, known))
                    for node in step.frees:
                        maps.pop(node).file.close()
                    self.stored = dict(maps)
                    bar.update()
                for window in self._windows(plan.result, tile):
                    yield window, self._value(plan.result, window, {})
        finally:
            for stored in maps.values():
                stored.file.close()

    def _value(self, node: fx.Node, window: Window, known: dict[Any, Any]) -> Any:
        """A window of a map: read if it is stored, else computed from windows of its inputs."""
        plan = self.plan
        if node not in plan.maps:
            return plan.probed[node]
        if node is plan.image:
            return self.read_image(window)
        if node in self.stored:
            return self.stored[node].read(window).to(self.device)
        module, source = plan.module(node), node.all_input_nodes[0]
        if isinstance(module, WholeImageNorm):
            statistics = self.stored[source].statistics()
            return module.given(self._value(source, window, known), *statistics)
        if module is not None and (halo := plan.halos[node]) is not None:
            ratio = plan.scale(node) / plan.scale(source)
            rows, columns = (
                range(
                    max(math.floor(span.start / ratio) - halo, 0),
                    min(math.ceil(span.stop / ratio) + halo, length),
                )
                for span, length in zip(window, self._size(source), strict=True)
            )
            # The layer pads the window as if it were the image; that spoils only the halo.
            wide = module(self._value(source, (rows, columns), known))
            top = window[0].start - int(rows.start * ratio)
            left = window[1].start - int(columns.start * ratio)
            return wide[:, :, top : top + len(window[0]), left : left + len(window[1])]
        if (node, window) in known:
            return known[node, window]
        arguments, keywords = fx.map_arg(
            (node.args, node.kwargs), lambda other: self._value(other, window, known)
        )
        value = getattr(plan.interpreter, node.op)(node.target, arguments, keywords)
        if isinstance(value, tuple):  # its parts are asked for one by one
            known[node, window] = value
        return value

    def _size(self, node: fx.Node) -> list[int]:
        return [int(length * self.plan.scale(node)) for length in self.size]

    def _windows(self, node: fx.Node, tile: int) -> list[Window]:
        return _windows(self._size(node), max(int(tile * self.plan.scale(node)), SMALLEST_TILE))


def _windows(size: Sequence[int], side: int) -> list[Window]:
    rows, columns = (
        [range(start, min(start + side, length)) for start in range(0, length, side)]
        for length in size
    )
    return list(product(rows, columns))
