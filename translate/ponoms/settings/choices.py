"""The names that flags, configs and model files share."""

from typing import Literal

MethodName = Literal["regression", "pix2pix", "cyclegan", "cut", "munit", "drit"]
GeneratorName = Literal["resnet", "unet", "light"]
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


def directed(names: Names, direction: Direction) -> Names:
    """From the data's order to the input first."""
    return names if direction == "AtoB" else names[::-1]
