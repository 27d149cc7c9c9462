"""Decoding single images in every format but TIFF."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyvips
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ponoms.media.formats import FORMATS, is_foreign
from ponoms.media.no_data import with_gaps_found
from ponoms.media.picture import Picture
from ponoms.media.placement import PixelSize, Placement
from ponoms.media.source import CONVERT, Limit, Refusal
from ponoms.media.viewing import in_srgb, with_strokes_shown

pyvips.cache_set_max(0)  # its cache would hold on to pixels, and to files that have since changed

MOST_BANDS = 16  # in an array of three axes, a short first or last one holds the bands

_VIPS_FORMATS = {
    "png": "png",
    "jpeg": "jpeg",
    "uhdr": "jpeg",
    "webp": "webp",
    "heif": "avif",
    "gif": "gif",
}


class Animated(Exception):
    """With the format's name."""


def from_pillow(image: Image.Image, format: str = "png") -> Picture:
    placement, profile = _placement(image), image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        pixels = np.asarray(image)
        # Pillow holds 16-bit files as 32-bit integers in mode I.
        if image.mode != "F" and pixels.min() >= 0 and pixels.max() < 2**16:
            pixels = pixels.astype(np.uint16)
        return with_gaps_found(Picture(pixels[..., None], None, format, placement))
    mode = (
        "L" if image.mode in {"1", "L", "LA", "La"} else "CMYK" if image.mode == "CMYK" else "RGB"
    )
    has_alpha = image.has_transparency_data
    pixels = np.atleast_3d(np.asarray(image.convert(mode + "A" if has_alpha else mode)))
    return with_strokes_shown(_as_shown(pixels, has_alpha, profile, format, placement))


def from_array(array: np.ndarray) -> Picture:
    """Of height × width, or height × width × bands."""
    pixels = np.atleast_3d(array.astype(np.uint8) * 255 if array.dtype == bool else array)
    return Picture(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), format="npy")


def read_with_pillow(path: Path, limit: Limit) -> Picture:
    try:
        with Image.open(path, formats=["BMP", "PPM"]) as image:
            limit.check(path, (image.height, image.width), len(image.getbands()))
            # Pillow would cut these to 8 bits without a word.
            codec, _, _, arguments = image.tile[0]
            if image.mode == "RGB" and "ppm" in codec and cast(tuple, arguments)[-1] > 255:
                raise Refusal("16-bit colour PPM cannot be read; convert it to PNG or TIFF")
            return from_pillow(image, str(image.format).lower())
    except UnidentifiedImageError:
        raise Refusal("not an image file") from None
    except Image.DecompressionBombError:
        raise Refusal("too many pixels for this format; convert it to TIFF") from None


def read_array(path: Path, limit: Limit) -> Picture:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (2, 3) or not array.size:
        raise Refusal(f"an array of shape {array.shape} is not an image")
    bands_first = array.ndim == 3 and array.shape[0] <= MOST_BANDS < array.shape[2]
    array = np.atleast_3d(np.moveaxis(array, 0, 2) if bands_first else array)
    limit.check(path, (array.shape[0], array.shape[1]), array.shape[2])
    picture = from_array(np.array(array))
    placement = Placement(dialect="bands first" if bands_first else "plain")
    return replace(picture, placement=placement, colour=picture.pixels.dtype == np.uint8)


def read_with_vips(path: Path, limit: Limit) -> Picture:
    # From a source, because vips takes square brackets in a file name for options.
    source = pyvips.Source.new_from_file(bytes(path))
    found = pyvips.vips_lib.vips_foreign_find_load_source(source.pointer)
    loader = pyvips.ffi.string(found).decode().lower() if found else ""
    format = next((ours for theirs, ours in _VIPS_FORMATS.items() if theirs in loader), None)
    if format is None:
        raise Refusal(CONVERT if is_foreign(path) else "not an image file")
    image = pyvips.Image.new_from_source(source, "", fail_on="truncated", access="sequential")
    limit.check(path, (image.height, image.width), image.bands)
    frames, placement = image.get_n_pages(), Placement()
    # vips does not know of animated PNG, and makes up a resolution where a file states none.
    if header := {"png": PngImageFile, "jpeg": JpegImageFile}.get(format):
        with header(path) as facts:
            frames, placement = getattr(facts, "n_frames", 1), _placement(facts)
    if frames > 1 and FORMATS[format].moving:
        raise Animated(format)
    if frames > 1:
        raise Refusal(f"it holds {frames} images; save each as a file of its own")
    if (orientation := _field(image, "orientation") or 1) != 1:
        image = image.copy_memory().autorot()
    pixels = image.numpy().reshape(image.height, image.width, -1)
    placement = placement.turned() if orientation > 4 else placement
    return _as_shown(pixels, image.hasalpha(), _field(image, "icc-profile-data"), format, placement)


def _field(image: pyvips.Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def _placement(image: Image.Image) -> Placement:
    x, y = (1 / float(count) if count else 0 for count in image.info.get("dpi", (0, 0)))
    return Placement(PixelSize.of(x, y, "inch"))


def _as_shown(
    pixels: np.ndarray, has_alpha: bool, profile: bytes | None, format: str, placement: Placement
) -> Picture:
    colours, alpha = (pixels[..., :-1], pixels[..., -1].copy()) if has_alpha else (pixels, None)
    return Picture(in_srgb(colours, profile), alpha, format, placement)
