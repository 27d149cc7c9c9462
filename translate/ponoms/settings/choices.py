"""The names that flags, configs and model files share."""

from enum import Enum
from typing import Literal

MethodName = Literal["regression", "denoise", "pix2pix", "cyclegan", "cut", "munit", "drit"]
GeneratorName = Literal["resnet", "unet", "light", "restorer"]
EncoderName = Literal["imagenet", "scratch"]
Shortcut = Literal["none", "ms", "dms"]
NormName = Literal["batch", "syncbatch", "instance", "layer", "group", "bcn", "none"]
OptimizerName = Literal["adam", "muon"]
Direction = Literal["AtoB", "BtoA"]
PredictionName = Literal["image", "image and error", "classes"]
Normalisation = Literal["fixed", "file"]
Crop = Literal["resize", "native"]
Flips = Literal["none", "horizontal", "all"]
Names = tuple[str, str]  # of two sides

DTYPES = (
    *("uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "float128"),
)
MAX_MEGAPIXELS = 1000.0
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Sides(Enum):
    """The sides that a method needs, in groups that show one scene and are cropped together."""

    PAIRS = ("ab",)
    TWO_SETS = ("a", "b")


def resized_side(size: int, crop: Crop) -> int | None:
    """Give the shorter side of images before cropping. The papers resize to 286 and crop 256."""
    return round(size * 286 / 256) if crop == "resize" else None


def directed(names: Names, direction: Direction) -> Names:
    """From the data's order to the input first."""
    return names if direction == "AtoB" else names[::-1]
