"""Colours as a viewer shows them."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pyvips
from PIL import ImageCms

from ponoms.media.picture import Picture, full_scale, quantise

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


def with_strokes_shown(picture: Picture) -> Picture:
    """Strokes in the colour that a transparent canvas hides exist only in the alpha. They are laid
    on paper; a drawing that is mostly such strokes also loses its alpha, or its output would show
    only along them."""
    pixels, alpha = picture.pixels, picture.alpha
    if alpha is None or pixels.dtype.kind != "u" or picture.placement.map_tags:
        return picture
    canvas, visible = pixels[alpha == 0], pixels[alpha > 0]
    if not len(canvas) or not len(visible) or (canvas != canvas[0]).any():
        return picture
    hidden = (visible == canvas[0]).all(1).mean()
    if hidden < FEWEST_HIDDEN_STROKES:
        return picture
    white = full_scale(pixels.dtype)[1]
    paper, cover = (
        white if canvas[0].mean() < white / 2 else 0,
        alpha[..., None] / np.float32(white),
    )
    laid = quantise(pixels * cover + paper * (1 - cover), pixels.dtype)
    return replace(picture, pixels=laid, alpha=None if hidden > 0.5 else alpha)
