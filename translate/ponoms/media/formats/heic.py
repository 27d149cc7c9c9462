"""The photos of phones. They are only read, and their outputs are JPEG."""

import re
from pathlib import Path

import numpy as np

from ponoms.media.colour import as_shown
from ponoms.media.dates import date_in
from ponoms.media.format import Format
from ponoms.media.formats.boxes import require_whole_boxes
from ponoms.media.image import Header, HeldImage, Image, ReadOptions


class Heic(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return re.match(b"....ftyp(hei|hev|mif1|msf1)", start, re.DOTALL) is not None

    def open(self, path: Path, options: ReadOptions) -> Image:
        import pi_heif

        require_whole_boxes(path)
        file = pi_heif.open_heif(path)  # its main image, which it turns upright
        options.limit.check(path, file.size[::-1], 3)
        pixels = np.atleast_3d(np.array(file))
        raster = as_shown(pixels, file.has_alpha, file.info.get("icc_profile"))
        return HeldImage(
            Header.of(raster, "jpeg", taken=date_in(file.info.get("exif"))), raster, path
        )

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        return f"{stem}.jpg"


FORMAT = Heic(
    "heic",
    (".heic", ".heif", ".hif"),
    ("uint8",),
    lossless=False,
    needs_suffix=False,
    written_as="jpeg",
)
