"""The one reader of image files. It goes by a file's content, never by its name."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyvips
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ponoms.basics.errors import PonomsError
from ponoms.media.formats import is_foreign
from ponoms.media.no_data import with_gaps_found
from ponoms.media.picture import Picture
from ponoms.media.placement import PixelSize, Placement, read_sidecars
from ponoms.media.tiff import SIGNATURES, Tiff
from ponoms.media.viewing import in_srgb, with_strokes_shown
from ponoms.settings.choices import MAX_MEGAPIXELS

pyvips.cache_set_max(0)  # its cache would hold on to pixels, and to files that have since changed
for chatty in ("pyvips", "tifffile"):  # they log every private tag
    logging.getLogger(chatty).setLevel(logging.CRITICAL)

MOST_BANDS_FIRST = 16  # in an array of three axes, a short first one holds the bands
PIXEL_BANDS = 4  # a pixel of more bands counts for more

_CONVERT = "this format cannot be read; convert it to PNG or TIFF"
_VIPS_FORMATS = {
    "png": "png",
    "jpeg": "jpeg",
    "uhdr": "jpeg",
    "webp": "webp",
    "heif": "avif",
    "gif": "gif",
}


class UnreadableImage(PonomsError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


class TooManyPixels(UnreadableImage):
    """Known from the header, before any decoding."""


class ManyPlanes(UnreadableImage):
    def __init__(self, path: Path, planes: int) -> None:
        remedy = "save each as a file of its own, or train with --stack bands"
        super().__init__(path, f"it holds {planes} pages or frames; {remedy}")
        self.planes = planes


class _Refusal(Exception):
    """The cause alone; `read_picture` adds the file's name."""


@dataclass(frozen=True)
class _Limit:
    megapixels: float
    shorter_side: int | None

    def check(self, path: Path, width: int, height: int, bands: int) -> None:
        scale = max((self.shorter_side or 0) / max(min(width, height), 1), 1)
        if width * height * scale**2 * max(bands / PIXEL_BANDS, 1) > self.megapixels * 1e6:
            many = f" of {bands} bands" if bands > PIXEL_BANDS else ""
            resized = f", resized to {width * scale:.0f}×{height * scale:.0f}," if scale > 1 else ""
            raise TooManyPixels(
                path,
                f"{width}×{height} pixels{many}{resized} is over the limit of "
                f"{self.megapixels:g} megapixels, which --max-megapixels raises",
            )


def read_picture(
    path: Path,
    max_megapixels: float = MAX_MEGAPIXELS,
    shorter_side: int | None = None,
    stack: bool = False,
) -> Picture:
    """The limit also holds for the size that resizing to `shorter_side` would give. With `stack`,
    a TIFF's planes are bands."""
    try:
        picture = _decoded(path, _Limit(max_megapixels, shorter_side), stack)
        if picture.pixels.dtype.kind not in "uif":
            raise _Refusal(f"pixels of type {picture.pixels.dtype} cannot be read")
    except _Refusal as refusal:
        raise UnreadableImage(path, str(refusal)) from None
    except (PonomsError, MemoryError):
        raise
    except Exception as error:  # each decoder has errors of its own for damaged files
        cause = getattr(error, "strerror", None) or "the image is truncated or damaged"
        raise UnreadableImage(path, _CONVERT if is_foreign(path) else cause) from error
    placement = replace(picture.placement, sidecars=read_sidecars(path))
    return with_strokes_shown(with_gaps_found(replace(picture, placement=placement)))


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


def _decoded(path: Path, limit: _Limit, stack: bool) -> Picture:
    with path.open("rb") as file:
        start = file.read(2)
    if not start:
        raise _Refusal("the file is empty")
    if start == b"BM" or start in {b"P%d" % kind for kind in range(1, 7)}:
        return _read_with_pillow(path, limit)
    if start in SIGNATURES:
        return _read_tiff(path, limit, stack)
    if start == np.lib.format.MAGIC_PREFIX[:2]:
        return _read_array(path, limit)
    return _read_with_vips(path, limit)


def _read_with_pillow(path: Path, limit: _Limit) -> Picture:
    try:
        with Image.open(path, formats=["BMP", "PPM"]) as image:
            limit.check(path, *image.size, len(image.getbands()))
            # Pillow would cut these to 8 bits without a word.
            codec, _, _, arguments = image.tile[0]
            if image.mode == "RGB" and "ppm" in codec and cast(tuple, arguments)[-1] > 255:
                raise _Refusal("16-bit colour PPM cannot be read; convert it to PNG or TIFF")
            return from_pillow(image, str(image.format).lower())
    except UnidentifiedImageError:
        raise _Refusal("not an image file") from None
    except Image.DecompressionBombError:
        raise _Refusal("too many pixels for this format; convert it to TIFF") from None


def _read_tiff(path: Path, limit: _Limit, stack: bool) -> Picture:
    if is_foreign(path):  # a camera's raw file would give its thumbnail
        raise _Refusal(_CONVERT)
    with tifffile.TiffFile(path) as file:
        tiff = Tiff(file)
        if tiff.planes() > 1 and not stack:
            raise ManyPlanes(path, tiff.planes())
        limit.check(path, tiff.page.imagewidth, tiff.page.imagelength, tiff.bands())
        return tiff.picture()


def _read_array(path: Path, limit: _Limit) -> Picture:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (2, 3) or not array.size:
        raise _Refusal(f"an array of shape {array.shape} is not an image")
    bands_first = array.ndim == 3 and array.shape[0] <= MOST_BANDS_FIRST < array.shape[2]
    array = np.atleast_3d(np.moveaxis(array, 0, 2) if bands_first else array)
    limit.check(path, array.shape[1], array.shape[0], array.shape[2])
    picture = from_array(np.array(array))
    placement = Placement(dialect="bands first" if bands_first else "plain")
    return replace(picture, placement=placement, colour=picture.pixels.dtype == np.uint8)


def _read_with_vips(path: Path, limit: _Limit) -> Picture:
    # From a source, because vips takes square brackets in a file name for options.
    source = pyvips.Source.new_from_file(bytes(path))
    found = pyvips.vips_lib.vips_foreign_find_load_source(source.pointer)
    loader = pyvips.ffi.string(found).decode().lower() if found else ""
    format = next((ours for theirs, ours in _VIPS_FORMATS.items() if theirs in loader), None)
    if format is None:
        raise _Refusal(_CONVERT if is_foreign(path) else "not an image file")
    image = pyvips.Image.new_from_source(source, "", fail_on="truncated", access="sequential")
    limit.check(path, image.width, image.height, image.bands)
    frames, placement = image.get_n_pages(), Placement()
    # vips does not know of animated PNG, and makes up a resolution where a file states none.
    if header := {"png": PngImageFile, "jpeg": JpegImageFile}.get(format):
        with header(path) as facts:
            frames, placement = getattr(facts, "n_frames", 1), _placement(facts)
    if frames > 1:
        raise _Refusal(f"it holds {frames} pages or frames; save each as a file of its own")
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
