"""The one way from an image to its outputs. The command, Python, the page and scoring all take it.

`plan` decides all that holds for a whole file. Then its planes go through `translate_planes`, in
batches, or through a `window_translator` if they are too large to hold.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.basics.files import cache_folder
from ponoms.data.brightness import percentiles
from ponoms.data.domain import Domain
from ponoms.data.joined import has_seam, is_twice_as_wide
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_header import (
    fitting_format,
    for_each_band,
    format_for_widths,
    output_dtype,
    output_header,
    widths_of,
)
from ponoms.inference.scaling import Rescaling, Tiles, working_size
from ponoms.media.format import Format
from ponoms.media.image import Header, HeldImage, Image, Limit, ReadOptions, Region, megapixels
from ponoms.media.raster import (
    Raster,
    Size,
    Window,
    change_dtype,
    slices,
    whole_window,
)
from ponoms.media.registry import (
    format_by_suffix,
    format_named,
    likely_format,
    read_image,
    split_name,
)
from ponoms.media.tiles import Tile
from ponoms.media.views import Enlarged
from ponoms.networks.styles import Style, central_style, random_styles
from ponoms.settings.translation import TranslationSettings

Read = Callable[[Window], Raster]


class Output(NamedTuple):
    """One of the files that each input gives."""

    name: str = IMAGE  # among the network's outputs
    style: int = 0


WindowTranslator = Callable[[Window], Iterator[tuple[Output, Tile]]]


@dataclass(frozen=True)
class Plan:
    """Decided once for a file, so that all its planes and windows are treated alike."""

    path: Path
    input: Header
    source: Domain  # in which to read it
    working_size: Size  # at which the network sees it
    targets: dict[str, Domain]  # in which to write each of the network's outputs
    headers: dict[str, Header]
    by_window: bool
    of_bands: tuple["Plan", ...] = ()  # where each band is translated by itself


class Plane(NamedTuple):
    plan: Plan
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
        self.styles, self.names = self._styles(), self._names()
        self.outputs = [Output(x, style) for style in range(len(self.styles)) for x in self.names]

    def read_options(self) -> ReadOptions:
        settings, source = self.settings, self.network.source
        options = source.reading.options(self.limit or Limit(settings.max_megapixels))
        options = replace(options, axes=settings.axes or options.axes)
        if settings.level is None:
            return replace(options, or_nearest_level=True)
        return replace(options, level=settings.level)

    def on_output_grid(self, image: Image) -> Image:
        """Enlarged, for a model whose targets were larger than its inputs."""
        times, is_labels = self.network.spec.enlargement, self.network.source.labels is not None
        return Enlarged(image, times, is_labels) if times > 1 else image

    def domain_of(self, name: str) -> Domain:
        """Of one of the network's outputs."""
        return self.network.target if name == IMAGE else widths_of(self.network.target)

    def ending_for(self, image: int | None, output: Output) -> str:
        """What tells it from the others of its file."""
        number = "" if image is None else f"_{image + 1}"
        return number + (f"_style{output.style + 1}" if self.settings.styles else "")

    def name_for(self, input: Path, image: int | None, output: Output) -> str:
        """With the input's own suffix, unless its format cannot hold the output."""
        settings, target, own = self.settings, self.network.target, likely_format(input)
        stem, suffix = split_name(input)
        stem = re.sub(r"(?i)(\.ome)?$", self.ending_for(image, output) + r"\1", stem, count=1)
        if output.name != IMAGE:
            asked = format_by_suffix(Path(f"x{settings.suffix}")) if settings.suffix else own
            return f"{stem}_{output.name}{format_for_widths(asked).suffixes[0]}"
        if settings.suffix or own is None:
            return stem + (settings.suffix or suffix)
        dtype = settings.depth or (target.dtype if target.has_units else "uint8")
        fitting = fitting_format(own, dtype, target, lossless=False)
        return (
            own.output_name(input, stem, suffix) if fitting is own else stem + fitting.suffixes[0]
        )

    def translate(self, image: Image) -> dict[Output, HeldImage]:
        """One plane in memory, which is on the outputs' grid."""
        plan = self.plan(image)
        (rasters,) = self.translate_planes([Plane(plan, image.read())])
        return {key: HeldImage(plan.headers[key.name], x) for key, x in rasters.items()}

    def plan(self, image: Image) -> Plan:
        """Also warns of what looks wrong with it."""
        self.notices.pass_on(image.path, image.header)
        if self.settings.each_band and image.header.channels > self.network.source.slices:
            return self._plan_for_each_band(image)
        return self._plan(image.path, image.header, image.sample(), image.is_large)

    def _plan_for_each_band(self, image: Image) -> Plan:
        header, sample, slices = image.header, image.sample(), self.network.source.slices
        one = replace(header, channels=slices, channel_names=())
        if self.network.source.channels != slices or self.network.target.channels != 1:
            raise PonomsError(Phrase("{each_band} needs a model from one band to one band"))
        plans = tuple(self._plan(image.path, one, band, False) for band in _bands(sample, slices))
        headers = {
            name: for_each_band(x, header, len(plans)) for name, x in plans[0].headers.items()
        }
        return replace(plans[0], headers=headers, of_bands=plans)

    def _plan(self, path: Path, header: Header, sample: Raster, is_large: bool) -> Plan:
        network, settings = self.network, self.settings
        if settings.joined:
            grid = replace(header.grid, position=None)
            header = replace(header, size=(header.size[0], header.size[1] // 2), grid=grid)
        elif (
            network.spec.paired
            and not header.grid.volume
            and is_twice_as_wide(sample)
            and has_seam(sample)
        ):
            self.notices.give(
                "joined",
                "An input looks like a joined A|B pair, and both its halves are being translated.",
                Phrase("{joined} takes only the model's input half.", joined=True),
            )
        sample = self._input_of(sample, header)
        source = self._source_for(path, sample)
        size = working_size(header, network.spec, source, settings)
        format, target = self._format_and_target(header, sample)
        (self.limit or Limit()).check_work(path, size)
        by_window = is_large and format.takes_tiles and not settings.joined
        if not by_window:
            limit = replace(self.read_options().limit, shorter_side=min(size))
            limit.check(path, header.size, header.channels, header.planes)
        self.notices.check_scale(header, size, network.spec, source, settings)
        forms = {
            IMAGE: (format, target),
            UNCERTAINTY: (format_for_widths(format), widths_of(target)),
        }
        targets = {name: forms[name][1] for name in self.names}
        headers = {name: output_header(header, sample, *forms[name]) for name in self.names}
        if by_window:
            side = max(round(min(sample.size) * size[0] / header.size[0]), 1)
            self.notices.check_familiar(path, sample.at_scale(side), source)
        return Plan(path, header, source, size, targets, headers, by_window)

    def batch_limit(self, plan: Plan) -> int:
        return max(self.network.batch_limit(*plan.working_size), 1)

    def translate_planes(self, planes: list[Plane]) -> list[dict[Output, Raster]]:
        """They must have one working size."""
        if not any(plane.plan.of_bands for plane in planes):
            return self._translate_alike(planes)
        return [self._translate_each_band(plane) for plane in planes]

    def _translate_each_band(self, plane: Plane) -> dict[Output, Raster]:
        bands = zip(
            plane.plan.of_bands or [plane.plan],
            _bands(plane.raster, self.network.source.slices),
            strict=True,
        )
        results = [self._translate_alike([Plane(*band, plane.number)])[0] for band in bands]
        return {
            key: replace(first, pixels=np.dstack([result[key].pixels for result in results]))
            for key, first in results[0].items()
        }

    def _translate_alike(self, planes: list[Plane]) -> list[dict[Output, Raster]]:
        inputs = [x._replace(raster=self._input_of(x.raster, x.plan.input)) for x in planes]
        working = []
        for plan, raster, number in inputs:
            small = raster.resized(plan.working_size, plan.source.labels is not None)
            working.append(Plane(plan, small))
            if number == plan.input.planes // 2:
                self.notices.check_familiar(plan.path, small, plan.source)
        results: list[dict[Output, Raster]] = [{} for _ in planes]
        for number, style in enumerate(self.styles):
            of_planes = zip(results, inputs, working, self._run(working, style), strict=True)
            for result, (plan, raster, _), seen, tiles in of_planes:
                rescaling = Rescaling(raster.window, raster.size, plan.working_size, plan.source)
                whole = whole_window(raster.size)
                tiles = self._at_full_size(tiles, plan, rescaling, seen.raster.window, whole)
                for name, pixels in _joined(tiles, plan).items():
                    result[Output(name, number)] = _like(raster, name, pixels)
        return results

    def window_translator(
        self, image: Image, plane: int, plan: Plan, style: int
    ) -> WindowTranslator:
        def read(window: Window) -> Raster:
            return self._input_of(image.read(Region(plane, window)), plan.input)

        rescaling = Rescaling(read, plan.input.size, plan.working_size, plan.source)
        read_working = read if plan.working_size == plan.input.size else rescaling.working_window
        tiler = self._tiler(read_working, plan, self.styles[style])

        def translate(within: Window) -> Iterator[tuple[Output, Tile]]:
            tiles = tiler(rescaling.needed_for(within))
            for window, outputs in self._at_full_size(tiles, plan, rescaling, read_working, within):
                input, corner = read(window), (window[0].start, window[1].start)
                for name, target in plan.targets.items():
                    raster = _like(input, name, target.decode(outputs[name]))
                    yield Output(name, style), Tile(raster, plane, corner)

        return translate

    def _run(self, planes: list[Plane], style: Style) -> list[Tiles]:
        """Whole where that fits in memory, and otherwise in tiles."""
        size, tile = planes[0].plan.working_size, self.settings.tile
        must_tile = self.settings.skip_blank or (tile is not None and max(size) > tile)
        if not must_tile and self.network.batch_limit(*size):
            try:
                batch = np.stack([plan.source.encode(x.pixels, x.mask) for plan, x, _ in planes])
                return [[(whole_window(size), x)] for x in self.network.run(batch, style)]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
        return [self._tiler(x.window, plan, style)(whole_window(size)) for plan, x, _ in planes]

    def _tiler(self, read: Read, plan: Plan, style: Style) -> Callable[[Window], Tiles]:
        network, settings = self.network, self.settings
        if settings.approximate and network.generator.tiling == "by layers":
            self.notices.give(
                "approximate",
                "The norms' statistics come from a sample of tiles, so results are approximate.",
            )
        return network.tiler(read, plan.working_size, plan.source, style, settings)

    def _at_full_size(
        self, tiles: Tiles, plan: Plan, rescaling: Rescaling, read_working: Read, within: Window
    ) -> Tiles:
        if plan.working_size == plan.input.size:
            return tiles
        is_labels = self.network.target.labels is not None
        is_correction = self.network.spec.architecture.adds_input and not is_labels
        is_unbounded = plan.by_window and not self.network.is_local(self.settings)
        scratch = (self.settings.scratch or cache_folder("scratch")) if is_unbounded else None
        return rescaling.restored(
            tiles, within, read_working if is_correction else None, is_labels, scratch
        )

    def _input_of(self, raster: Raster, header: Header) -> Raster:
        network = self.network
        if self.settings.joined:
            if raster.size[1] < 2:
                raise PonomsError("it is too narrow to be a joined A|B image")
            raster = raster.half(int((network.spec.direction == "BtoA") != network.reverse))
        return network.source.taken_from(raster, header)

    def _source_for(self, path: Path, sample: Raster) -> Domain:
        trained, limits = self.network.source, self.settings.input_range
        source = trained
        if trained.normalise == "file" and not limits:
            return trained.of_file(sample.pixels.dtype.name, percentiles(sample))
        if limits:
            stated = {"dtype": sample.pixels.dtype.name, "low": limits[:1], "high": limits[1:]}
            source = source.model_copy(update=stated)
        source = source.of(sample.pixels)
        is_known = source.dtype in (trained.dtype, "uint8") or limits is not None
        self.notices.check_range(path, sample, source, trained, may_be_dim=is_known)
        return source

    def _format_and_target(self, header: Header, sample: Raster) -> tuple[Format, Domain]:
        settings, source, target = self.settings, self.network.source, self.network.target
        dtype = settings.depth or output_dtype(header, sample, source, target)
        lossless = header.planes == 1 and megapixels(header.size) <= self.lossless_megapixels
        format = fitting_format(format_named(header.format), dtype, target, lossless)
        if settings.format:
            format = format_by_suffix(Path(f"x{settings.suffix}")) or format
        if not settings.depth and format.dtypes and dtype not in format.dtypes:
            dtype = format.dtypes[-1]
        same_units = target.can_keep_units_in(dtype)
        if target.has_units and not (same_units or settings.depth):
            self.notices.give(
                "depth",
                f"Outputs are {dtype}, so they lose the units of the {target.dtype} targets.",
                Phrase("To keep them, use {format}.", format="tiff"),
            )
        if target.labels and not format.lossless:
            remedy = Phrase("{format} keeps them.", format="png")
            self.notices.give("labels", f"{format.name.upper()} blurs label maps.", remedy)
        target = target.in_type(dtype, same_units)
        return format, target.model_copy(update={"storage": None}) if settings.depth else target

    def _names(self) -> list[str]:
        spec = self.network.spec
        if not self.settings.uncertainty:
            return [IMAGE]
        if not self.network.has_uncertainty:
            kind = "that gives labels" if spec.predicts == "classes" else f"of {spec.method}"
            raise PonomsError(
                f"A model {kind} does not predict its error.",
                Phrase("{uncertainty} needs one that regression trained on measured values."),
            )
        if spec.interval is None:
            cause = "This model's intervals are not calibrated, since it is not a finished run's."
            self.notices.give("interval", cause)
        return [IMAGE, UNCERTAINTY]

    @torch.no_grad()
    def _styles(self) -> list[Style]:
        network, settings, example = self.network, self.settings, self.style_example
        if settings.style_image is not None:
            example = read_image(settings.style_image, network.target.reading.options())
        if settings.styles and example:
            raise PonomsError(Phrase("{styles} and {style_image} each choose the style; give one."))
        if not network.spec.styled and (settings.styles or example):
            raise PonomsError(
                f"A {network.spec.method} model has one output per input.",
                Phrase("{styles} and {style_image} need a munit or drit model."),
            )
        if example is not None:
            try:
                look = network.target.raster_of(example)
            except PonomsError as error:
                raise error.about(setting("style_image")) from error
            look = look.at_scale(network.spec.size)
            image = torch.from_numpy(network.target.encode(look.pixels, look.mask))
            return [network.generator.encode_style(image[None].to(network.device))]
        if settings.styles is None:
            return [central_style(network.generator)]
        return [*islice(random_styles(network.generator, settings.seed), settings.styles)]


def _bands(raster: Raster, slices: int) -> list[Raster]:
    return [
        replace(raster, pixels=x) for x in np.split(raster.pixels, raster.channels // slices, 2)
    ]


def _joined(tiles: Tiles, plan: Plan) -> dict[str, np.ndarray]:
    """Each output as height × width × channels, in the dtype of its file."""
    whole = {k: np.empty((*plan.input.size, x.channels), x.dtype) for k, x in plan.targets.items()}
    for window, outputs in tiles:
        for name, target in plan.targets.items():
            whole[name][slices(window)] = target.decode(outputs[name])
    return whole


def _like(input: Raster, name: str, pixels: np.ndarray) -> Raster:
    """An output with its input's mask, and the image also with its alpha."""
    if input.alpha is None or name != IMAGE:
        return Raster(pixels, None, input.mask)
    return Raster(pixels, change_dtype(input.alpha, pixels.dtype), input.mask)
