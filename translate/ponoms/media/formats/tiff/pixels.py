"""A window of a TIFF's page, and its colours. libvips lacks codecs, and then returns black."""

import mmap
import warnings
from itertools import product
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ponoms.media.colour import in_srgb, is_tint, unpremultiplied
from ponoms.media.damage import Damaged
from ponoms.media.formats.tiff.metadata import NO_DATA_TAG
from ponoms.media.raster import Size, Window, change_dtype, full_scale, quantise, slices

COLOURS: dict[int, int] = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
# The decoders of these give RGB by themselves.
JPEGS = (
    *(COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG),
    *(COMPRESSION.JPEG2000, COMPRESSION.JPEG_2000_LOSSY),
    *(COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB),
)
FROM_YCBCR = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def segment_size(page: tifffile.TiffPage) -> Size:
    """Of its tiles or strips."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip or page.imagelength, page.imagelength), page.imagewidth


def mapped_window(page: tifffile.TiffPage, offset: int, window: Window) -> np.ndarray:
    """Height × width × samples, of plain pixels that lie at `offset` in the form of `page`."""
    file = page.parent
    stored = np.dtype(page.dtype).newbyteorder(file.byteorder)
    content = mmap.mmap(file.filehandle.fileno(), 0, access=mmap.ACCESS_READ)
    pixels: np.ndarray = np.ndarray(page.shaped, stored, content, offset)
    return _samples_last(np.array(pixels[:, 0, *slices(window)], page.dtype))


def decoded_window(page: Any, window: Window) -> np.ndarray:
    """Height × width × samples, from only the tiles or strips that the window touches."""
    key, file, (rows, columns) = page.keyframe, page.parent.filehandle, window
    layers, _, height, width, samples = key.shaped
    tall, wide = segment_size(key)
    down, across = -(-height // tall), -(-width // wide)
    pixels = np.full((layers, len(rows), len(columns), samples), key.nodata, key.dtype)
    for layer, row, column in product(
        range(layers),
        range(rows.start // tall, -(-rows.stop // tall)),
        range(columns.start // wide, -(-columns.stop // wide)),
    ):
        index = (layer * down + row) * across + column
        if not (length := page.databytecounts[index]):  # a sparse file leaves empty ones out
            continue
        with file.lock:
            file.seek(page.dataoffsets[index])
            data = file.read(length)
        if len(data) < length or (key.compression == COMPRESSION.JPEG and not ends_a_jpeg(data)):
            raise Damaged
        segment = key.decode(data, index, jpegtables=page.jpegtables)[0][0]
        if key.compression == COMPRESSION.APERIO_JP2000_YCBC and _stays_ycbcr(data):
            segment = _from_ycbcr(segment)
        top, left = row * tall - rows.start, column * wide - columns.start
        place = pixels[layer, max(top, 0) : top + tall, max(left, 0) : left + wide]
        place[:] = segment[max(-top, 0) :, max(-left, 0) :][: place.shape[0], : place.shape[1]]
    return _samples_last(pixels)


def ends_a_jpeg(data: bytes) -> bool:
    """A decoder fills what is missing with grey."""
    return b"\xff\xd9" in data.rstrip(b"\0")[-64:]


def _stays_ycbcr(codestream: bytes) -> bool:
    """The JPEG 2000 decoder converts only subsampled colour, or that of its own transform."""
    is_raw, style = codestream.startswith(b"\xff\x4f\xff\x51"), codestream.find(b"\xff\x52")
    return is_raw and codestream[46:48] == b"\1\1" and not codestream[style + 8]


def _from_ycbcr(samples: np.ndarray) -> np.ndarray:
    middle = (full_scale(samples.dtype)[1] + 1) / 2
    centred = samples - np.array([0, middle, middle], np.float32)
    return quantise(centred @ FROM_YCBCR, samples.dtype)


def palette_of(page: tifffile.TiffPage) -> np.ndarray | None:
    """Codes × RGB. None for a lookup table, which only tints a grey image."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = page.colormap.T
    colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    return None if page.parent.is_imagej or page.parent.is_ome or is_tint(colours) else colours


def split_alpha(
    page: tifffile.TiffPage, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    kinds = page.extrasamples
    marked = [index - len(kinds) for index, kind in enumerate(kinds) if kind]
    if not marked:
        return samples, None
    alpha, samples = samples[..., marked[0]].copy(), np.delete(samples, marked[0], 2)
    if EXTRASAMPLE.ASSOCALPHA in kinds:
        samples = unpremultiplied(samples, alpha)
    return samples, alpha


def shown_colours(page: tifffile.TiffPage, samples: np.ndarray) -> np.ndarray:
    kind, is_imagej = page.photometric, page.parent.is_imagej
    if kind == PHOTOMETRIC.PALETTE:
        return samples.view(np.uint8) if samples.dtype == bool else samples
    if page.bitspersample < 8:
        # Values beside a no-data marker are codes, not shades.
        gain = 1 if NO_DATA_TAG in page.tags else 255 / (2**page.bitspersample - 1)
        samples = quantise(samples * np.float32(gain), "uint8")
    if kind == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u" and not is_imagej:
        return ~samples
    if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEGS:
        samples = _from_ycbcr(samples)
    if kind == PHOTOMETRIC.CIELAB:
        return _from_lab(samples)
    return in_srgb(samples, page.iccprofile) if samples.shape[2] == COLOURS.get(kind) else samples


def _samples_last(pixels: np.ndarray) -> np.ndarray:
    return pixels.transpose(1, 2, 0, 3).reshape(*pixels.shape[1:3], -1)


def _from_lab(samples: np.ndarray) -> np.ndarray:
    """Lightness is unsigned and the two others are signed, whatever type the file states."""
    import skimage.color  # slow to import

    unsigned, signed = (samples.view(f"{kind}{samples.itemsize}") for kind in "ui")
    lightness = change_dtype(unsigned[..., :1], "float32") * 100
    chroma = signed[..., 1:3] / 256 ** (samples.itemsize - 1)
    with warnings.catch_warnings(action="ignore"):  # of colours that sRGB lacks
        return change_dtype(skimage.color.lab2rgb(np.dstack([lightness, chroma])), unsigned.dtype)
