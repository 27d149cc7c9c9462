"""Reading TIFF files. tifffile decodes them all: libvips lacks codecs, and then returns black."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import skimage.color
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from ponoms.media.picture import Picture, change_depth, full_scale, quantise
from ponoms.media.placement import Dialect, PixelSize, Placement
from ponoms.media.viewing import in_srgb

MAP_TAGS = {33550, 33922, 34264, 34735, 34736, 34737, 50844}  # GeoTIFF's, and the RPCs
NO_DATA_TAG = 42113
SIGNATURES = (b"II", b"MM")
UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
COLOURS: dict[int, int] = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
# The decoders of these give RGB by themselves.
JPEGS = (
    *(COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG),
    *(COMPRESSION.JPEG2000, COMPRESSION.JPEG_2000_LOSSY),
    *(COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB),
)
FROM_YCBCR = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


class Tiff:
    def __init__(self, file: tifffile.TiffFile) -> None:
        self.file, self.page = file, file.pages.first
        spans = zip(self.page.dataoffsets, self.page.databytecounts, strict=True)
        if any(offset + length > file.filehandle.size for offset, length in spans):
            raise ValueError("truncated")
        later = [page.aspage() for page in file.pages[1:]]
        self.masks = [page for page in later if page.is_mask and not page.is_reduced]
        # Overviews and masks are not pages.
        self.pages = self.page.imagedepth + sum(not (p.is_reduced or p.is_mask) for p in later)
        if file.is_imagej:  # its large stacks have one directory for all their pages
            self.pages = max(self.pages, math.prod(file.series[0].shape) // self.page.size)

    def planes(self) -> int:
        """Slices, frames or other pages. Channels that are stored as pages are bands."""
        if self.pages == 1:
            return 1
        series = self.file.series[0]
        return max(self.pages // dict(zip(series.axes, series.shape, strict=True)).get("C", 1), 1)

    def bands(self) -> int:
        return self.pages * self.page.samplesperpixel

    def picture(self) -> Picture:
        """With all pages as bands."""
        page, samples = self.page, self._samples()
        kinds = page.extrasamples if self.pages == 1 else ()
        alpha = None
        if marked := [index - len(kinds) for index, kind in enumerate(kinds) if kind]:
            alpha, samples = samples[..., marked[0]].copy(), np.delete(samples, marked[0], 2)
        if EXTRASAMPLE.ASSOCALPHA in kinds and alpha is not None:
            cover = (alpha / full_scale(alpha.dtype)[1])[..., None]
            samples = quantise(samples / np.where(cover > 0, cover, 1), samples.dtype)
        picture = Picture(
            self._shown(samples) if self.pages == 1 else samples,
            alpha,
            "tiff",
            self._placement(),
            valid=self.masks[0].asarray() != 0 if self.masks else None,
            no_data=self._no_data(),
            colour=self.pages == 1 and page.photometric != PHOTOMETRIC.MINISBLACK,
        )
        if page.photometric == PHOTOMETRIC.PALETTE and picture.no_data is not None:
            picture = replace(picture, valid=samples[..., 0] != picture.no_data, no_data=None)
        return _upright(picture, page.tags.valueof("Orientation", 1))

    def _samples(self) -> np.ndarray:
        """Height × width × bands."""
        if self.pages == 1:
            planes = self.page.asarray(squeeze=False)[:, 0]
        else:
            planes = self.file.series[0].asarray().reshape(-1, *self.page.shaped[2:])
        if planes.shape[0] * planes.shape[3] != self.bands():
            raise ValueError("pages of different shapes")
        return planes.transpose(1, 2, 0, 3).reshape(*planes.shape[1:3], -1)

    def _shown(self, samples: np.ndarray) -> np.ndarray:
        page, kind = self.page, self.page.photometric
        if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
            if self.file.is_imagej:  # its lookup table only tints the measurements
                return samples
            colours = page.colormap.T
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[
                samples[..., 0].astype(np.uint16)
            ]
        if page.bitspersample < 8:
            samples = quantise(samples * np.float32(255 / (2**page.bitspersample - 1)), "uint8")
        if kind == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u" and not self.file.is_imagej:
            return ~samples
        if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEGS:
            middle = (full_scale(samples.dtype)[1] + 1) / 2
            samples = quantise(
                (samples - np.array([0, middle, middle], np.float32)) @ FROM_YCBCR, samples.dtype
            )
        if kind == PHOTOMETRIC.CIELAB:
            return _from_lab(samples)
        return (
            in_srgb(samples, page.iccprofile) if samples.shape[2] == COLOURS.get(kind) else samples
        )

    def _no_data(self) -> float | None:
        text = self.page.tags.valueof(NO_DATA_TAG)
        return float(text.replace(",", ".")) if text else None

    def _placement(self) -> Placement:
        # tifffile reads text in any script, but writes more than ASCII only as bytes.
        tags = tuple(
            (t.code, t.dtype, t.count, t.value.encode() if isinstance(t.value, str) else t.value)
            for t in self.page.tags
            if t.code in MAP_TAGS
        )
        dialect: Dialect = (
            "ome" if self.file.is_ome else "imagej" if self.file.is_imagej else "plain"
        )
        return Placement(self._pixel_size(dialect), dialect, tags)

    def _pixel_size(self, dialect: Dialect) -> PixelSize | None:
        with suppress(LookupError, TypeError, ValueError, SyntaxError):  # then the tags may say
            if dialect == "ome":
                image = tifffile.xml2dict(self.file.ome_metadata or "")["OME"]["Image"]["Pixels"]
                x, unit = image["PhysicalSizeX"], image.get("PhysicalSizeXUnit", "um")
                return PixelSize.of(x, image.get("PhysicalSizeY", x), unit)
        if "XResolution" not in self.page.tags:
            return None
        stated = (self.file.imagej_metadata or {}).get("unit")
        unit = stated or UNITS.get(self.page.resolutionunit, "")
        x, y = (1 / count if count else 0 for count in self.page.resolution)
        return PixelSize.of(x, y, unit)


def _from_lab(samples: np.ndarray) -> np.ndarray:
    """Lightness is unsigned and the two others are signed, whatever type the file states."""
    unsigned, signed = (samples.view(f"{kind}{samples.itemsize}") for kind in "ui")
    lightness = change_depth(unsigned[..., :1], "float32") * 100
    chroma = signed[..., 1:3] / 256 ** (samples.itemsize - 1)
    with warnings.catch_warnings(action="ignore"):  # of colours that sRGB lacks
        return change_depth(skimage.color.lab2rgb(np.dstack([lightness, chroma])), unsigned.dtype)


def _upright(picture: Picture, orientation: int) -> Picture:
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    if orientation in (5, 6, 7, 8):
        picture = replace(
            picture.mapped(lambda x: x.swapaxes(0, 1)), placement=picture.placement.turned()
        )
    return picture.mapped(lambda x: x[::rows, ::columns])
