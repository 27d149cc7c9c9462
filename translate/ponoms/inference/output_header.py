"""What an output is, before its pixels exist: its format, dtype, units and marks of no-data."""

from dataclasses import replace

import numpy as np

from ponoms.data.domain import Domain
from ponoms.media.format import Format
from ponoms.media.image import Header
from ponoms.media.no_data import marker_for
from ponoms.media.raster import Raster, full_scale
from ponoms.media.registry import format_named, writer_of


def output_dtype(header: Header, sample: Raster, source: Domain, target: Domain) -> str:
    """The target's type where its numbers mean something. A mere picture takes the input's."""
    own = sample.pixels.dtype
    if _is_video(format_named(header.format)) and not target.has_units:
        return "uint8"
    # An input that holds the source's counts in another type gives what the source's type would.
    both_floats = own.kind == np.dtype(source.dtype).kind == "f"
    if not both_floats and source.shares_units_with(sample.pixels):
        own = np.dtype(source.dtype)
    is_shades = own.kind == "f" or own.name in ("uint8", "uint16")
    return own.name if is_shades and not target.has_units else target.dtype


def fitting_format(own: Format, dtype: str, target: Domain, lossless: bool) -> Format:
    """The input's own, unless it would lose depth, channels or labels."""
    needs_lossless = lossless or target.labels is not None
    if target.storage is not None and own.dtypes is not None:
        return format_named("tiff")
    for format in [own] if _is_video(own) else [own, format_named("png")]:
        if format.holds(dtype, target.channels) and (format.lossless or not needs_lossless):
            return format
    return format_named("tiff")


def format_for_widths(of_image: Format | None) -> Format:
    """TIFF, unless that would lose the image's place, or its chunks."""
    is_kept = of_image is not None and (of_image.is_volume or of_image.is_folder)
    return of_image if of_image and is_kept else format_named("tiff")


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
        marker = _marker(header, target)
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
    marker = _marker(header, target.model_copy(update={"dtype": dtype})) if has_no_data else None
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


def _marker(header: Header, target: Domain) -> float | None:
    """Never a label's value, since moving a label off the marker would invent a class."""
    choices = [marker_for(header.no_data, target.dtype)]
    if header.planes > 1:  # a stack can have no mask
        choices += full_scale(target.dtype)
    labels = {value for label in target.labels or () for value in label}
    return next((x for x in choices if x is not None and x not in labels), None)


def _needs_mask(header: Header, sample: Raster) -> bool:
    """A large map may have no-data where the sample shows none; a slide is taken to have none."""
    if sample.mask is None or header.planes > 1:
        return False
    return header.has_mask or header.grid.position is not None or not sample.mask.all()


def _is_video(format: Format) -> bool:
    return format.holds_clips and not format.holds_alpha
