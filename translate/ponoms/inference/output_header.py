"""What an output is, before its pixels exist: its format, dtype, units and marks of no-data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.foreground import AIR_IN_CT
from ponoms.data.number_types import share_units
from ponoms.media.format import Format
from ponoms.media.image import Calibration, Header, Scan
from ponoms.media.no_data import marker_for
from ponoms.media.raster import Raster, full_scale
from ponoms.media.registry import format_by_suffix, format_named, writer_of
from ponoms.settings.translation import TranslationSettings


def output_format(
    own: Format, target: Domain, settings: TranslationSettings, lossless: bool = False
) -> Format:
    """Keep the input's format, unless that would lose depth, channels or labels."""
    if asked := settings.suffix and format_by_suffix(Path(f"x{settings.suffix}")):
        return asked
    own = format_named(own.written_as or own.name)
    if target.takes_any_image:
        return format_named("png") if lossless and not (own.lossless or own.is_video) else own
    if target.storage is not None and own.is_photo_format:
        return format_named("tiff")
    dtype = settings.depth or (target.output_dtype if target.has_units else "uint8")
    needs_lossless = lossless or target.labels is not None
    for format in [own] if own.is_video else [own, format_named("png")]:
        if format.holds(dtype, target.channels) and (format.lossless or not needs_lossless):
            return format
    return format_named("tiff")


def output_dtype(format: Format, sample: Raster, source: Domain, target: Domain) -> str:
    """Take the targets' type if their numbers mean something, and otherwise the input's."""
    own = sample.pixels.dtype
    # An input that holds the source's counts in another type gives what the source's type would.
    both_floats = own.kind == np.dtype(source.dtype).kind == "f"
    if not both_floats and share_units(source, sample.pixels):
        own = np.dtype(source.dtype)
    is_shades = own.kind == "f" or own.name in ("uint8", "uint16")
    wanted = own.name if is_shades and not target.has_units else target.output_dtype
    return next(
        (x for x in (wanted, "uint16", "uint8") if format.holds(x, target.channels)), wanted
    )


def output_scan(own: Scan | None, source: Domain, target: Domain) -> Scan | None:
    """Say what kind of scan an output is. Only a model within one contrast keeps the echo time."""
    if own is None:
        return None
    if target.labels:
        return Scan("OT")
    if target.scan:
        keeps_contrast = source.scan == target.scan and own.modality == target.scan.modality
        return own if keeps_contrast else Scan(target.scan.modality)
    # The training files did not say. CT shows itself by its unit, or by its air.
    if target.unit == "HU" or (_has_air(target) and not _has_air(source)):
        return Scan("CT")
    return Scan("OT" if _has_air(source) and not _has_air(target) else own.modality)


def _has_air(domain: Domain) -> bool:
    return min(domain.low) < AIR_IN_CT / 2


def format_for_widths(of_image: Format) -> Format:
    """TIFF, unless that would lose the image's place, or its chunks."""
    return of_image if of_image.is_volume or of_image.is_folder else format_named("tiff")


def widths_of(target: Domain) -> Domain:
    """The domain of differences between its values."""
    spans = tuple(high - low for low, high in zip(target.low, target.high, strict=True))
    zeros = (0.0,) * len(spans)
    return Domain(channels=target.channels, dtype="float32", low=zeros, high=spans, colour=False)


def output_header(header: Header, sample: Raster, format: Format, target: Domain) -> Header:
    """It keeps the input's axes, grid, timeline and its format's own metadata."""
    marker = None
    has_no_data = sample.mask is not None or header.no_data is not None or header.has_mask
    if has_no_data and format.holds_marker:
        marker = _marker(header, target, target.dtype, None)
    output = replace(
        header,
        format=format.name,
        channels=target.channels,
        dtype=target.dtype,
        is_rgb=target.colour,
        is_labels=target.labels is not None,
        no_data=marker,
        has_mask=marker is None and _needs_mask(header, sample),
        calibration=None,
        channel_names=target.names,
        palette=target.palette
        if format.holds_palette and target.dtype in ("uint8", "uint16")
        else None,
        notes={},
        limits=(min(target.low), max(target.high)),
    )
    if target.storage is None:
        return output
    dtype, calibration = target.storage
    marker = _marker(header, target, dtype, calibration) if has_no_data else None
    has_mask = marker is None and _needs_mask(header, sample)
    stored = replace(
        output, dtype=dtype, calibration=calibration, no_data=marker, has_mask=has_mask
    )
    return stored if writer_of(stored).holds_calibration(stored) else output


def for_each_band(output: Header, input: Header, count: int) -> Header:
    """An output of one band, repeated for each of the input's."""
    values = output.calibration
    values = values and values.repeated(count)
    output = replace(output, channels=count, calibration=values, palette=None)
    return replace(output, is_rgb=input.is_rgb, channel_names=input.channel_names)


def _marker(
    header: Header, target: Domain, dtype: str, calibration: Calibration | None
) -> float | None:
    """Choose the stored number for no-data.

    A map keeps its code. A scan keeps its padding's meaning, since many viewers show padding.
    Never a label's value, since moving a label off the marker would invent a class.
    """
    declared = header.no_data
    if declared is not None and header.scan and header.calibration != calibration:
        if own := header.calibration:
            declared = declared * own.scale[0] + own.offset[0]
        if calibration:
            declared = (declared - calibration.offset[0]) / calibration.scale[0]
    choices = [marker_for(declared, dtype)]
    if header.planes > 1 or header.scan or header.grid.volume:  # these can have no mask
        choices += full_scale(dtype)
    labels = {value for label in target.labels or () for value in label}
    return next((x for x in choices if x is not None and x not in labels), None)


def _needs_mask(header: Header, sample: Raster) -> bool:
    """A large map may have no-data where the sample shows none; a slide is taken to have none."""
    if sample.mask is None or header.planes > 1:
        return False
    return header.has_mask or header.grid.position is not None or not sample.mask.all()
