"""Colours as a viewer shows them."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import PIL.Image
import pyvips
from PIL import ImageCms, ImageOps

from ponoms.media.no_data import with_no_data_masked
from ponoms.media.raster import Raster, full_scale, quantise

PILLOW_MODES = dict.fromkeys(("1", "L", "LA", "La"), "L") | {"CMYK": "CMYK"}  # else RGB
FEWEST_HIDDEN_STROKES = 0.02  # as a share of what is visible


def in_srgb(colours: np.ndarray, profile: bytes | None) -> np.ndarray:
    """From RGB or CMYK of 8 or 16 bits. Anything else is a measurement, and stays as it is."""
    if colours.shape[2] not in (3, 4) or colours.dtype.name not in ("uint8", "uint16"):
        return colours
    inks, deep = colours.shape[2] == 4, colours.dtype.itemsize == 2
    if profile and _converts(profile, "CMYK" if inks else "RGB"):
        space = "cmyk" if inks else "rgb16" if deep else "srgb"
        image = pyvips.Image.new_from_array(np.ascontiguousarray(colours), interpretation=space)
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
        converted = image.icc_transform("srgb", embedded=True, depth=16 if deep else 8)
        return converted.numpy().reshape(*colours.shape[:2], 3)
    if inks:  # viewers use this formula where there is no profile
        white = np.float32(full_scale(colours.dtype)[1])
        return quantise(
            (white - colours[..., :3]) * (white - colours[..., 3:]) / white, colours.dtype
        )
    return colours


def _converts(profile: bytes, space: str) -> bool:
    try:
        facts = ImageCms.ImageCmsProfile(BytesIO(profile)).profile
    except OSError:  # viewers ignore a damaged one
        return False
    return facts.xcolor_space.strip() == space and "sRGB" not in (facts.profile_description or "")


def with_strokes_shown(raster: Raster) -> Raster:
    """Black strokes on a transparent black canvas exist only in the alpha, which no network sees.
    So such a drawing is laid on white paper, and a white one on black. If it is mostly such
    strokes it also loses its alpha, or its output would show only along them."""
    pixels, alpha = raster.pixels, raster.alpha
    if alpha is None or pixels.dtype.kind != "u":
        return raster
    canvas, visible = pixels[alpha == 0], pixels[alpha > 0]
    if not len(canvas) or not len(visible) or (canvas != canvas[0]).any():
        return raster
    hidden = (visible == canvas[0]).all(1).mean()
    if hidden < FEWEST_HIDDEN_STROKES:
        return raster
    white = full_scale(pixels.dtype)[1]
    paper = white if canvas[0].mean() < white / 2 else 0
    cover = alpha[..., None] / np.float32(white)
    laid = quantise(pixels * cover + paper * (1 - cover), pixels.dtype)
    return replace(raster, pixels=laid, alpha=None if hidden > 0.5 else alpha)


def is_tint(palette: np.ndarray) -> bool:
    """Whether codes × RGB is a smooth lookup table for a grey image, rather than its colours."""
    return len(palette) > 16 and 0 < np.abs(np.diff(palette.astype(int), axis=0)).max() <= 16


def unpremultiplied(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    cover = (alpha / full_scale(alpha.dtype)[1])[..., None]
    return quantise(colours / np.where(cover > 0, cover, 1), colours.dtype)


def as_shown(pixels: np.ndarray, has_alpha: bool, profile: bytes | None) -> Raster:
    """From height × width × channels, of which the last may be alpha."""
    colours, alpha = (pixels[..., :-1], pixels[..., -1].copy()) if has_alpha else (pixels, None)
    return with_strokes_shown(Raster(in_srgb(colours, profile), alpha))


def from_pillow(image: PIL.Image.Image) -> Raster:
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        pixels = np.asarray(image)
        # Pillow holds 16-bit files as 32-bit integers in mode I.
        if image.mode != "F" and pixels.min() >= 0 and pixels.max() < 2**16:
            pixels = pixels.astype(np.uint16)
        return with_no_data_masked(Raster(pixels[..., None]))
    mode = PILLOW_MODES.get(image.mode, "RGB")
    has_alpha = image.has_transparency_data
    pixels = np.atleast_3d(np.asarray(image.convert(mode + "A" if has_alpha else mode)))
    return as_shown(pixels, has_alpha, profile)


def to_pillow(pixels: np.ndarray) -> PIL.Image.Image:
    return PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
