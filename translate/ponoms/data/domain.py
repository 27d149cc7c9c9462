"""One side of a model: its range, how its files are read, and what its outputs state."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field

from ponoms.basics.errors import PonomsError
from ponoms.data.number_types import share_units
from ponoms.data.reading import Reading
from ponoms.data.value_range import Percentiles, ValueRange
from ponoms.media.grid import is_far
from ponoms.media.image import Calibration, Header, HeldImage, Image, Palette, Scan
from ponoms.media.raster import Raster, full_scale


def bands_text(count: int) -> str:
    return "1 band" if count == 1 else f"{count} bands"


class Storage(NamedTuple):
    """How calibrated values lie in their files."""

    dtype: str
    calibration: Calibration


class Domain(ValueRange):
    # How its files are read, as in `Reading`.
    bands: tuple[int, ...] | None = None
    stack: bool = False
    level: int = 0
    axes: str | None = None
    names: tuple[str, ...] = ()
    calibrated: bool = True
    ignored: float | None = None
    slices: int = Field(default=1, gt=0)
    slice_distance: float | None = None
    channel_words: tuple[str, ...] = ()
    # What its training files were like.
    file_bands: int | None = None  # before `bands` were chosen
    has_planes: bool = False
    metres_per_pixel: float | None = Field(default=None, gt=0)  # across, as the network saw
    pixel_aspect: float | None = Field(default=None, gt=0)  # its height over its width
    is_rescaled: bool = False  # files of other pixel sizes were brought to that one
    familiar: tuple[tuple[str, float, float], ...] = ()  # see familiarity.py
    storage: Storage | None = None
    scan: Scan | None = None  # if they were DICOM
    palette: Palette | None = None  # of its labels, which are then class codes

    def __str__(self) -> str:
        return f"{self.kind_text}, {self.range_text}"

    @property
    def kind_text(self) -> str:
        rgb = {3: "RGB"} if self.colour else {}
        bands = ({1: "grey"} | rgb).get(self.channels, f"{self.channels} bands")
        bands = f"{self.slices} slices" if self.slices > 1 else bands
        dtype = self.storage.dtype if self.storage else self.dtype
        return f"{bands}, {'calibrated ' if dtype != self.dtype else ''}{dtype}"

    @property
    def range_text(self) -> str:
        limits = f"{min(self.low):g} to {max(self.high):g}"
        limits = "each file's own range" if self.normalise == "file" else limits
        labels = f", {len(self.labels)} labels" if self.labels else ""
        return f"{limits} {self.unit}".rstrip() + labels

    @property
    def reading(self) -> Reading:
        stated = {name: getattr(self, name) for name in Reading._fields if name != "codes"}
        return Reading(**stated)._replace(labels=bool(self.labels), codes=bool(self.palette))

    @property
    def measuring(self) -> Reading:
        """How its files are read to be measured, which does not depend on their labels."""
        return self.reading._replace(labels=False)

    @property
    def unit(self) -> str:
        return self.storage.calibration.unit if self.storage else ""

    @property
    def has_units(self) -> bool:
        """Whether outputs must keep its numbers. Only an ordinary picture's need not."""
        return self.is_measured or self.dtype != "uint8" or self.storage is not None

    @property
    def takes_any_image(self) -> bool:
        """Whether its model takes each band of any file in turn, and keeps the file's units."""
        return self.is_relative and self.channels == 1

    @property
    def has_one_range_for_all_bands(self) -> bool:
        """Whether a file's own range is shared, to keep the balance of colours or slices."""
        return (self.channels == 3 and self.colour) or self.slices > 1

    def zoom_for(self, header: Header) -> tuple[float, float] | None:
        """Give by how much to enlarge each axis for its pixel size, if both state one."""
        own, width = header.grid.pixel_metres, self.metres_per_pixel
        if not (own and width):
            return None
        if self.pixel_aspect is None and not is_far(own[1] / width):
            return 1, 1  # with nothing known of their height
        zoom = own[0] / (width * (self.pixel_aspect or 1)), own[1] / width
        return zoom if any(map(is_far, zoom)) else (1, 1)

    def sample_of(self, image: Image) -> Raster:
        """Read the pixels that decide for a file: from all of it, if they give its scale."""
        is_fixed = self.normalise == "fixed" and image.header.dtype == self.dtype
        if not (is_fixed or self.takes_any_image):
            return image.overview
        sample = image.sample()
        is_flat = self.takes_any_image and (sample.pixels == sample.pixels[0, 0]).all()
        return image.overview if is_flat else sample

    def takes(self, bands: int, is_rgb: bool = True) -> bool:
        """Tell if it takes so many bands. Grey and RGB stand in for each other."""
        is_colour = is_rgb if bands == 3 else self.colour
        return bands == self.channels or ({bands, self.channels} == {1, 3} and is_colour)

    def taken_from(self, raster: Raster, header: Header) -> Raster:
        """Choose the bands that were chosen in training, unless the image has those alone."""
        if self.takes_any_image:
            return raster
        if self.slices > 1 and raster.channels == 1:  # an array, which has no neighbours
            raster = replace(raster, pixels=raster.pixels.repeat(self.slices, 2))
        is_whole = raster.channels == self.file_bands
        reading = self.reading if is_whole else self.reading._replace(bands=None)
        raster = reading.chosen(raster, header)
        self._check_bands(raster.channels, header.is_rgb and not is_whole)
        return raster

    def raster_of(self, image: HeldImage) -> Raster:
        return self.taken_from(image.raster, image.header)

    def in_type(self, dtype: str, same_units: bool) -> "Domain":
        """Give the domain for pixels of another number type."""
        if same_units:
            return self.changed(dtype=dtype)
        low, high = full_scale(dtype)
        other = self.changed(dtype=dtype, low=(low,), high=(high,))
        other = other.changed(labels=None, storage=None, palette=None, is_fractional=False)
        if self.labels is None:
            return other
        labels = other.decode(self.encoded_labels()[:, None])[0].tolist()
        return other.changed(labels=tuple(map(tuple, labels)))

    def of(self, pixels: np.ndarray) -> "Domain":
        """Give the domain in which to read these pixels."""
        dtype = pixels.dtype.name
        return self if dtype == self.dtype else self.in_type(dtype, share_units(self, pixels))

    def of_file(self, dtype: str, percentiles: Percentiles) -> "Domain":
        """Take a file's own range, if that is how this side is normalised."""
        if self.normalise == "fixed":
            return self
        low, high = np.array(percentiles, float)
        if self.has_one_range_for_all_bands or len(low) != self.channels:
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        return self.changed(dtype=dtype, low=(*low,), high=(*np.where(high > low, high, low + 1),))

    def encode(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Encode pixels of any number type."""
        self._check_bands(pixels.shape[2])
        return ValueRange.encode(self.of(pixels), pixels, mask)

    def without_neighbours(self, values: np.ndarray) -> np.ndarray:
        """Take the middle slice of channels × height × width."""
        return values if self.slices == 1 else values[self.slices // 2][None]

    def _check_bands(self, bands: int, is_rgb: bool = True) -> None:
        if not self.takes(bands, is_rgb):
            has = bands_text(bands if bands % self.slices else bands // self.slices)
            files = f", from files named {', '.join(self.channel_words)}" * bool(self.channel_words)
            takes = self.channels // self.slices
            raise PonomsError(f"the image has {has}, but the model takes {takes}{files}")
