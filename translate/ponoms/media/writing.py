"""Writing files: atomically, losslessly where the format can, and without camera tags."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from PIL import Image

from ponoms.basics.errors import PonomsError, first_line
from ponoms.basics.files import atomic, write_atomically
from ponoms.media.clip_writing import write_clip
from ponoms.media.formats import FORMATS
from ponoms.media.no_data import marked_pixels
from ponoms.media.picture import Picture, full_scale
from ponoms.media.pieces import Piece, whole_frames
from ponoms.media.placement import PixelSize, sidecar_suffixes
from ponoms.media.tiff_writing import write_tiff

# vips lacks the one, and states the other's resolution only in camera tags.
_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {"bmp": {}, "jpeg": {"quality": 95, "subsampling": 0}}
_VIPS_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"compression": 3},
    "webp": {"lossless": True, "exact": True},
    "avif": {"Q": 95, "subsample_mode": "off"},
    "gif": {},
}


def write_picture(path: Path, picture: Picture) -> None:
    write_pieces(path, iter([Piece.whole(picture)]))


def write_pieces(path: Path, pieces: Iterator[Piece]) -> None:
    """Write in the pictures' format, whatever the path's suffix."""
    first = next(pieces)
    picture, pieces = first.picture, chain([first], pieces)
    form, depth, series = (
        FORMATS[picture.format],
        picture.pixels.dtype.name,
        picture.placement.series,
    )
    is_clip = series.clip is not None and form.moving
    if not form.holds(depth, picture.bands):
        raise _cannot_hold(picture.format, f"{picture.bands} bands of {depth}")
    if series.count > 1 and not is_clip and picture.format != "tiff":
        raise _cannot_hold(picture.format, f"{series.count} planes or frames")
    with atomic(path, durable=False) as partial:
        if picture.format == "tiff":
            write_tiff(partial, pieces)
        elif is_clip:
            write_clip(partial, whole_frames(pieces))
        else:
            (whole,) = whole_frames(pieces)
            partial.write_bytes(_as_still(replace(whole, pixels=marked_pixels(whole))))
        # Before the image gets its name, since a second run takes one that exists for done.
        for kind, content in picture.placement.sidecars.items():
            suffix = sidecar_suffixes(path.suffix)[kind][0]
            write_atomically(path.with_suffix(suffix), content, durable=False)


def _cannot_hold(format: str, what: str) -> PonomsError:
    return PonomsError(f"{format.upper()} cannot hold {what}; use --format tiff.")


def _as_still(picture: Picture) -> bytes:
    if picture.format == "npy":
        return _as_array(picture)
    pixels = _with_alpha(picture) if FORMATS[picture.format].alpha else picture.pixels
    return encode(pixels, picture.format, picture.placement.pixel_size)


def _with_alpha(picture: Picture) -> np.ndarray:
    """These formats can mark a gap only by making it transparent."""
    alpha, depth = picture.alpha, picture.pixels.dtype
    if picture.valid is not None:
        alpha = picture.valid * (depth.type(full_scale(depth)[1]) if alpha is None else alpha)
    return picture.pixels if alpha is None else np.dstack([picture.pixels, alpha])


def _as_array(picture: Picture) -> bytes:
    pixels, content = picture.pixels, BytesIO()
    if picture.placement.dialect == "bands first":
        np.save(content, np.moveaxis(pixels, 2, 0))
    else:
        np.save(content, pixels if picture.bands > 1 else pixels[..., 0])
    return content.getvalue()


def encode(pixels: np.ndarray, format: str, pixel_size: PixelSize | None = None) -> bytes:
    """The file's bytes for height × width × channels, where a second or fourth channel is alpha."""
    if format == "ppm":
        header = f"{'P5' if pixels.shape[2] == 1 else 'P6'} {pixels.shape[1]} {pixels.shape[0]} "
        body = pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
        return f"{header}{np.iinfo(pixels.dtype).max}\n".encode() + body
    try:
        encoder = _by_pillow if format in _PILLOW_OPTIONS else _by_vips
        return encoder(pixels, format, pixel_size)
    except (pyvips.Error, OSError, ValueError) as error:
        raise _cannot_hold(format, f"this image ({first_line(error)})") from error


def _by_pillow(pixels: np.ndarray, format: str, pixel_size: PixelSize | None) -> bytes:
    content, counts = BytesIO(), pixel_size and pixel_size.pixels_per("inch")
    stated = {"dpi": counts} if counts and max(counts) < 2**16 else {}
    to_pillow(pixels).save(content, format, **_PILLOW_OPTIONS[format], **stated)
    return content.getvalue()


def _by_vips(pixels: np.ndarray, format: str, pixel_size: PixelSize | None) -> bytes:
    deep, grey = pixels.dtype == np.uint16, pixels.shape[2] < 3
    space = ("grey16" if grey else "rgb16") if deep else ("b-w" if grey else "srgb")
    image = pyvips.Image.new_from_array(np.ascontiguousarray(pixels), interpretation=space)
    if counts := pixel_size and pixel_size.pixels_per("mm"):
        image = image.copy(xres=counts[0], yres=counts[1])
    suffix = FORMATS[format].suffixes[0]
    return bytes(image.write_to_buffer(suffix, keep="none", **_VIPS_OPTIONS[format]))


def to_pillow(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
