"""A stack, a volume or a slide as parts that can each be translated by themselves."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ponoms.inference.pipeline import Pipeline, Plane, WindowTranslator
from ponoms.inference.plan import FilePlan, Output
from ponoms.inference.tiling import TILE, TILES_IN_A_BAND
from ponoms.media.image import Image, Region
from ponoms.media.raster import Window, spans, whole_window
from ponoms.media.tiles import Tile

TILES_DOWN = 2

OutputTiles = Iterator[tuple[Output, Tile]]


class Part(NamedTuple):
    plane: int
    window: Window

    @property
    def pixels(self) -> int:
        return len(self.window[0]) * len(self.window[1])


class Parts:
    """It is quickest to take them in their order, which goes down one band after another."""

    def __init__(self, pipeline: Pipeline, image: Image, plan: FilePlan) -> None:
        self.pipeline, self.image, self.plan = pipeline, image, plan
        self.all = [*map(Part._make, product(range(plan.input.planes), self._windows()))]
        self._translators = lru_cache(1)(self._new_translators)

    def translated(self, part: Part) -> OutputTiles:
        if self.plan.by_window:
            for translate in self._translators(part.plane):
                yield from translate(part.window)
            return
        plane = Plane(self.plan, self.image.read(Region(part.plane)), part.plane)
        (rasters,) = self.pipeline.translate_planes([plane])
        yield from ((output, Tile(raster, part.plane)) for output, raster in rasters.items())

    def _new_translators(self, plane: int) -> list[WindowTranslator]:
        styles = range(len(self.pipeline.styles))
        return [self.pipeline.window_translator(self.image, plane, self.plan, x) for x in styles]

    def _windows(self) -> list[Window]:
        size, settings = self.plan.input.size, self.pipeline.settings
        if not (self.plan.by_window and self.pipeline.network.is_local(settings)):
            return [whole_window(size)]
        tile, ratio = settings.tile or TILE, size[0] / self.plan.working_size[0]
        height, width = (tile * max(round(n * ratio), 1) for n in (TILES_DOWN, TILES_IN_A_BAND))
        bands = spans(range(size[1]), width)
        return [(rows, band) for band, rows in product(bands, spans(range(size[0]), height))]
