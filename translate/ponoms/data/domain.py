"""One side of a translation: its bands and value range, and the way to [-1, 1] and back."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ponoms.basics.errors import PonomsError
from ponoms.data.picture import full_scale, quantise

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
DEPTHS = {np.dtype(code).name for code in np.typecodes["AllInteger"] + np.typecodes["Float"]}


def bands_fit(bands: int, channels: int) -> bool:
    """Grey and RGB stand in for each other."""
    return bands == channels or {bands, channels} == {1, 3}


class Domain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: int = Field(default=3, gt=0)
    depth: str = "uint8"
    # The values that become -1 and 1 in files of that depth: one for all bands, or one for each.
    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (255.0,)

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if not all(low < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("a range must go from a lower to a higher value")
        if len(self.low) not in (1, self.channels) or self.depth not in DEPTHS:
            raise ValueError("the range or the number type does not fit")
        return self

    def __str__(self) -> str:
        bands = {1: "grey", 3: "RGB"}.get(self.channels, f"{self.channels} bands")
        return f"{bands}, {self.depth}, {min(self.low):g} to {max(self.high):g}"

    def limits(self, depth: np.dtype | str) -> tuple[np.ndarray, np.ndarray]:
        """Files of another depth than the training data's have no units in common with it, so
        their full scale stands for the range."""
        own, other = np.dtype(self.depth), np.dtype(depth)
        alike = own == other or own.kind == other.kind == "f"
        low, high = (self.low, self.high) if alike else full_scale(depth)
        return np.array(low, np.float32), np.array(high, np.float32)

    def check_bands(self, bands: int) -> None:
        if not bands_fit(bands, self.channels):
            raise PonomsError(f"the image has {bands} bands, but the model takes {self.channels}")

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """From height × width × bands to float32 channels × height × width."""
        self.check_bands(pixels.shape[2])
        low, high = (limit[..., None, None] for limit in self.limits(pixels.dtype))
        values = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        if len(values) != self.channels:
            values = (
                values.repeat(3, 0) if self.channels == 3 else np.tensordot(LUMA, values, 1)[None]
            )
        values -= low
        values *= 2 / (high - low)
        values -= 1
        if pixels.dtype.kind == "f":  # one no-data pixel would spread through every norm
            np.nan_to_num(values, copy=False, nan=-1.0)
        return values.clip(-1, 1, out=values)

    def decode(self, values: np.ndarray, depth: np.dtype | str) -> np.ndarray:
        low, high = self.limits(depth)
        return quantise((values.transpose(1, 2, 0) + 1) * ((high - low) / 2) + low, depth)


def displayable(values: np.ndarray) -> np.ndarray:
    """8-bit RGB from channels × height × width in [-1, 1]; of many bands, the first three."""
    shown = values[np.minimum(np.arange(3), len(values) - 1)]
    return Domain().decode(shown, "uint8")
