"""A plugin for pydicom: lossless JPEG and JPEG-LS by imagecodecs, which is installed anyway."""

from functools import cache
from typing import Any

import imagecodecs

LOSSLESS_JPEG = ("1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70")
JPEG_LS = ("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81")
DECODER_DEPENDENCIES = dict.fromkeys((*LOSSLESS_JPEG, *JPEG_LS), ("imagecodecs",))


def is_available(uid: str) -> bool:
    return uid in DECODER_DEPENDENCIES


def decode(source: bytes, runner: Any) -> bytes:
    is_ls = runner.transfer_syntax in JPEG_LS
    pixels = (imagecodecs.jpegls_decode if is_ls else imagecodecs.jpegsof3_decode)(source)
    runner.set_option("planar_configuration", 0)
    return pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes()


@cache
def register() -> None:
    from pydicom.pixels import get_decoder

    for uid in DECODER_DEPENDENCIES:
        get_decoder(uid).add_plugin("imagecodecs", (__name__, "decode"))
