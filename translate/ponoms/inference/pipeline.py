"""The one way from an image to its outputs. The command, Python, the page and scoring all take it.

`plan` decides all that holds for a whole file. Then its planes go through `translate_planes`, in
batches, or through a `window_translator` if they are too large to hold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.files import writable_cache_folder
from ponoms.data.domain import Domain
from ponoms.inference.network import IMAGE, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_header import output_format, widths_of
from ponoms.inference.plan import FilePlan, Output, Planner, bands_of
from ponoms.inference.scaling import Rescaling, Tiles
from ponoms.inference.styles import choose_styles
from ponoms.media.image import HeldImage, Image, Limit, ReadOptions, Region, megapixels
from ponoms.media.raster import Raster, Window, change_dtype, whole_window
from ponoms.media.registry import format_named
from ponoms.media.tiles import Blocks, Tile
from ponoms.media.views import Enlarged
from ponoms.networks.colour import array_with_bands
from ponoms.networks.styles import Style
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.model_file import FOR_THE_NEXT_FRAME

Read = Callable[[Window], Raster]
WindowTranslator = Callable[[Window], Iterator[tuple[Output, Tile]]]


class Plane(NamedTuple):
    plan: FilePlan
    raster: Raster  # as it is in its file
    number: int = 0


@dataclass
class Pipeline:
    network: Network
    settings: TranslationSettings
    notices: Notices = field(default_factory=Notices)
    style_example: HeldImage | None = None  # in place of the settings' file
    lossless_megapixels: float = 0  # a lossy still of up to so many gives a PNG
    limit: Limit | None = None  # in place of the settings' megapixels

    def __post_init__(self) -> None:
        if self.settings.uncertainty:
            self._require_uncertainty()
        if self.settings.strength != 1 and not self.network.spec.has_strength:
            raise PonomsError(
                "This model draws its output anew.",
                Phrase("{strength} needs a light generator that was trained on unpaired images."),
            )
        limit = self.limit or Limit(self.settings.max_megapixels)
        self.planner = Planner(self.network, self.settings, self.notices, limit)
        self.styles = choose_styles(self.network, self.settings, self.style_example)
        names = self.planner.output_names
        self.outputs = [Output(name, style) for style in range(len(self.styles)) for name in names]

    def read_options(self) -> ReadOptions:
        options = self.network.source.reading.options(self.planner.limit)
        options = replace(options, axes=self.settings.axes or options.axes)
        if self.settings.level is None:
            return replace(options, or_nearest_level=True)
        return replace(options, level=self.settings.level)

    def on_output_grid(self, image: Image) -> Image:
        """Enlarge the input of a model whose targets were larger than its inputs."""
        times, is_labels = self.network.spec.enlargement, self.network.source.labels is not None
        return Enlarged(image, (times, times), is_labels) if times > 1 else image

    def domain_of(self, name: str) -> Domain:
        """Give the domain of one of the network's outputs."""
        return self.network.target if name == IMAGE else widths_of(self.network.target)

    def plan(self, image: Image, format: str | None = None) -> FilePlan:
        """Plan a file. `format` is its output's, if that already has a name."""
        if format is not None:
            return self.planner.plan(image, format_named(format))
        header = image.header
        lossless = header.planes == 1 and megapixels(header.size) <= self.lossless_megapixels
        own, target = format_named(header.format), self.network.target
        return self.planner.plan(image, output_format(own, target, self.settings, lossless))

    def translate(self, image: Image) -> dict[Output, HeldImage]:
        """Translate one plane in memory, which is on the outputs' grid."""
        plan = self.plan(image)
        (rasters,) = self.translate_planes([Plane(plan, image.read())])
        return {key: HeldImage(plan.headers[key.name], x) for key, x in rasters.items()}

    def batch_limit(self, plan: FilePlan) -> int:
        return max(self.network.for_bands(plan.source).batch_limit(*plan.working_size), 1)

    def translate_planes(self, planes: list[Plane]) -> list[dict[Output, Raster]]:
        """Translate whole planes whose plans have one `shape`."""
        if not any(plane.plan.of_bands for plane in planes):
            return self._translate_alike(planes)
        return [self._translate_each_band(plane) for plane in planes]

    def window_translator(
        self, image: Image, plane: int, plan: FilePlan, style: int
    ) -> WindowTranslator:
        def read(window: Window) -> Raster:
            return self.planner.input_of(image.read(Region(plane, window)), plan.input)

        rescaling = Rescaling(read, plan.input.size, plan.working_size, plan.source)
        read_working = read if plan.working_size == plan.input.size else rescaling.working_window
        tiler = self._tiler(read_working, plan, self.styles[style])

        def translate(within: Window) -> Iterator[tuple[Output, Tile]]:
            tiles = tiler(rescaling.needed_for(within))
            for name, tile in self._finished(tiles, plan, read, read_working, within):
                yield Output(name, style), tile._replace(plane=plane)

        return translate

    def _translate_each_band(self, plane: Plane) -> dict[Output, Raster]:
        plans = plane.plan.of_bands or [plane.plan]
        bands = zip(plans, bands_of(plane.raster, self.network.source.slices), strict=True)
        results = [self._translate_alike([Plane(*band, plane.number)])[0] for band in bands]
        return {
            key: replace(first, pixels=np.dstack([result[key].pixels for result in results]))
            for key, first in results[0].items()
        }

    def _translate_alike(self, planes: list[Plane]) -> list[dict[Output, Raster]]:
        inputs = [self.planner.input_of(x.raster, x.plan.input) for x in planes]
        working = []
        for (plan, _, number), raster in zip(planes, inputs, strict=True):
            small = raster.resized(plan.working_size, plan.source.labels is not None)
            working.append(Plane(plan, small))
            if number == plan.input.planes // 2:
                self.notices.check_familiar(plan.path, small, plan.source)
        results: list[dict[Output, Raster]] = [{} for _ in planes]
        for number, style in enumerate(self.styles):
            of_planes = zip(results, inputs, working, self._run(working, style), strict=True)
            for result, raster, (plan, small, _), tiles in of_planes:
                size = raster.size
                joined = {name: Blocks(size, size) for name in plan.targets}
                finished = self._finished(
                    tiles, plan, raster.window, small.window, whole_window(size)
                )
                for name, tile in finished:
                    for whole in joined[name].add(tile):
                        result[Output(name, number)] = whole.raster
        return results

    def _run(self, planes: list[Plane], style: Style) -> list[Tiles]:
        """Run the network on whole planes where they fit in memory, and otherwise in tiles."""
        size, tile = planes[0].plan.working_size, self.settings.tile
        must_tile = self.settings.skip_blank or (tile is not None and max(size) > tile)
        network = self.network.for_bands(planes[0].plan.source)
        if not must_tile and network.batch_limit(*size):
            try:
                batch = np.stack([plan.source.encode_input(x) for plan, x, _ in planes])
                return [[(whole_window(size), x)] for x in network.run(batch, style)]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
        return [self._tiler(x.window, plan, style)(whole_window(size)) for plan, x, _ in planes]

    def _tiler(self, read: Read, plan: FilePlan, style: Style) -> Callable[[Window], Tiles]:
        if self.settings.approximate and self.network.generator.tiling == "by layers":
            self.notices.results_are_approximate()
        network = self.network.for_bands(plan.source)
        return network.tiler(read, plan.working_size, plan.source, style, self.settings)

    def _finished(
        self, tiles: Tiles, plan: FilePlan, read: Read, read_working: Read, within: Window
    ) -> Iterator[tuple[str, Tile]]:
        """Bring the network's tiles to full size and the targets' units, with the input's mask."""
        if plan.working_size != plan.input.size:
            is_labels = self.network.target.labels is not None
            is_correction = self.network.spec.architecture.adds_input and not is_labels
            scratch = None
            if plan.by_window and not self.network.is_local(self.settings):
                scratch = self.settings.scratch or writable_cache_folder("scratch")
            rescaling = Rescaling(read, plan.input.size, plan.working_size, plan.source)
            corrected = read_working if is_correction else None
            tiles = rescaling.restored(tiles, within, corrected, is_labels, scratch)
        for window, outputs in tiles:
            input, corner = read(window), (window[0].start, window[1].start)
            outputs = self.network.extrapolated(outputs, input, plan.source)
            if (strength := self.settings.strength) != 1:
                values = plan.source.encode(input.pixels, input.mask)
                same = array_with_bands(values, len(outputs[IMAGE]))
                outputs = outputs | {IMAGE: same + strength * (outputs[IMAGE] - same)}
            for name, target in plan.targets.items():
                pixels, alpha = target.decode(outputs[name], corner), None
                if name == IMAGE and input.alpha is not None:
                    alpha = change_dtype(input.alpha, pixels.dtype)
                yield name, Tile(Raster(pixels, alpha, input.mask), corner=corner)

    def _require_uncertainty(self) -> None:
        spec = self.network.spec
        if not self.network.has_uncertainty:
            kind = "that gives labels" if spec.predicts == "classes" else f"of {spec.method}"
            raise PonomsError(
                f"A model {kind} does not predict its error.",
                Phrase("{uncertainty} needs one that regression trained on measured values."),
            )
        if spec.interval is None:
            self.notices.intervals_are_uncalibrated()
        elif spec.interval.has_noisy_targets:
            self.notices.give("noisy targets", FOR_THE_NEXT_FRAME)
