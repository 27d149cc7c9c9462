"""A plugin for pydicom: JPEG, JPEG-LS and JPEG 2000 by imagecodecs, which is installed anyway."""

from collections.abc import Callable
from functools import cache
from typing import Any

import imagecodecs

JPEG = "1.2.840.10008.1.2.4"
DECODERS: dict[str, Callable[[bytes], Any]] = {
    f"{JPEG}.51": imagecodecs.jpeg8_decode,  # extended, of up to 12 bits
    **dict.fromkeys((f"{JPEG}.57", f"{JPEG}.70"), imagecodecs.jpegsof3_decode),
    **dict.fromkeys((f"{JPEG}.80", f"{JPEG}.81"), imagecodecs.jpegls_decode),
    **{f"{JPEG}.{number}": imagecodecs.jpeg2k_decode for number in (90, 91, 201, 202, 203)},
}
DECODER_DEPENDENCIES = dict.fromkeys(DECODERS, ("imagecodecs",))
PLUGIN = "imagecodecs"


def is_available(uid: str) -> bool:
    return uid in DECODERS


def decode(source: bytes, runner: Any) -> bytes:
    """Give a frame's bits as they are stored; pydicom then applies their sign."""
    decoder = DECODERS[runner.transfer_syntax]
    pixels = decoder(source)
    runner.set_option("planar_configuration", 0)
    if decoder is imagecodecs.jpeg8_decode and runner.samples_per_pixel == 3:
        runner.set_option("photometric_interpretation", "RGB")  # the decoder has converted it
    return pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes()


@cache
def register() -> None:
    from pydicom.pixels import get_decoder

    for uid in DECODERS:
        get_decoder(uid).add_plugin(PLUGIN, (__name__, "decode"))
