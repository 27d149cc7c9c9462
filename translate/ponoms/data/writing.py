"""Writing image files: atomically, losslessly where the format can, and without camera tags."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from PIL import Image

from ponoms.basics.errors import PonomsError, first_line
from ponoms.basics.files import atomic
from ponoms.data.formats import FORMATS
from ponoms.data.picture import Picture
from ponoms.data.tiff import write_tiff

_VIPS_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"compression": 3},
    "jpeg": {"Q": 95, "subsample_mode": "off"},
    "webp": {"lossless": True, "exact": True},
    "avif": {"Q": 95, "subsample_mode": "off"},
    "gif": {},
}


def write_picture(path: Path, picture: Picture) -> None:
    """Write in `picture.format`, whatever the path's suffix."""
    form = FORMATS[picture.format]
    bands, depth = picture.pixels.shape[2], picture.pixels.dtype.name
    if form.depths is not None and (depth not in form.depths or bands not in (1, 3)):
        raise PonomsError(
            f"{picture.format.upper()} cannot hold {bands} bands of {depth}; use --format tiff."
        )
    alpha = picture.alpha if form.alpha else None
    pixels = picture.pixels if alpha is None else np.dstack([picture.pixels, alpha])
    with atomic(path, durable=False) as partial:
        if picture.format == "tiff":
            write_tiff(partial, pixels, bands, picture.tiff_options)
        else:
            partial.write_bytes(encode(pixels, picture.format))


def encode(pixels: np.ndarray, format: str) -> bytes:
    """The file's bytes for height × width × channels, where a second or fourth channel is alpha."""
    deep, grey = pixels.dtype == np.uint16, pixels.shape[2] < 3
    if format == "ppm":
        header = f"{'P5' if grey else 'P6'} {pixels.shape[1]} {pixels.shape[0]} "
        body = pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
        return f"{header}{np.iinfo(pixels.dtype).max}\n".encode() + body
    if format == "bmp":
        buffer = BytesIO()
        to_pillow(pixels).save(buffer, "BMP")
        return buffer.getvalue()
    space = ("grey16" if grey else "rgb16") if deep else ("b-w" if grey else "srgb")
    image = pyvips.Image.new_from_array(np.ascontiguousarray(pixels), interpretation=space)
    try:
        suffix = FORMATS[format].suffixes[0]
        return bytes(image.write_to_buffer(suffix, keep="none", **_VIPS_OPTIONS[format]))
    except pyvips.Error as error:
        raise PonomsError(
            f"{format.upper()} cannot hold this image ({first_line(error)}); use --format tiff."
        ) from error


def to_pillow(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
