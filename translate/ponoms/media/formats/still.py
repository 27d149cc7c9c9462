"""Everyday pictures: PNG, JPEG, WebP, AVIF, GIF, BMP and PPM. Only a photo's date is kept."""

import logging
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import numpy as np
import PIL.Image
import pyvips
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ponoms.basics.errors import PonomsError, first_line
from ponoms.media.colour import as_shown, from_pillow, to_pillow
from ponoms.media.dates import date_in, exif_with
from ponoms.media.format import Format
from ponoms.media.formats.boxes import require_whole_boxes
from ponoms.media.grid import Grid, PixelSize, position_beside
from ponoms.media.image import Header, HeldImage, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import Raster, full_scale
from ponoms.media.tiles import Tile, whole_planes

logging.getLogger("pyvips").setLevel(logging.CRITICAL)  # it logs every private tag
pyvips.cache_set_max(0)  # its cache would hold on to pixels, and to files that have since changed

VIPS_LOADERS = {"avif": "heif"}


@dataclass(frozen=True)
class Still(Format):
    """Read and written by libvips, which keeps 16-bit colour."""

    signature: bytes = b""  # a pattern for its first bytes
    saving: dict[str, Any] = field(default_factory=dict)

    def recognises(self, path: Path, start: bytes) -> bool:
        return re.match(self.signature, start, re.DOTALL) is not None

    def open(self, path: Path, options: ReadOptions) -> Image:
        if self.name == "gif":  # vips takes the memory for a canvas before it tells its size
            with path.open("rb") as file:
                width, height = struct.unpack("<6xHH", file.read(10))
            options.limit.check(path, (height, width), 3)
        if self.name == "avif":
            require_whole_boxes(path)
        # From a source, because vips takes square brackets in a file name for options. And by one
        # loader: left to choose, it could take the file for an SVG, which names other files.
        load = getattr(pyvips.Image, f"{VIPS_LOADERS.get(self.name, self.name)}load_source")
        source = pyvips.Source.new_from_file(bytes(path))
        image = load(source, fail_on="truncated", access="sequential")
        options.limit.check(path, (image.height, image.width), image.bands)
        frames, pixel_size = image.get_n_pages(), None
        # vips does not know of animated PNG, and makes up a resolution where a file states none.
        if parser := {"png": PngImageFile, "jpeg": JpegImageFile}.get(self.name):
            with parser(path) as parsed:
                frames, pixel_size = getattr(parsed, "n_frames", 1), stated_pixel_size(parsed)
                if options.codes and parsed.mode == "P" and frames == 1:
                    return _codes(path, parsed, Grid(pixel_size, position=position_beside(path)))
        if frames > 1 and self.holds_clips:
            from ponoms.media.formats.animation import Animation  # slow to import

            return Animation(path, self.name, options.limit)
        if frames > 1:
            raise PonomsError(f"it holds {frames} images; save each as a file of its own")
        orientation = _field(image, "orientation") or 1
        if orientation != 1:
            image = image.copy_memory().autorot()
        pixels = image.numpy().reshape(image.height, image.width, -1)
        if image.hasalpha() and options.least_channels == image.bands:
            raster = Raster(pixels)
        else:
            raster = as_shown(pixels, image.hasalpha(), _field(image, "icc-profile-data"))
        grid = Grid(pixel_size, position=position_beside(path))
        grid = grid.turned() if orientation > 4 else grid
        header = Header.of(raster, self.name, grid=grid, taken=date_in(_field(image, "exif-data")))
        return HeldImage(header, raster, path)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        planes = whole_planes(tiles, header.size)
        if self.holds_clips and header.timeline:
            from ponoms.media.formats.animation import write_animation

            write_animation(path, header, planes)
            return
        (raster,) = planes
        raster = with_no_data_marked(raster, None)
        pixels = transparent_at_no_data(raster) if self.holds_alpha else raster.pixels
        if header.palette and pixels.shape[2] == 1:
            _write_codes(path, pixels, header)
            return
        try:
            path.write_bytes(self.encode(pixels, header.grid.pixel_size, header.taken))
        except (pyvips.Error, ValueError) as error:
            raise self.cannot_hold(f"this image ({first_line(error)})") from error

    def encode(
        self, pixels: np.ndarray, pixel_size: PixelSize | None = None, taken: str | None = None
    ) -> bytes:
        """From height × width × channels, where a second or fourth channel is alpha."""
        deep, grey = pixels.dtype == np.uint16, pixels.shape[2] < 3
        space = ("grey16" if grey else "rgb16") if deep else ("b-w" if grey else "srgb")
        image = pyvips.Image.new_from_array(np.ascontiguousarray(pixels), interpretation=space)
        if counts := pixel_size and pixel_size.pixels_per("mm"):
            image = image.copy(xres=counts[0], yres=counts[1])
        if taken:
            image = image.copy()
            image.set_type(pyvips.GValue.blob_type, "exif-data", exif_with(taken))
        kept = "exif" if taken else "none"
        content = bytes(image.write_to_buffer(self.suffixes[0], keep=kept, **self.saving))
        if self.name == "png" and not counts:  # vips would state a pixel of 1 mm
            return re.sub(b"(?s)\0\0\0\x09pHYs.{13}", b"", content[:200], count=1) + content[200:]
        return content


class WrittenByPillow(Still):
    """vips states a JPEG's resolution only in camera tags."""

    def encode(
        self, pixels: np.ndarray, pixel_size: PixelSize | None = None, taken: str | None = None
    ) -> bytes:
        content, counts = BytesIO(), pixel_size and pixel_size.pixels_per("inch")
        stated: dict[str, Any] = {"dpi": counts if counts and max(counts) < 2**16 else (0, 0)}
        stated |= {"exif": exif_with(taken)} if taken else {}
        try:
            to_pillow(pixels).save(content, self.name, **self.saving, **stated)
        except OSError as error:  # the encoder's, since no file is open
            raise ValueError(error) from error
        return content.getvalue()


class ReadByPillow(WrittenByPillow):
    """vips lacks these."""

    def open(self, path: Path, options: ReadOptions) -> Image:
        try:
            with PIL.Image.open(path, formats=[self.name]) as image:
                options.limit.check(path, (image.height, image.width), len(image.getbands()))
                # Pillow would cut these to 8 bits without a word.
                codec, _, _, arguments = image.tile[0]
                if image.mode == "RGB" and "ppm" in codec and cast(tuple, arguments)[-1] > 255:
                    raise PonomsError("16-bit colour PPM cannot be read; convert it to PNG or TIFF")
                raster = from_pillow(image)
                grid = Grid(stated_pixel_size(image), position=position_beside(path))
        except PIL.UnidentifiedImageError:
            raise PonomsError("not an image file") from None
        except PIL.Image.DecompressionBombError:
            raise PonomsError("too many pixels for this format; convert it to TIFF") from None
        return HeldImage(Header.of(raster, self.name, grid=grid), raster, path)


class Ppm(ReadByPillow):
    def encode(
        self, pixels: np.ndarray, pixel_size: PixelSize | None = None, taken: str | None = None
    ) -> bytes:
        height, width, channels = pixels.shape
        kind, white = "P5" if channels == 1 else "P6", np.iinfo(pixels.dtype).max
        body = pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
        return f"{kind} {width} {height} {white}\n".encode() + body


def stated_pixel_size(image: PIL.Image.Image) -> PixelSize | None:
    x, y = (1 / float(count) if count else 0 for count in image.info.get("dpi", (0, 0)))
    return PixelSize.of(x, y, "inch")


def _codes(path: Path, image: PIL.Image.Image, grid: Grid) -> HeldImage:
    raster = Raster(np.asarray(image)[..., None])
    palette = tuple(map(tuple, np.reshape(image.getpalette() or [], (-1, 3)).tolist()))
    return HeldImage(Header.of(raster, "png", grid=grid, palette=palette), raster, path)


def _write_codes(path: Path, pixels: np.ndarray, header: Header) -> None:
    image, size = to_pillow(pixels), header.grid.pixel_size
    image.putpalette(np.ravel(header.palette or ()).tolist()[: 3 * 256])
    image.save(path, "png", dpi=size and size.pixels_per("inch"), bits=8)


def _field(image: pyvips.Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def transparent_at_no_data(raster: Raster) -> np.ndarray:
    """These formats have no other way to mark it."""
    alpha, dtype = raster.alpha, raster.pixels.dtype
    if raster.mask is not None:
        alpha = raster.mask * (dtype.type(full_scale(dtype)[1]) if alpha is None else alpha)
    return Raster(raster.pixels, alpha).with_alpha_as_channel()


BYTES, UP_TO_16_BITS = ("uint8",), ("uint8", "uint16")
# fmt: off
PNG = Still("png", (".png", ".apng"), UP_TO_16_BITS, holds_alpha=True, holds_clips=True,
            holds_palette=True, needs_suffix=False, signature=b"\x89PNG",
            saving={"compression": 3})
FORMATS = [
    PNG,
    WrittenByPillow("jpeg", (".jpg", ".jpeg", ".jpe", ".jfif"), BYTES, lossless=False,
                    needs_suffix=False, signature=b"\xff\xd8\xff",
                    saving={"quality": 95, "subsampling": 0}),
    Still("webp", (".webp",), BYTES, holds_alpha=True, holds_clips=True,
          signature=b"RIFF....WEBP", saving={"lossless": True, "exact": True}),
    Still("avif", (".avif",), UP_TO_16_BITS, lossless=False, holds_alpha=True,
          signature=b"....ftyp.{0,24}avi[fs]", saving={"Q": 95, "subsample_mode": "off"}),
    Still("gif", (".gif",), BYTES, lossless=False, holds_alpha=True, holds_clips=True,
          signature=b"GIF8"),
    ReadByPillow("bmp", (".bmp",), BYTES, signature=b"BM"),
    Ppm("ppm", (".ppm", ".pgm", ".pbm", ".pnm"), UP_TO_16_BITS, signature=b"P[1-6]"),
]
# fmt: on
