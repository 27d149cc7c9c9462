"""One side of a translation: its bands and value range, and the way to [-1, 1] and back."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ponoms.basics.errors import PonomsError
from ponoms.media.picture import Picture, full_scale, quantise

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
DEPTHS = {np.dtype(code).name for code in np.typecodes["AllInteger"] + np.typecodes["Float"]}
UNIT_OVERSHOOT = 2  # floats up to this are taken for the scale of 0 to 1
MOST_COUNTS = 2**24  # integers beyond this are taken for the full scale of their type


class Reading(NamedTuple):
    """How a side's files become its images."""

    bands: tuple[int, ...] | None = None  # the chosen ones, counted from 1
    stack: bool = False  # planes are bands
    labels: bool = False
    level: int = 0  # of a pyramid


def with_chosen_bands(picture: Picture, bands: tuple[int, ...] | None) -> Picture:
    if bands is None:
        return picture
    if max(bands) > picture.bands:
        raise PonomsError(f"it has {picture.bands} bands, so there is no band {max(bands)}")
    return replace(picture, pixels=picture.pixels[..., [band - 1 for band in bands]], colour=False)


class Domain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: int = Field(default=3, gt=0)
    depth: str = "uint8"
    # The values that become -1 and 1 in files of that depth: one for all bands, or one for each.
    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (255.0,)
    colour: bool = True  # False for three bands that are not red, green and blue
    labels: tuple[tuple[float, ...], ...] | None = None  # the only values of a label map
    stack: bool = False
    bands: tuple[int, ...] | None = None  # chosen from files of `file_bands`
    file_bands: int | None = None
    level: int = 0
    metres_per_pixel: float | None = Field(default=None, gt=0)  # as the network saw them

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if not all(low < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("a range must go from a lower to a higher value")
        if len(self.low) not in (1, self.channels) or self.depth not in DEPTHS:
            raise ValueError("the range or the number type does not fit")
        return self

    def __str__(self) -> str:
        rgb = {3: "RGB"} if self.colour else {}
        bands = ({1: "grey"} | rgb).get(self.channels, f"{self.channels} bands")
        labels = f", {len(self.labels)} labels" if self.labels else ""
        return f"{bands}, {self.depth}, {min(self.low):g} to {max(self.high):g}{labels}"

    @property
    def reading(self) -> Reading:
        return Reading(self.bands, self.stack, self.labels is not None, self.level)

    @property
    def has_units(self) -> bool:
        """Whether its numbers mean something, beyond shades from black to white."""
        measured = {*zip(self.low, self.high, strict=True)} != {full_scale(self.depth)}
        return measured or self.labels is not None or np.dtype(self.depth).kind == "i"

    def misfit(self, bands: int, colour: bool = True) -> str | None:
        """Grey and RGB stand in for each other, but no plane does for three unrelated bands."""
        rgb = colour if bands == 3 else self.colour
        if bands == self.channels or ({bands, self.channels} == {1, 3} and rgb):
            return None
        return f"has {bands} band{'s' * (bands > 1)}"

    def taken_from(self, picture: Picture) -> Picture:
        """With the bands that were chosen in training, unless it has those alone."""
        if picture.bands == self.file_bands:
            picture = with_chosen_bands(picture, self.bands)
        self._check_bands(picture.bands, picture.colour)
        return picture

    def shares_units_with(self, pixels: np.ndarray) -> bool:
        """If not, the full scale of their type stands for the range."""
        own, other = np.dtype(self.depth), pixels.dtype
        if own == other or own.kind == other.kind == "f":
            return True
        if other.kind == "f":
            peak = np.abs(pixels[np.isfinite(pixels)]).max(initial=0)
            return bool(peak > UNIT_OVERSHOOT or (self.has_units and not (pixels % 1).any()))
        if {own.name, other.name} == {"uint8", "uint16"} or other.name == "uint8":
            # Usually the same picture at another depth; but small measurements fit in both.
            small = own.kind != "f" and max(*self.high, pixels.max()) <= 255
            return bool(self.has_units and small)
        return (
            self.has_units
            if own.kind == "f"
            else bool(own.itemsize > 2 or pixels.max() < MOST_COUNTS)
        )

    def can_keep_units_in(self, depth: str) -> bool:
        own, other = np.dtype(self.depth), np.dtype(depth)
        if own == other or own.kind == other.kind == "f":
            return True
        if other.kind == "f" or not self.has_units:
            return self.has_units
        (black, white), low, high = full_scale(depth), min(self.low), max(self.high)
        return black <= low and high <= white and (own.kind != "f" or high - low >= 255)

    def in_type(self, depth: str, same_units: bool) -> "Domain":
        """For pixels of another number type."""
        if same_units:
            return self.model_copy(update={"depth": depth})
        low, high = full_scale(depth)
        other = self.model_copy(
            update={"depth": depth, "low": (low,), "high": (high,), "labels": None}
        )
        if self.labels is None:
            return other
        labels = other.decode(self._encoded_labels()[:, None])[0].tolist()
        return other.model_copy(update={"labels": tuple(map(tuple, labels))})

    def of(self, pixels: np.ndarray) -> "Domain":
        """The domain in which to read these pixels."""
        depth = pixels.dtype.name
        return self if depth == self.depth else self.in_type(depth, self.shares_units_with(pixels))

    def encode(self, pixels: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
        """From height × width × bands to float32 channels × height × width. Gaps become 0."""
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
        values.clip(-1, 1, out=values)
        return values if valid is None else values * valid.astype(bool)

    def decode(self, values: np.ndarray, depth: str | None = None) -> np.ndarray:
        if depth not in (None, self.depth):
            return self.in_type(str(depth), self.can_keep_units_in(str(depth))).decode(values)
        values = values.transpose(1, 2, 0)
        if self.labels is not None:
            return np.array(self.labels, self.depth)[_nearest(values, self._encoded_labels().T)]
        low, high = self._limits()
        return quantise((values + 1) * ((high - low) / 2) + low, self.depth)

    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low, np.float32), np.array(self.high, np.float32)

    def _encoded_labels(self) -> np.ndarray:
        """Channels × labels."""
        return self.encode(np.array(self.labels, self.depth)[None])[:, 0]

    def _check_bands(self, bands: int, colour: bool = True) -> None:
        if misfit := self.misfit(bands, colour):
            raise PonomsError(f"the image {misfit}, but the model takes {self.channels}")


def displayable(values: np.ndarray) -> np.ndarray:
    """8-bit RGB from channels × height × width in [-1, 1]; of many bands, the first three."""
    return Domain().decode(values[np.minimum(np.arange(3), len(values) - 1)])


def _nearest(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each pixel the index of the nearest point, without a map for each point at once."""
    least, chosen = (
        np.full(values.shape[:2], np.inf, np.float32),
        np.zeros(values.shape[:2], np.uint8),
    )
    for index, point in enumerate(points):
        distance = np.square(values - point).sum(2)
        chosen[distance < least] = index
        np.minimum(least, distance, out=least)
    return chosen
