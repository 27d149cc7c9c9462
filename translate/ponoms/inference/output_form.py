"""Choosing an output's format, number type and units."""

import numpy as np

from ponoms.data.domain import Domain
from ponoms.media.formats import FORMATS, VIDEOS
from ponoms.media.picture import Picture


def output_depth(picture: Picture, source: Domain, target: Domain) -> str:
    """The target's type where its numbers mean something. A mere picture takes the input's."""
    pixels, own = picture.pixels, picture.pixels.dtype
    if picture.format in VIDEOS and not target.has_units:
        return "uint8"
    if own.kind == np.dtype(target.depth).kind == "f":
        return own.name
    # An input that holds the source's counts in another type gives what the source's type would.
    if own.kind != np.dtype(source.depth).kind or own.kind != "f":
        own = np.dtype(source.depth) if source.shares_units_with(pixels) else own
    is_shades = own.kind == "f" or own.name in ("uint8", "uint16")
    return own.name if is_shades and not target.has_units else target.depth


def fitting_format(format: str, depth: str, target: Domain) -> str:
    """That one, unless it would lose depth, bands or labels."""
    for name in [format] if format in VIDEOS else [format, "png"]:
        form = FORMATS[name]
        if form.holds(depth, target.channels) and (form.exact or target.labels is None):
            return name
    return "tiff"
