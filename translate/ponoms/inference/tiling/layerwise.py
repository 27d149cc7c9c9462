"""Running a generator with whole-image norms pass by pass, with its maps in scratch files."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.basics.progress import progress_bar
from ponoms.inference.tiling.tracing import TracedGenerator
from ponoms.layers.image_norms import WholeImageNorm, channel_moments
from ponoms.media.raster import Size, Window, spans

SMALLEST_TILE = 16  # of any map; below that the halos would be most of the work


class Layerwise:
    def __init__(self, plan: TracedGenerator, read: Callable[[Window], Tensor], size: Size) -> None:
        self.plan, self.read_image, self.size = plan, read, size
        self.device = plan.probed[plan.image].device
        self.stored: dict[fx.Node, StoredMap] = {}

    def tiles(self, tile: int, scratch: Path) -> Iterator[tuple[Window, Tensor]]:
        """Go through the network pass by pass, then yield the tiles of its output."""
        plan = self.plan
        require_space(
            scratch, plan.scratch_bytes(math.prod(self.size)), setting("approximate", True)
        )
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
        side = max(int(tile * self.plan.scale(node)), SMALLEST_TILE)
        height, width = self._size(node)
        return [*product(spans(range(height), side), spans(range(width), side))]


def require_space(folder: Path, needed: int, remedy: Phrase) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise PonomsError(
            f"tiling needs {needed / 1e9:.1f} GB of scratch space, but {folder} has "
            f"{free / 1e9:.1f} GB free",
            Phrase("Name a larger place with {scratch}, or add {}.", remedy),
        )


class StoredMap:
    """Float32, height × width × channels, with each channel's statistics.

    It is read and written rather than mapped, since mapped pages count as resident memory. The
    file has no name, so the system removes it however the process ends.
    """

    def __init__(self, folder: Path | None, channels: int, width: int) -> None:
        """Without a folder, it is in memory."""
        self.file = tempfile.TemporaryFile(dir=folder) if folder else BytesIO()  # noqa: SIM115
        self.channels, self.width = channels, width
        self._count = 0
        self._sums = torch.zeros(2, channels, dtype=torch.float64)

    def write(self, window: Window, tile: Tensor) -> None:
        values = tile[0].permute(1, 2, 0).contiguous()
        flat = values.view(-1, self.channels)
        local = torch.stack(channel_moments(flat)).cpu().double()
        self._sums += len(flat) * torch.stack([local[0], local[1] + local[0].square()])
        self._count += len(flat)
        for row, line in zip(window[0], values.cpu().numpy(), strict=True):
            self._seek(row, window[1].start)
            self.file.write(line)

    def read(self, window: Window) -> Tensor:
        values = np.empty((len(window[0]), len(window[1]), self.channels), np.float32)
        for row, line in zip(window[0], values, strict=True):
            self._seek(row, window[1].start)
            self.file.readinto(line.data)
        return torch.from_numpy(values)[None].permute(0, 3, 1, 2)

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each channel's mean and biased variance."""
        mean, mean_square = self._sums / self._count
        return mean, (mean_square - mean.square()).clamp(min=0)

    def _seek(self, row: int, column: int) -> None:
        self.file.seek((row * self.width + column) * self.channels * 4)
