"""A side's range of values, and the way from pixels to [-1, 1] and back."""

from typing import Self

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from ponoms.data.dithering import dithered
from ponoms.data.filling import filled
from ponoms.media.raster import Raster, full_scale, quantise
from ponoms.settings.choices import DTYPES, Normalisation

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# A network sees values beyond these by their logarithm: if it was trained on such, and if not.
LONG_REACH, SHORT_REACH = 4.0, 1.25
FAR_OFFSET = 64  # times the range

Percentiles = list[list[float]]  # the low and the high one of each channel


class ValueRange(BaseModel):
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
    normalise: Normalisation = "fixed"  # "file": each file's own percentiles become the range
    has_tail: bool = False  # rare values of its training images lie far beyond the range
    is_fractional: bool = False  # its integers are so few that outputs are floats
    is_relative: bool = False  # its model gives the same result at any gain and offset

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if not all(low < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("a range must go from a lower to a higher value")
        if len(self.low) not in (1, self.channels) or self.dtype not in DTYPES:
            raise ValueError("the range or the number type does not fit")
        return self

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    @property
    def is_measured(self) -> bool:
        """Whether its numbers are clearly more than shades from black to white."""
        measured = {*zip(self.low, self.high, strict=True)} != {full_scale(self.dtype)}
        return (
            measured
            or self.is_fractional
            or self.labels is not None
            or np.dtype(self.dtype).kind == "i"
        )

    @property
    def suits_low_precision(self) -> bool:
        """bfloat16 has 8 bits and TF32 has 11, which would band the dark parts of deep data. Of
        relative values, a network rounds only differences."""
        return self.dtype == "uint8" or self.labels is not None or self.is_relative

    def encode(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Scale height × width × bands to float32 channels × height × width. No-data becomes 0."""
        low, high = (limit[..., None, None] for limit in self._limits())
        values = pixels.transpose(2, 0, 1).astype(low.dtype, order="C")
        if len(values) != self.channels:
            values = (
                values.repeat(3, 0) if self.channels == 3 else np.tensordot(LUMA, values, 1)[None]
            )
        values -= low
        values *= 2 / (high - low)
        values -= 1
        values = values.astype(np.float32, copy=False)
        if pixels.dtype.kind == "f":  # one NaN would spread through every norm
            np.nan_to_num(values, copy=False, nan=-1.0, posinf=1.0, neginf=-1.0)
        return values if mask is None else values * mask.astype(bool)

    @property
    def knows_far_values(self) -> bool:
        """Whether training met values beyond the range, and so learned what to do there."""
        return self.has_tail or self.normalise == "file"

    @property
    def reach(self) -> float:
        if self.is_relative:
            return np.inf
        return LONG_REACH if self.knows_far_values else SHORT_REACH

    def compressed(self, values: np.ndarray) -> np.ndarray:
        """Shrink encoded values beyond the reach to their logarithm, which a network can take."""
        if values.size == 0 or max(-values.min(), values.max()) <= self.reach:
            return values
        beyond = np.log1p((np.abs(values) - self.reach).clip(0, 1e6))
        return values.clip(-self.reach, self.reach) + np.sign(values) * beyond

    def encode_input(self, raster: Raster) -> np.ndarray:
        """Give what a network sees of an image."""
        values = self.compressed(self.encode(raster.pixels))
        return values if raster.mask is None else filled(values, raster.mask)

    def encode_target(self, pixels: np.ndarray) -> np.ndarray:
        """Give what a loss sees of a target. Only a sensor's defects are shrunk."""
        return self.compressed(self.encode(pixels)) if self.has_tail else self.encode(pixels)

    @property
    def output_dtype(self) -> str:
        return "float32" if self.is_fractional else self.dtype

    def as_written(self, values: np.ndarray) -> np.ndarray:
        """Round the network's values as its output file does."""
        return values if self.is_fractional else self.encode(self.decode(values))

    def decode(self, values: np.ndarray, corner: tuple[int, int] | None = None) -> np.ndarray:
        """Map the network's values back to pixels of its own dtype. `corner` is a tile's place."""
        if self.labels is not None:
            return np.array(self.labels, self.dtype)[self.label_numbers(values)]
        pixels = self.in_units(values).transpose(1, 2, 0)
        if corner and self.is_relative and np.dtype(self.dtype).kind != "f":
            pixels = dithered(pixels, corner)
        return quantise(pixels, self.dtype)

    def in_units(self, values: np.ndarray) -> np.ndarray:
        """Map encoded channels × height × width to the numbers of their file, unrounded."""
        low, high = (limit[:, None, None] for limit in self._limits())
        return (values + 1) * ((high - low) / 2) + low

    def label_numbers(self, values: np.ndarray) -> np.ndarray:
        """Find the nearest label for each pixel, without a map for each label at once."""
        least = np.full(values.shape[1:], np.inf, np.float32)
        chosen = np.zeros(values.shape[1:], np.uint8)
        for index, label in enumerate(self.encoded_labels().T):
            distance = np.square(values.transpose(1, 2, 0) - label).sum(2)
            chosen[distance < least] = index
            np.minimum(least, distance, out=least)
        return chosen

    def encoded_labels(self) -> np.ndarray:
        """Give its labels as channels × labels."""
        return self.encode(np.array(self.labels, self.dtype)[None])[:, 0]

    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """In doubles, where a large offset would leave floats too few digits."""
        is_far = max(map(abs, self.low)) > FAR_OFFSET * min(np.subtract(self.high, self.low))
        precision = np.float64 if is_far else np.float32
        return np.array(self.low, precision), np.array(self.high, precision)


def displayable(values: np.ndarray) -> np.ndarray:
    """Make 8-bit RGB from channels × height × width; of many bands, from the first three."""
    return ValueRange().decode(values[np.minimum(np.arange(3), len(values) - 1)])
