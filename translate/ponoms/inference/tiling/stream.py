"""Running a generator's stages down a band of an image, with the whole-image result.

Overlapping tiles would compute most pixels twice, since the deepest stage sees far. Here each
stage keeps the last rows of its map for the next window, so only its own short reach is repeated.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.media.raster import Size, Window
from ponoms.networks.architecture import Stage


class MapWindow(NamedTuple):
    """A part of a feature map. Its window is in image pixels."""

    values: Tensor
    window: Window
    stride: int

    def at(self, window: Window) -> Tensor:
        rows, columns = (
            slice((span.start - own.start) // self.stride, (span.stop - own.start) // self.stride)
            for span, own in zip(window, self.window, strict=True)
        )
        return self.values[:, :, rows, columns]


class Stream:
    """Any windows may be asked for; it is quickest if each lies right below the one before."""

    def __init__(
        self, stages: list[Stage], read: Callable[[Window], Tensor], size: Size, side: int
    ) -> None:
        self.stages = dict(enumerate([Stage(read, (), 1, 1, 0), *stages]))
        self.size, self.side = size, side
        self.kept: dict[int, MapWindow] = {}

    def window(self, window: Window) -> Tensor:
        last, maps = len(self.stages) - 1, dict[int, MapWindow]()
        plan = self._plan({last: window})
        for number, (needed, fresh) in sorted(plan.items()):
            maps[number] = self._extended(number, needed, fresh, maps)
            for earlier in [*maps]:
                users = [n for n in plan if earlier in self.stages[n].inputs]
                if users and max(users) == number:
                    top = min(plan[n][0][0].stop - self.stages[n].reach for n in users)
                    self._keep(earlier, maps.pop(earlier), top)
        return maps[last].at(window)

    def _plan(self, wanted: dict[int, Window]) -> dict[int, tuple[Window, range]]:
        """From the result backwards: each map's window, and its rows that were not kept."""
        plan = {}
        for number, stage in reversed(self.stages.items()):
            if number not in wanted:
                continue
            rows, columns = needed = self._widened(wanted[number], 0, stage.grid)
            if (kept := self.kept.get(number)) and _goes_on(kept.window, needed):
                rows = range(min(kept.window[0].stop, rows.stop), rows.stop)
            plan[number] = needed, rows
            for source in stage.inputs if rows else ():
                wide = self._widened((rows, columns), stage.reach, stage.grid)
                wanted[source] = _around(wide, wanted.get(source, wide))
        return plan

    def _extended(
        self, number: int, needed: Window, fresh: range, maps: dict[int, MapWindow]
    ) -> MapWindow:
        stage, whole = self.stages[number], None
        for window, values in self._pieces(number, needed, fresh, maps):
            if whole is None:
                whole = _empty(values, needed, stage.stride)
            whole.at(window).copy_(values)
        assert whole is not None
        return whole

    def _pieces(
        self, number: int, needed: Window, fresh: range, maps: dict[int, MapWindow]
    ) -> Iterator[tuple[Window, Tensor]]:
        """Narrow ones where the maps are large, which bounds the memory within a stage."""
        stage, (rows, columns) = self.stages[number], needed
        if old := range(rows.start, fresh.start):
            yield (old, columns), self.kept.pop(number).at((old, columns))
        count = -(-len(columns) // (self.side * max(stage.grid // 8, 1)))
        width = -(-len(columns) // (count * stage.grid)) * stage.grid
        for start in range(0, len(columns), width) if fresh else ():
            window = fresh, columns[start : start + width]
            # The stage pads this as if it were the image, which spoils only its reach.
            wide = self._widened(window, stage.reach, stage.grid)
            inputs: list[Any] = [maps[source].at(wide) for source in stage.inputs] or [wide]
            yield window, MapWindow(stage.run(*inputs), wide, stage.stride).at(window)

    def _keep(self, number: int, part: MapWindow, top: int) -> None:
        (rows, columns), grid = part.window, self.stages[number].grid
        tail = range(min(max(top // grid * grid, rows.start), rows.stop), rows.stop), columns
        self.kept[number] = _empty(part.values, tail, part.stride)
        self.kept[number].values.copy_(part.at(tail))

    def _widened(self, window: Window, reach: int, grid: int) -> Window:
        rows, columns = (
            range(
                max((span.start - reach) // grid * grid, 0),
                min(-(-(span.stop + reach) // grid) * grid, length),
            )
            for span, length in zip(window, self.size, strict=True)
        )
        return rows, columns


def _empty(like: Tensor, window: Window, stride: int) -> MapWindow:
    """Channels last. NumPy asks the system for huge pages, which are far quicker to fill."""
    shape = (len(like), len(window[0]) // stride, len(window[1]) // stride, like.shape[1])
    values = torch.from_numpy(np.empty(shape, np.float32)) if like.is_cpu else like.new_empty(shape)
    return MapWindow(values.permute(0, 3, 1, 2), window, stride)


def _goes_on(kept: Window, needed: Window) -> bool:
    as_wide = kept[1].start <= needed[1].start and needed[1].stop <= kept[1].stop
    return as_wide and needed[0].start in kept[0]


def _around(first: Window, second: Window) -> Window:
    rows, columns = (
        range(min(a.start, b.start), max(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )
    return rows, columns
