"""TIFF files, through tifffile.

libvips takes a fourth band for alpha, cannot read float64, and misreads some planar and truncated
files without complaint. It is still the better reader of palette, CMYK and bilevel files.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

GEOTIFF_TAGS = {33550, 33922, 34264, 34735, 34736, 34737}
SIGNATURES = (b"II", b"MM")


class Tiff:
    def __init__(self, file: tifffile.TiffFile) -> None:
        self.file, self.page = file, file.pages.first
        spans = zip(self.page.dataoffsets, self.page.databytecounts, strict=True)
        if any(offset + length > file.filehandle.size for offset, length in spans):
            raise ValueError("truncated")

    def page_count(self) -> int:
        """Overviews and masks are not pages."""
        later = (page.aspage() for page in self.file.pages[1:])
        pages = self.page.imagedepth + sum(not (page.is_reduced or page.is_mask) for page in later)
        if self.file.is_imagej:  # its large stacks have one directory for all their pages
            return max(pages, math.prod(self.file.series[0].shape) // self.page.size)
        return pages

    def alpha_from_end(self) -> int | None:
        extras = self.page.extrasamples
        return next((len(extras) - index for index, kind in enumerate(extras) if kind), None)

    def kept_options(self) -> dict[str, Any]:
        """The resolution and the map position, which outputs keep."""
        page = self.page
        # tifffile reads text in any script, but writes more than ASCII only as bytes.
        tags = [
            (t.code, t.dtype, t.count, t.value.encode() if isinstance(t.value, str) else t.value)
            for t in page.tags
            if t.code in GEOTIFF_TAGS
        ]
        options: dict[str, Any] = {"extratags": tags}
        if all(0 < value < math.inf for value in page.resolution):
            options |= {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
        return options

    def holds_plain_samples(self) -> bool:
        return (
            self.page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            and self.page.bitspersample >= 8
            and EXTRASAMPLE.ASSOCALPHA not in self.page.extrasamples
        )

    def samples(self) -> np.ndarray:
        """Upright, as height × width × bands."""
        planes = self.page.asarray(squeeze=False)[:, 0]
        pixels = planes[0] if len(planes) == 1 else planes[..., 0].transpose(1, 2, 0)
        orientation = self.page.tags.valueof("Orientation", 1)
        if orientation in (5, 6, 7, 8):
            pixels = pixels.swapaxes(0, 1)
        rows = -1 if orientation in (3, 4, 7, 8) else 1
        columns = -1 if orientation in (2, 3, 6, 7) else 1
        return pixels[::rows, ::columns]


def write_tiff(path: Path, pixels: np.ndarray, bands: int, options: dict[str, Any]) -> None:
    """A channel beyond `bands` is alpha."""
    colour_bands = 3 if bands == 3 else 1
    extras = ["unspecified"] * (bands - colour_bands) + ["unassalpha"] * (pixels.shape[2] - bands)
    tifffile.imwrite(
        path,
        pixels if pixels.shape[2] > 1 else pixels[..., 0],
        photometric="rgb" if bands == 3 else "minisblack",
        planarconfig="contig" if pixels.shape[2] > 1 else None,
        extrasamples=extras or None,
        compression="zlib",
        bigtiff=pixels.nbytes > 3.5e9,
        metadata=None,
        **options,
    )
