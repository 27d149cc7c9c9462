"""Bringing an input to the scale of training, and its result back."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.data.domain import Domain
from ponoms.inference.network import IMAGE, UNCERTAINTY, NamedOutputs
from ponoms.inference.tiling.layerwise import StoredMap, require_space
from ponoms.media.grid import is_far
from ponoms.media.image import Header
from ponoms.media.raster import Raster, Size, Window, resized_window, spans, window_needed
from ponoms.networks.colour import array_with_bands
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import ModelSpec

LEAST_LEFT = 8  # pixels, along the longer side
TILE = 512, 4096

Tiles = Iterable[tuple[Window, NamedOutputs]]


def training_zoom(header: Header, spec: ModelSpec, source: Domain) -> tuple[float, float] | None:
    """Give by how much to enlarge each axis for the scale of training, if that is known and far."""
    zoom = source.zoom_for(header)
    if zoom is None and spec.training_scale:
        zoom = (spec.training_scale / min(header.size),) * 2
    return zoom if zoom and any(map(is_far, zoom)) else None


def working_size(
    header: Header, spec: ModelSpec, source: Domain, settings: TranslationSettings
) -> Size:
    """Choose the size at which the network sees it. A slide's or a map's size tells no scale."""
    zoom = training_zoom(header, spec, source)
    is_known = not header.is_scene or source.zoom_for(header)
    if settings.resize:
        zoom = (settings.resize / min(header.size),) * 2
    elif settings.own_size or not (zoom and is_known and spec.knows_scale):
        return header.size
    height, width = (length * times for length, times in zip(header.size, zoom, strict=True))
    if not settings.resize and max(height, width) < LEAST_LEFT and max(zoom) < 1:
        raise PonomsError(
            "its pixels are so much finer than in training that nothing is left at that scale",
            Phrase("{own_size} takes it as it is.", own_size=True),
        )
    return max(round(height), 1), max(round(width), 1)


@dataclass(frozen=True)
class Rescaling:
    """Of one plane. `read` gives its windows at full size."""

    read: Callable[[Window], Raster]
    size: Size
    working_size: Size
    source: Domain

    def working_window(self, window: Window) -> Raster:
        is_labels = self.source.labels is not None
        return resized_window(self.read, self.size, self.working_size, window, is_labels)

    def needed_for(self, window: Window) -> Window:
        """At the working size."""
        is_same = self.size == self.working_size
        return window if is_same else window_needed(self.working_size, self.size, window)

    def restored(
        self,
        tiles: Tiles,
        within: Window,
        read_working: Callable[[Window], Raster] | None,
        is_labels: bool,
        scratch: Path | None,
    ) -> Tiles:
        """The results at full size. With `read_working`, the image is the input plus a correction,
        and only that is enlarged, so what the model left alone stays sharp."""
        held = self.needed_for(within)
        with ExitStack() as stack:
            maps: dict[str, StoredMap] = {}
            for window, outputs in tiles:
                if not maps and scratch:
                    needed = 4 * math.prod(self.working_size) * sum(map(len, outputs.values()))
                    require_space(scratch, needed, setting("own_size", True))
                for name, values in outputs.items():
                    if name not in maps:
                        maps[name] = StoredMap(scratch, len(values), len(held[1]))
                        stack.enter_context(maps[name].file)
                    if name == IMAGE and read_working:
                        values = values - self._encoded(read_working(window), len(values))
                    maps[name].write(_inside(held, window), torch.from_numpy(values)[None])
            for window in product(spans(within[0], TILE[0]), spans(within[1], TILE[1])):
                outputs = {
                    name: self._enlarged(x, held, window, is_labels) for name, x in maps.items()
                }
                if UNCERTAINTY in outputs:  # enlarging overshoots, and no width is below none
                    outputs[UNCERTAINTY] = outputs[UNCERTAINTY].clip(-1)
                if read_working:
                    outputs[IMAGE] += self._encoded(self.read(window), len(outputs[IMAGE]))
                yield window, outputs

    def _enlarged(
        self, stored: StoredMap, held: Window, window: Window, is_labels: bool
    ) -> np.ndarray:
        def read(part: Window) -> Raster:
            return Raster(stored.read(_inside(held, part))[0].permute(1, 2, 0).numpy())

        raster = resized_window(read, self.working_size, self.size, window, is_labels)
        return raster.pixels.transpose(2, 0, 1)

    def _encoded(self, raster: Raster, channels: int) -> np.ndarray:
        return array_with_bands(self.source.encode_input(raster), channels)


def _inside(outer: Window, window: Window) -> Window:
    rows, columns = (
        range(span.start - own.start, span.stop - own.start)
        for span, own in zip(window, outer, strict=True)
    )
    return rows, columns
