"""The table of methods."""

from ponoms.choices import MethodName
from ponoms.methods.base import Method
from ponoms.methods.cyclegan import CycleGAN
from ponoms.methods.drit import Drit
from ponoms.methods.munit import Munit
from ponoms.methods.pix2pix import Pix2Pix

METHODS: dict[MethodName, type[Method]] = {
    "pix2pix": Pix2Pix,
    "cyclegan": CycleGAN,
    "munit": Munit,
    "drit": Drit,
}
