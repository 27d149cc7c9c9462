"""The domains of a file whose model gives it back in its own units."""

import numpy as np

from ponoms.data.domain import Domain, Storage
from ponoms.data.statistics import percentiles
from ponoms.media.image import Header
from ponoms.media.opponent import shares_edges
from ponoms.media.raster import Raster, full_scale

FEW_LEVELS = 16  # between a band's percentiles; rounding to so few would undo much of the work


def own_domain(header: Header, sample: Raster) -> Domain:
    """Its range is only a scale. It has `colour` if its bands are to be taken as a photo's."""
    low, high = np.array(percentiles(sample))
    is_whole = sample.pixels.dtype.kind != "f"
    has_few_levels = is_whole and 0 < (high - low).max() < FEW_LEVELS
    if header.is_rgb and sample.channels == 3:
        low, high = low.min(keepdims=True), high.max(keepdims=True)
    high = np.where(high > low, high, low + np.abs(low).clip(1))
    return Domain(
        channels=sample.channels,
        dtype=sample.pixels.dtype.name,
        low=(*low,),
        high=(*high,),
        colour=shares_edges(header, sample),
        is_relative=True,
        is_fractional=bool(has_few_levels),
        names=header.channel_names,
        storage=header.calibration and Storage(header.dtype, header.calibration),
        scan=header.scan,
    )


def spanning_all(source: Domain, sample: Raster) -> Domain:
    """Widen its range for an output type that cannot keep its numbers, so that none is clipped."""
    if source.dtype in ("uint8", "uint16"):
        low, high = full_scale(source.dtype)
    else:
        values = sample.pixels[sample.full_mask.astype(bool)]
        low, high = (
            float(values.min(initial=source.low[0])),
            float(values.max(initial=source.high[0])),
        )
    return source.changed(low=(low,), high=(high,))
