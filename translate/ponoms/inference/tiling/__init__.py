"""Translating an image that is too large for one pass, tile by tile, in one of three ways."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.files import writable_cache_folder
from ponoms.basics.progress import progress_bar
from ponoms.data.domain import Domain
from ponoms.data.filling import REACH as FILL_REACH
from ponoms.data.foreground import blank_colour
from ponoms.inference.tiling.approximate import approximate_stage
from ponoms.inference.tiling.layerwise import Layerwise
from ponoms.inference.tiling.stream import Stream
from ponoms.inference.tiling.tracing import CannotTile, TracedGenerator
from ponoms.media.raster import Raster, Size, Window, spans, spread_windows, whole_window
from ponoms.networks.architecture import Generator, Stage
from ponoms.networks.generators import mirrored, padded_length
from ponoms.networks.styles import Style, style_arguments
from ponoms.settings.translation import TranslationSettings

TILE, SMALLEST_TILE = 512, 64
TILES_IN_A_BAND = 10  # wider bands repeat less at their sides, but hold more
SAMPLED_SIDE, SAMPLED_A_SIDE = 128, 6


def is_local(generator: Generator, settings: TranslationSettings) -> bool:
    """Whether any window's result can be had without the rest of the image."""
    return generator.tiling == "one pass" or settings.approximate


class Tiler:
    def __init__(
        self,
        generator: Generator,
        read: Callable[[Window], Raster],
        size: Size,
        source: Domain,
        style: Style,
        settings: TranslationSettings,
    ) -> None:
        self.generator, self.read, self.size = generator, read, size
        self.source, self.style, self.settings = source, style, settings
        self.device = next(generator.parameters()).device
        self.padded = padded_length(generator, size[0]), padded_length(generator, size[1])
        self._flat_results: dict[bytes, Tensor] = {}

    @torch.no_grad()
    def tiles(self, within: Window) -> Iterator[tuple[Window, Tensor]]:
        """Each channels × height × width. Together they cover that window once. It must be the
        whole image, unless the generator is local."""
        settings = self.settings
        if self.generator.tiling is None:
            raise CannotTile("it does not state how")
        if is_local(self.generator, settings):
            yield from self._streamed(within)
            return
        if settings.skip_blank:
            raise PonomsError(Phrase("with whole-image norms, {skip_blank} needs {approximate}"))
        run, scratch = Layerwise(self._traced(), self._tensor, self.padded), settings.scratch
        for window, values in run.tiles(
            settings.tile or TILE, scratch or writable_cache_folder("scratch")
        ):
            rows, columns = (
                range(span.start, min(span.stop, length))
                for span, length in zip(window, self.size, strict=True)
            )
            if rows and columns:
                yield (rows, columns), values[0, :, : len(rows), : len(columns)]

    @cached_property
    def _has_no_data(self) -> bool:
        return self.read((range(1), range(1))).mask is not None

    def _traced(self) -> TracedGenerator:
        side = self.generator.smallest_size
        probe = torch.zeros(1, self.source.channels, side, side, device=self.device)
        return TracedGenerator(self.generator, probe, *style_arguments(self.style, probe))

    @cached_property
    def _stages(self) -> list[Stage]:
        if self.generator.tiling == "one pass":
            return self.generator.stages()
        return [approximate_stage(self.generator, self._traced(), self._sample(), self.style)]

    @cached_property
    def _stream(self) -> Stream:
        """It goes on from one window to the next below it."""
        grid = self._stages[-1].grid
        usual = max(TILE // math.isqrt(self.generator.bands), SMALLEST_TILE)
        side = -(-(self.settings.tile or usual) // grid) * grid
        return Stream(self._stages, self._tensor, self.padded, side)

    def _streamed(self, within: Window) -> Iterator[tuple[Window, Tensor]]:
        """Down one band after another, a row of tiles at a time."""
        stream, side = self._stream, self._stream.side
        may_skip = self.settings.skip_blank or self._has_no_data
        is_part, total = within != whole_window(self.size), len(within[0]) * len(within[1])
        with progress_bar(total, "Tiling", "px", is_part, leave=False, unit_scale=True) as bar:
            for band, rows in product(
                spans(within[1], TILES_IN_A_BAND * side), spans(within[0], side)
            ):
                busy = spans(band, side)
                # Only from the ends, since the stream takes one window.
                for end in (0, -1) if may_skip else ():
                    while busy and (colour := self._emptiness((rows, busy[end]))) is not None:
                        columns, flat = busy.pop(end), self._flat_result(colour)
                        yield (rows, columns), flat.expand(-1, len(rows), len(columns))
                if busy:
                    values = stream.window((rows, range(busy[0].start, busy[-1].stop)))[0]
                    yield from zip(product([rows], busy), values.split(side, 2), strict=True)
                    del values  # before the next row's are made
                bar.update(len(rows) * len(band))

    def _emptiness(self, window: Window) -> np.ndarray | None:
        """The encoded colour of a tile that may be skipped."""
        raster = self.read(window)
        if raster.is_all_no_data:
            return np.zeros(self.source.channels, np.float32)
        return blank_colour(raster, self.source) if self.settings.skip_blank else None

    def _flat_result(self, colour: np.ndarray) -> Tensor:
        """What the model makes of an image of that one colour, to the nearest grey level."""
        colour = (np.rint((colour + 1) * 127.5) / 127.5 - 1).astype(np.float32)
        if colour.tobytes() not in self._flat_results:
            stages = self._stages
            side = padded_length(self.generator, 2 * stages[-1].reach + 1)
            flat = torch.from_numpy(colour).to(self.device).view(1, -1, 1, 1)
            stream = Stream(stages, lambda w: flat.expand(-1, -1, *map(len, w)), (side, side), side)
            middle = range(side // 2 - 2, side // 2 + 2)
            result = stream.window((middle, middle))[0].mean((1, 2), keepdim=True)
            self._flat_results[colour.tobytes()] = result
        return self._flat_results[colour.tobytes()]

    def _sample(self) -> Tensor:
        side = padded_length(self.generator, SAMPLED_SIDE)
        count = max(SAMPLED_A_SIDE * SAMPLED_SIDE // side, 2)
        return torch.cat(
            [self._tensor(window) for window in spread_windows(self.padded, side, count)]
        )

    def _tensor(self, window: Window) -> Tensor:
        """Beyond the bottom and the right, the image is mirrored."""
        rows, columns = (
            mirrored(span.start, span.stop, length)
            for span, length in zip(window, self.size, strict=True)
        )
        # No-data is filled from around it, also from beyond the window.
        margin = FILL_REACH if self._has_no_data else 0
        down, across = (
            range(max(int(x.min()) - margin, 0), min(int(x.max()) + 1 + margin, length))
            for x, length in zip((rows, columns), self.size, strict=True)
        )
        values = torch.from_numpy(self.source.encode_input(self.read((down, across))))
        if (down, across) != window:
            values = values[:, rows - down.start][:, :, columns - across.start]
        return values[None].to(self.device)
