"""The one reader of image files. It goes by a file's content, never by its name."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyvips
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from ponoms.basics.errors import PonomsError
from ponoms.data.formats import FOREIGN_SUFFIXES
from ponoms.data.picture import Picture
from ponoms.data.tiff import SIGNATURES, Tiff
from ponoms.settings.choices import MAX_MEGAPIXELS

pyvips.cache_set_max(0)  # its cache would hold on to pixels, and to files that have since changed
for chatty in ("pyvips", "tifffile"):  # they log every private tag
    logging.getLogger(chatty).setLevel(logging.CRITICAL)

PIXEL_BANDS = 4  # a pixel of more bands counts for more

_VIPS_FORMATS = {
    "png": "png",
    "jpeg": "jpeg",
    "uhdr": "jpeg",
    "tiff": "tiff",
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
    path: Path, max_megapixels: float = MAX_MEGAPIXELS, shorter_side: int | None = None
) -> Picture:
    """The limit also holds for the size that resizing to `shorter_side` would give."""
    limit = _Limit(max_megapixels, shorter_side)
    try:
        with path.open("rb") as file:
            start = file.read(2)
        if not start:
            raise _Refusal("the file is empty")
        if start == b"BM" or start in {b"P%d" % kind for kind in range(1, 7)}:
            return _read_with_pillow(path, limit)
        if start in SIGNATURES:
            return _read_tiff(path, limit)
        return _read_with_vips(path, limit)
    except _Refusal as refusal:
        raise UnreadableImage(path, str(refusal)) from None
    except (PonomsError, MemoryError):
        raise
    except Exception as error:  # each decoder has errors of its own for damaged files
        cause = getattr(error, "strerror", None) or "the image is truncated or damaged"
        if path.suffix.lower() in FOREIGN_SUFFIXES:
            cause = "this format cannot be read; convert it to PNG or TIFF"
        raise UnreadableImage(path, cause) from error


def from_pillow(image: Image.Image, format: str = "png") -> Picture:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        pixels = np.asarray(image)
        # Pillow holds 16-bit files as 32-bit integers in mode I.
        if image.mode != "F" and pixels.min() >= 0 and pixels.max() < 2**16:
            pixels = pixels.astype(np.uint16)
        return Picture(pixels[..., None], format=format)
    mode = "L" if image.mode in {"1", "L", "LA", "La"} else "RGB"
    alpha = image.has_transparency_data
    pixels = np.atleast_3d(np.asarray(image.convert(mode + "A" if alpha else mode)))
    return _with_alpha_apart(pixels, len(mode) if alpha else None, format)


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


def _read_tiff(path: Path, limit: _Limit) -> Picture:
    with tifffile.TiffFile(path) as file:
        tiff = Tiff(file)
        limit.check(path, tiff.page.imagewidth, tiff.page.imagelength, tiff.page.samplesperpixel)
        _check_pages(tiff.page_count())
        plain = tiff.holds_plain_samples()
        pixels = tiff.samples() if plain else _vips_pixels(_open_with_vips(path, "random")[0])
        from_end = tiff.alpha_from_end()
        alpha = None if from_end is None else pixels.shape[2] - from_end
        return _with_alpha_apart(pixels, alpha, "tiff", tiff.kept_options())


def _read_with_vips(path: Path, limit: _Limit) -> Picture:
    image, format = _open_with_vips(path, "sequential")
    limit.check(path, image.width, image.height, image.bands)
    if format == "png":  # vips does not know of animated PNG
        with PngImageFile(path) as png:
            _check_pages(png.n_frames)
    _check_pages(image.get_n_pages())
    pixels = _vips_pixels(image)
    return _with_alpha_apart(pixels, pixels.shape[2] - 1 if image.hasalpha() else None, format)


def _open_with_vips(path: Path, access: str) -> tuple[pyvips.Image, str]:
    # From a source, because vips takes square brackets in a file name for options.
    source = pyvips.Source.new_from_file(bytes(path))
    found = pyvips.vips_lib.vips_foreign_find_load_source(source.pointer)
    loader = pyvips.ffi.string(found).decode().lower() if found else ""
    format = next((ours for theirs, ours in _VIPS_FORMATS.items() if theirs in loader), None)
    if format is None:
        if path.suffix.lower() in FOREIGN_SUFFIXES:
            raise ValueError(path.suffix)
        raise _Refusal("not an image file")
    return pyvips.Image.new_from_source(source, "", fail_on="truncated", access=access), format


def _vips_pixels(image: pyvips.Image) -> np.ndarray:
    if image.get_typeof("orientation") and image.get("orientation") != 1:
        image = image.copy_memory().autorot()
    return _in_display_colours(image).numpy().reshape(image.height, image.width, -1)


def _in_display_colours(image: pyvips.Image) -> pyvips.Image:
    if image.interpretation == "cmyk" and not image.get_typeof("icc-profile-data"):
        # Viewers use this formula where there is no profile; vips would assume a printing press.
        white = 255 if image.format == "uchar" else 65535
        rgb = ((white - image[:3]) * (white - image[3]) / white).rint().cast(image.format)
        return rgb.bandjoin(image[4:]) if image.bands > 4 else rgb
    if image.interpretation == "cmyk":
        return image.icc_transform("srgb", embedded=True)
    if image.interpretation in {"lab", "labq", "labs"}:
        return image.colourspace("srgb")
    return image


def _check_pages(pages: int) -> None:
    if pages > 1:
        raise _Refusal(f"it holds {pages} pages or frames; save each as a file of its own")


def _with_alpha_apart(
    pixels: np.ndarray, band: int | None, format: str, options: dict[str, Any] | None = None
) -> Picture:
    if pixels.dtype.kind not in "uif":
        raise _Refusal(f"pixels of type {pixels.dtype} cannot be read")
    if band is None:
        return Picture(pixels, None, format, options or {})
    return Picture(np.delete(pixels, band, 2), pixels[..., band].copy(), format, options or {})
