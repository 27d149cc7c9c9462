"""The names that flags, configs and model files share."""

from typing import Literal

MethodName = Literal["pix2pix", "cyclegan", "cut", "munit", "drit"]
GeneratorName = Literal["resnet", "unet", "light"]
EncoderName = Literal["imagenet", "scratch"]
Shortcut = Literal["none", "ms", "dms"]
NormName = Literal["batch", "syncbatch", "instance", "layer", "group", "bcn", "none"]
OptimizerName = Literal["adam", "muon"]
Direction = Literal["AtoB", "BtoA"]
Crop = Literal["resize", "native"]
Flips = Literal["none", "horizontal", "all"]
Depth = Literal["uint8", "uint16", "int16", "float32"]

MAX_MEGAPIXELS = 1000.0
LOOPBACK = ("127.0.0.1", "localhost", "::1")
