"""Animated GIF, PNG and WebP. Pillow reads them, but would hold all frames to write them, and
would merge those that are equal."""

from collections.abc import Iterator
from fractions import Fraction
from io import BytesIO
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
import PIL.Image

from ponoms.media.colour import from_pillow
from ponoms.media.formats.video import ClipEncoder, opened_output
from ponoms.media.image import Axis, Header, Image, Limit, Timeline
from ponoms.media.raster import Raster, Window, full_scale

UNSTATED_MILLISECONDS = 100  # as browsers show such a frame
TRANSPARENT = 255  # in a GIF's palette
RIFF_HEADER = 12  # RIFF, its length, and WEBP
HAS_ANIMATION_AND_ALPHA, REPLACES = 0x12, 0x02  # WebP's flags of a file, and of a frame


class Animation(Image):
    def __init__(self, path: Path, format: str, limit: Limit) -> None:
        with PIL.Image.open(path, formats=[format]) as file:
            # A PNG can start with a picture that is only for viewers that cannot play it.
            self.skipped = int(getattr(file, "default_image", False))
            count = getattr(file, "n_frames", 1) - self.skipped
            limit.check(path, (file.height, file.width), 3, count)
            loops = file.info.get("loop")
            file.seek(self.skipped)
            first = from_pillow(file)
            durations = [_duration(file, self.skipped + number) for number in range(count)]
        starts = accumulate(durations[:-1], initial=Fraction(0))
        timeline = Timeline(tuple(starts), tuple(durations), loops)
        header = Header.of(first, format, axes=(Axis("T", count),), timeline=timeline)
        super().__init__(path, header, limit)
        self.file = PIL.Image.open(path, formats=[format])

    def _read(self, plane: int, window: Window) -> Raster:
        self.file.seek(self.skipped + plane)
        return from_pillow(self.file).window(window)

    def close(self) -> None:
        self.file.close()


def _duration(file: PIL.Image.Image, frame: int) -> Fraction:
    file.seek(frame)
    file.load()  # a WebP tells it only then
    return Fraction(round(file.info.get("duration") or UNSTATED_MILLISECONDS), 1000)


def write_animation(path: Path, header: Header, frames: Iterator[Raster]) -> None:
    timeline = header.timeline
    assert timeline is not None
    if header.format == "webp":
        _write_webp(path, header, timeline, frames)
        return
    is_gif, loops = header.format == "gif", timeline.loops
    if is_gif:
        codec, settings = "gif", {"gifflags": "0", "global_palette": "0"}
        options = {"loop": str(-1 if loops is None else loops)}
        pixel_format, tick = "pal8", Fraction(1, 100)
    else:
        codec, settings = "apng", {}
        options = {"plays": str(1 if loops is None else loops)}
        options["final_delay"] = str(timeline.durations[-1])
        pixel_format, tick = "rgba64be" if header.dtype == "uint16" else "rgba", Fraction(1, 1000)
    with opened_output(path, codec, options) as output:
        encoder = ClipEncoder(output, header, codec, settings)
        stream = encoder.stream
        stream.height, stream.width = header.size
        stream.time_base = stream.codec_context.time_base = tick
        stream.pix_fmt = pixel_format
        for number, raster in enumerate(frames):
            encoder.add(number, (_gif_frame if is_gif else _png_frame)(_rgba(raster)))
        encoder.finish()


def _rgba(raster: Raster) -> np.ndarray:
    dtype = raster.pixels.dtype
    opaque = np.full(raster.size, full_scale(dtype)[1], dtype)
    rgb = np.broadcast_to(raster.pixels, (*raster.size, 3))
    return np.dstack([rgb, opaque if raster.alpha is None else raster.alpha])


def _png_frame(rgba: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(rgba, "rgba64le" if rgba.dtype == np.uint16 else "rgba")


def _gif_frame(rgba: np.ndarray) -> av.VideoFrame:
    indexed = PIL.Image.fromarray(np.ascontiguousarray(rgba[..., :3])).quantize(TRANSPARENT)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette = np.zeros((256, 4), np.uint8)  # alpha first
    palette[:TRANSPARENT, 0] = 255
    palette[: len(colours), 1:] = colours
    indices = np.where(rgba[..., 3] > 127, np.asarray(indexed), np.uint8(TRANSPARENT))
    return av.VideoFrame.from_ndarray((indices, palette), "pal8")  # type: ignore[arg-type]


def _write_webp(path: Path, header: Header, timeline: Timeline, frames: Iterator[Raster]) -> None:
    """By hand: libwebp's encoder merges equal frames, and FFmpeg's blends transparent ones."""
    size = _numbers(3, header.size[1] - 1, header.size[0] - 1)
    loops = 1 if timeline.loops is None else timeline.loops
    with path.open("wb") as file:
        file.seek(RIFF_HEADER)
        file.write(_chunk(b"VP8X", _numbers(4, HAS_ANIMATION_AND_ALPHA) + size))
        file.write(_chunk(b"ANIM", bytes(4) + _numbers(2, loops)))
        for raster, start, duration in zip(frames, *timeline[:2], strict=True):
            shown = _numbers(3, round(1000 * (start + duration)) - round(1000 * start))
            still = BytesIO()
            PIL.Image.fromarray(_rgba(raster)).save(still, "WEBP", lossless=True, method=1)
            frame = bytes(6) + size + shown + bytes([REPLACES]) + still.getvalue()[RIFF_HEADER:]
            file.write(_chunk(b"ANMF", frame))
        end = file.tell()
        file.seek(0)
        file.write(b"RIFF" + _numbers(4, end - 8) + b"WEBP")


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + _numbers(4, len(content)) + content + bytes(len(content) % 2)


def _numbers(length: int, *numbers: int) -> bytes:
    return b"".join(number.to_bytes(length, "little") for number in numbers)
