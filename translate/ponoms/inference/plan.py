"""Deciding what holds for a whole file, so that all its planes and windows are treated alike."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.data.number_types import holds_units
from ponoms.data.statistics import percentiles
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_header import (
    for_each_band,
    format_for_widths,
    output_dtype,
    output_header,
    output_scan,
    widths_of,
)
from ponoms.inference.own_units import own_domain, spanning_all
from ponoms.inference.scaling import working_size
from ponoms.media.format import Format
from ponoms.media.image import Header, Image, Limit
from ponoms.media.raster import Raster, Size
from ponoms.settings.translation import TranslationSettings


class Output(NamedTuple):
    """One of the files that each input gives."""

    name: str = IMAGE  # among the network's outputs
    style: int = 0


@dataclass(frozen=True)
class FilePlan:
    path: Path
    input: Header
    source: Domain  # in which to read it
    working_size: Size  # at which the network sees it
    targets: dict[str, Domain]  # in which to write each of the network's outputs
    headers: dict[str, Header]
    by_window: bool
    of_bands: tuple["FilePlan", ...] = ()  # where each band is translated by itself

    @property
    def shape(self) -> tuple[Size, int, bool]:
        """What the planes of one batch have to share."""
        return self.working_size, self.source.channels, self.source.colour


@dataclass(frozen=True)
class Planner:
    network: Network
    settings: TranslationSettings
    notices: Notices
    limit: Limit

    @property
    def output_names(self) -> list[str]:
        return [IMAGE, UNCERTAINTY] if self.settings.uncertainty else [IMAGE]

    def plan(self, image: Image, format: Format) -> FilePlan:
        """Choose one file's value range, working size and output headers."""
        header, source = image.header, self.network.source
        self.notices.pass_on(image.path, header)
        is_split = self.settings.each_band and header.channels > source.slices
        if source.takes_any_image or not is_split:
            return self._plan(image.path, header, source.sample_of(image), format, image.is_large)
        if source.channels != source.slices or self.network.target.channels != 1:
            raise PonomsError(Phrase("{each_band} needs a model from one band to one band"))
        one = replace(header, channels=source.slices, channel_names=())
        bands = bands_of(source.sample_of(image), source.slices)
        plans = tuple(self._plan(image.path, one, band, format, False) for band in bands)
        headers = {
            name: for_each_band(x, header, len(plans)) for name, x in plans[0].headers.items()
        }
        return replace(plans[0], headers=headers, of_bands=plans)

    def input_of(self, raster: Raster, header: Header) -> Raster:
        """Take the half and the bands that the model is to see."""
        network = self.network
        if self.settings.joined:
            if raster.size[1] < 2:
                raise PonomsError("it is too narrow to be a joined A|B image")
            raster = raster.half(int((network.spec.direction == "BtoA") != network.reverse))
        return network.source.taken_from(raster, header)

    def _plan(
        self, path: Path, header: Header, sample: Raster, format: Format, is_large: bool
    ) -> FilePlan:
        network, settings = self.network, self.settings
        if settings.joined:
            grid = replace(header.grid, position=None)
            header = replace(header, size=(header.size[0], header.size[1] // 2), grid=grid)
        elif network.spec.paired and not network.source.is_relative:
            self.notices.check_joined(header, sample)
        sample = self.input_of(sample, header)
        if network.source.takes_any_image:
            source, target = self._in_own_units(header, sample, format)
            scan = header.scan
        else:
            source, target = self._source_for(path, sample), self._target_for(sample, format)
            scan = output_scan(header.scan, network.source, network.target)
        size = working_size(header, network.spec, source, settings)
        self.limit.check_work(path, size)
        by_window = is_large and format.takes_tiles and not settings.joined
        if not by_window:
            limit = replace(self.limit, shorter_side=min(size))
            limit.check(path, header.size, header.channels, header.planes)
        self.notices.check_scale(header, size, network.spec, source, settings)
        self.notices.check_slices(header, source)
        if by_window:
            side = max(round(min(sample.size) * size[0] / header.size[0]), 1)
            self.notices.check_familiar(path, sample.at_scale(side), source)
        forms = {
            IMAGE: (format, target),
            UNCERTAINTY: (format_for_widths(format), widths_of(target)),
        }
        like = replace(header, scan=scan)
        targets = {name: forms[name][1] for name in self.output_names}
        headers = {name: output_header(like, sample, *forms[name]) for name in self.output_names}
        return FilePlan(path, header, source, size, targets, headers, by_window)

    def _in_own_units(
        self, header: Header, sample: Raster, format: Format
    ) -> tuple[Domain, Domain]:
        source, depth = own_domain(header, sample), self.settings.depth
        choices = (source.output_dtype, source.dtype, "uint16", "uint8")
        dtype = depth or next((x for x in choices if format.holds(x, source.channels)), choices[0])
        if source.is_fractional and dtype == source.dtype and not depth:
            self.notices.fractions_are_lost(format)
        same_units = holds_units(dtype, source, has_units=True)
        if not same_units:
            source = spanning_all(source, sample)
        if not (same_units or depth):
            self.notices.units_are_lost(dtype, source)
        target = source.in_type(dtype, same_units).changed(colour=header.is_rgb)
        return source, target.changed(storage=None) if depth else target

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

    def _target_for(self, sample: Raster, format: Format) -> Domain:
        depth, target = self.settings.depth, self.network.target
        dtype = depth or output_dtype(format, sample, self.network.source, target)
        same_units = holds_units(dtype, target, target.has_units)
        if target.has_units and not (same_units or depth):
            self.notices.units_are_lost(dtype, target)
        if target.labels and not format.lossless:
            self.notices.labels_are_blurred(format)
        target = target.in_type(dtype, same_units)
        return target.changed(storage=None) if depth else target


def bands_of(raster: Raster, slices: int) -> list[Raster]:
    """Split it into its bands, each with its neighbouring slices."""
    parts = np.split(raster.pixels, raster.channels // slices, 2)
    return [replace(raster, pixels=part) for part in parts]
