"""One side of a translation: its bands and value range, and the way to [-1, 1] and back."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator
from torch.nn import functional

from ponoms.basics.errors import PonomsError
from ponoms.data.reading import Reading
from ponoms.media.image import Calibration, Header, HeldImage, Palette, Scan
from ponoms.media.raster import Raster, full_scale, quantise
from ponoms.settings.choices import DTYPES, Normalisation

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
UNIT_OVERSHOOT = 2  # floats up to this are taken for the scale of 0 to 1
MOST_COUNTS = 2**24  # integers beyond this are taken for the full scale of their type
LINEAR_REACH = 4  # where nothing is clipped, values beyond this go on by their logarithm
MOST_BLANK_SPREAD = 0.08  # of the range
GRAIN = 4  # pixels a side that are averaged first, since even glass has noise


Percentiles = list[list[float]]  # the low and the high one of each channel


def bands_text(count: int) -> str:
    return "1 band" if count == 1 else f"{count} bands"


class Storage(NamedTuple):
    """How calibrated values lie in their files."""

    dtype: str
    calibration: Calibration


class Domain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    channels: int = Field(default=3, gt=0)
    dtype: str = Field(
        default="uint8",
        validation_alias=AliasChoices("dtype", "depth"),
        serialization_alias="depth",
    )
    # The values that become -1 and 1 in files of that dtype: one for all bands, or one for each.
    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (255.0,)
    colour: bool = True  # False for three bands that are not red, green and blue
    labels: tuple[tuple[float, ...], ...] | None = None  # the only values of a label map
    stack: bool = False
    bands: tuple[int, ...] | None = None  # chosen from files of `file_bands`
    file_bands: int | None = None
    level: int = 0
    metres_per_pixel: float | None = Field(default=None, gt=0)  # as the network saw them
    normalise: Normalisation = "fixed"  # "file": each file's own percentiles become the range
    familiar: tuple[tuple[str, float, float], ...] = ()  # see familiarity.py
    has_tail: bool = False  # rare values lie far above the range, and are not clipped
    storage: Storage | None = None
    scan: Scan | None = None  # if its files were DICOM
    palette: Palette | None = None  # of its labels, which are then class codes
    # These are as in `Reading`.
    axes: str | None = None
    names: tuple[str, ...] = ()
    calibrated: bool = True
    ignored: float | None = None
    slices: int = Field(default=1, gt=0)

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if not all(low < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("a range must go from a lower to a higher value")
        if len(self.low) not in (1, self.channels) or self.dtype not in DTYPES:
            raise ValueError("the range or the number type does not fit")
        return self

    def __str__(self) -> str:
        rgb = {3: "RGB"} if self.colour else {}
        bands = ({1: "grey"} | rgb).get(self.channels, f"{self.channels} bands")
        bands = f"{self.slices} slices" if self.slices > 1 else bands
        labels = f", {len(self.labels)} labels" if self.labels else ""
        limits = f"{min(self.low):g} to {max(self.high):g}"
        limits = "each file's own range" if self.normalise == "file" else limits
        unit = f" {self.unit}".rstrip()
        dtype = self.storage.dtype if self.storage else self.dtype
        calibrated = "calibrated " if dtype != self.dtype else ""
        return f"{bands}, {calibrated}{dtype}, {limits}{unit}{labels}"

    @property
    def reading(self) -> Reading:
        stated = {name: getattr(self, name) for name in Reading._fields if name != "codes"}
        return Reading(**stated)._replace(labels=bool(self.labels), codes=bool(self.palette))

    @property
    def unit(self) -> str:
        return self.storage.calibration.unit if self.storage else ""

    @property
    def has_units(self) -> bool:
        """Whether outputs must keep its numbers. Only an ordinary picture's need not."""
        return self.is_measured or self.dtype != "uint8" or self.storage is not None

    @property
    def is_measured(self) -> bool:
        """Whether its numbers are clearly more than shades from black to white."""
        measured = {*zip(self.low, self.high, strict=True)} != {full_scale(self.dtype)}
        return measured or self.labels is not None or np.dtype(self.dtype).kind == "i"

    @property
    def has_one_range_for_all_bands(self) -> bool:
        """Whether a file's own range is shared, to keep the balance of colours or slices."""
        return (self.channels == 3 and self.colour) or self.slices > 1

    def takes(self, bands: int, is_rgb: bool = True) -> bool:
        """Grey and RGB stand in for each other, but no plane does for three unrelated bands."""
        is_colour = is_rgb if bands == 3 else self.colour
        return bands == self.channels or ({bands, self.channels} == {1, 3} and is_colour)

    def taken_from(self, raster: Raster, header: Header) -> Raster:
        """With the bands that were chosen in training, unless it has those alone."""
        if self.slices > 1 and raster.channels == 1:  # an array, which has no neighbours
            raster = replace(raster, pixels=raster.pixels.repeat(self.slices, 2))
        is_whole = raster.channels == self.file_bands
        raster = (self.reading if is_whole else self.reading._replace(bands=None)).chosen(
            raster, header
        )
        self._check_bands(raster.channels, header.is_rgb and not is_whole)
        return raster

    def raster_of(self, image: HeldImage) -> Raster:
        return self.taken_from(image.raster, image.header)

    def shares_units_with(self, pixels: np.ndarray) -> bool:
        """If not, the full scale of their type stands for the range."""
        own, other = np.dtype(self.dtype), pixels.dtype
        if own == other or own.kind == other.kind == "f":
            return True
        if other.kind == "f":
            peak = np.abs(pixels[np.isfinite(pixels)]).max(initial=0)
            return bool(peak > UNIT_OVERSHOOT or (self.is_measured and not (pixels % 1).any()))
        if {own.name, other.name} == {"uint8", "uint16"} or other.name == "uint8":
            # Usually the same picture at another depth; but small measurements fit in both.
            small = own.kind != "f" and max(*self.high, pixels.max()) <= 255
            return bool(self.is_measured and small)
        if own.kind == "f":
            return self.is_measured
        return bool(own.itemsize > 2 or pixels.max() < MOST_COUNTS)

    def can_keep_units_in(self, dtype: str) -> bool:
        own, other = np.dtype(self.dtype), np.dtype(dtype)
        if own == other or own.kind == other.kind == "f":
            return True
        if other.kind == "f" or not self.has_units:
            return self.has_units
        (black, white), low, high = full_scale(dtype), min(self.low), max(self.high)
        return black <= low and high <= white and (own.kind != "f" or high - low >= 255)

    def in_type(self, dtype: str, same_units: bool) -> "Domain":
        """For pixels of another number type."""
        if same_units:
            return self.model_copy(update={"dtype": dtype})
        low, high = full_scale(dtype)
        other = self.model_copy(
            update={"dtype": dtype, "low": (low,), "high": (high,), "labels": None}
        )
        other = other.model_copy(update={"storage": None, "palette": None})
        if self.labels is None:
            return other
        labels = other.decode(self.encoded_labels()[:, None])[0].tolist()
        return other.model_copy(update={"labels": tuple(map(tuple, labels))})

    def of(self, pixels: np.ndarray) -> "Domain":
        """The domain in which to read these pixels."""
        dtype = pixels.dtype.name
        return self if dtype == self.dtype else self.in_type(dtype, self.shares_units_with(pixels))

    def of_file(self, dtype: str, percentiles: Percentiles) -> "Domain":
        """With a file's own range, if that is how this side is normalised."""
        if self.normalise == "fixed":
            return self
        low, high = np.array(percentiles, float)
        if self.has_one_range_for_all_bands or len(low) != self.channels:
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        high = np.where(high > low, high, low + 1)
        return self.model_copy(update={"dtype": dtype, "low": (*low,), "high": (*high,)})

    def encode(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """From height × width × bands to float32 channels × height × width in [-1, 1].
        No-data becomes 0."""
        self._check_bands(pixels.shape[2])
        low, high = (limit[..., None, None] for limit in self.of(pixels)._limits())
        values = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        if len(values) != self.channels:
            values = (
                values.repeat(3, 0) if self.channels == 3 else np.tensordot(LUMA, values, 1)[None]
            )
        values -= low
        values *= 2 / (high - low)
        values -= 1
        if pixels.dtype.kind == "f":  # one NaN would spread through every norm
            np.nan_to_num(values, copy=False, nan=-1.0)
        if self.has_tail or self.normalise == "file":
            np.nan_to_num(values, copy=False)
            beyond = np.log1p((np.abs(values) - LINEAR_REACH).clip(0, 1e6))
            values = values.clip(-LINEAR_REACH, LINEAR_REACH) + np.sign(values) * beyond
        else:
            values.clip(-1, 1, out=values)
        return values if mask is None else values * mask.astype(bool)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The way back, to its own dtype."""
        if self.labels is not None:
            return np.array(self.labels, self.dtype)[self.label_numbers(values)]
        values = values.transpose(1, 2, 0)
        low, high = self._limits()
        return quantise((values + 1) * ((high - low) / 2) + low, self.dtype)

    def without_neighbours(self, values: np.ndarray) -> np.ndarray:
        """Of channels × height × width."""
        return values if self.slices == 1 else values[self.slices // 2][None]

    def label_numbers(self, values: np.ndarray) -> np.ndarray:
        """Height × width: which label is nearest."""
        return _nearest(values.transpose(1, 2, 0), self.encoded_labels().T)

    def blank_colour(self, raster: Raster) -> np.ndarray | None:
        """The one colour of empty glass, encoded; None if anything stands out, be it one cell."""
        values = torch.from_numpy(self.encode(raster.pixels, raster.mask))
        grains = functional.avg_pool2d(values, GRAIN, ceil_mode=True).flatten(1).numpy()
        return grains.mean(1) if np.ptp(grains, 1).max() <= 2 * MOST_BLANK_SPREAD else None

    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low, np.float32), np.array(self.high, np.float32)

    def encoded_labels(self) -> np.ndarray:
        """Channels × labels."""
        return self.encode(np.array(self.labels, self.dtype)[None])[:, 0]

    def _check_bands(self, bands: int, is_rgb: bool = True) -> None:
        if not self.takes(bands, is_rgb):
            has = bands_text(bands if bands % self.slices else bands // self.slices)
            raise PonomsError(
                f"the image has {has}, but the model takes {self.channels // self.slices}"
            )


def displayable(values: np.ndarray) -> np.ndarray:
    """8-bit RGB from channels × height × width in [-1, 1]; of many bands, the first three."""
    return Domain().decode(values[np.minimum(np.arange(3), len(values) - 1)])


def _nearest(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each pixel the index of the nearest point, without a map for each point at once."""
    least = np.full(values.shape[:2], np.inf, np.float32)
    chosen = np.zeros(values.shape[:2], np.uint8)
    for index, point in enumerate(points):
        distance = np.square(values - point).sum(2)
        chosen[distance < least] = index
        np.minimum(least, distance, out=least)
    return chosen
