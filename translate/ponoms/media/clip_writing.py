"""Writing videos and animations frame by frame, with the input's timing, rotation and sound."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation
from PIL import Image

from ponoms.media.formats import VIDEOS
from ponoms.media.picture import Picture, full_scale
from ponoms.media.video import CONTAINERS, opened_video, quarter_turns
from ponoms.media.webp_writing import write_webp_animation

H264 = "libx264", {"crf": "17", "preset": "veryfast"}
ENCODERS: dict[str, tuple[str, dict[str, str]]] = {
    **dict.fromkeys(("mp4", "mov", "mkv"), H264),
    "webm": ("libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "5"}),
    "avi": ("mjpeg", {"qmin": "2", "qmax": "2"}),  # ImageJ reads no newer codec
    "gif": ("gif", {"gifflags": "0", "global_palette": "0"}),
    "png": ("apng", {}),
}
REC_709, REC_601 = 1, 5  # FFmpeg's numbers
TRANSPARENT = 255  # in a GIF's palette


def write_clip(path: Path, pictures: Iterator[Picture]) -> None:
    first = next(pictures)
    if first.format == "webp":
        write_webp_animation(path, chain([first], pictures))
        return
    with ExitStack() as stack:
        writer = (_Video if first.format in VIDEOS else _Animation)(path, first, stack)
        for picture in chain([first], pictures):
            writer.add(picture)
        writer.finish()


class _Clip:
    def __init__(
        self, path: Path, first: Picture, stack: ExitStack, muxer: str, options: dict[str, str]
    ) -> None:
        file = stack.enter_context(path.open("wb"))
        self.output: Any = stack.enter_context(av.open(file, "w", muxer, container_options=options))
        codec, settings = ENCODERS[first.format]
        assert first.placement.shown is not None
        step = first.placement.series.interval or first.placement.shown[1:]
        rate = 1 / Fraction(step[0]).limit_denominator(100_000)
        self.stream: Any = self.output.add_stream(codec, rate, options=settings)
        self.lengths: dict[int, int] = {}  # of the frames that the encoder still holds

    def frame_of(self, picture: Picture) -> av.VideoFrame:
        raise NotImplementedError

    def add(self, picture: Picture) -> None:
        assert picture.placement.shown is not None
        frame, tick = self.frame_of(picture), self.stream.codec_context.time_base
        start, length = picture.placement.shown
        frame.pts, frame.time_base = round(start / tick), tick
        self.lengths[frame.pts] = max(round((start + length) / tick) - frame.pts, 1)
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.lengths.pop(packet.pts, packet.duration)
            self.output.mux(packet)


class _Video(_Clip):
    def __init__(self, path: Path, first: Picture, stack: ExitStack) -> None:
        format, original = first.format, first.placement.series.clip
        assert original is not None
        super().__init__(path, first, stack, CONTAINERS.get(format, format), {})
        with opened_video(original, format) as (container, like):
            self._take_after(like, next(container.decode(like)), first)
        container, _ = stack.enter_context(opened_video(original, format))
        tracks = container.streams.audio
        self.copies = {track: self.output.add_stream_from_template(track) for track in tracks}
        self.sound = container.demux(tracks) if tracks else iter(())

    def frame_of(self, picture: Picture) -> av.VideoFrame:
        pixels = np.broadcast_to(picture.pixels, (*picture.size, 3))
        frame = av.VideoFrame.from_ndarray(np.rot90(pixels, -self.turns).copy(), "rgb24")
        codec = self.stream.codec_context
        return frame.reformat(
            format=codec.pix_fmt,
            dst_colorspace="ITU709" if codec.colorspace == REC_709 else "ITU601",
            dst_color_range=codec.color_range,
            interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,
        )

    def add(self, picture: Picture) -> None:
        assert picture.placement.shown is not None
        super().add(picture)
        self._copy_sound(until=picture.placement.shown[0])

    def finish(self) -> None:
        super().finish()
        self._copy_sound(until=None)

    def _take_after(self, like: Any, frame: av.VideoFrame, first: Picture) -> None:
        stream, codec = self.stream, self.stream.codec_context
        self.turns = quarter_turns(frame)
        stream.height, stream.width = first.size[:: -1 if self.turns % 2 else 1]
        stream.time_base = codec.time_base = like.time_base
        if like.sample_aspect_ratio:
            codec.sample_aspect_ratio = like.sample_aspect_ratio
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        is_jpeg, is_odd = codec.name == "mjpeg", stream.height % 2 or stream.width % 2
        stream.pix_fmt = f"yuv{'j' * is_jpeg}{444 if is_odd else 420}p"
        codec.colorspace = REC_601 if is_jpeg else REC_709
        codec.color_range = ColorRange.JPEG if is_jpeg else ColorRange.MPEG
        codec.color_primaries, codec.color_trc = frame.color_primaries, frame.color_trc

    def _copy_sound(self, until: Fraction | None) -> None:
        for packet in self.sound:
            if packet.size:
                time = (packet.dts or 0) * packet.time_base
                packet.stream = self.copies[packet.stream]
                self.output.mux(packet)
                if until is not None and time > until:
                    return


class _Animation(_Clip):
    """Not by Pillow, which holds all frames, and merges those that are equal."""

    def __init__(self, path: Path, first: Picture, stack: ExitStack) -> None:
        self.format, series = first.format, first.placement.series
        if self.format == "gif":
            muxer, options = "gif", {"loop": str(-1 if series.loops is None else series.loops)}
        else:
            plays = 1 if series.loops is None else series.loops
            muxer, options = "apng", {"plays": str(plays), "final_delay": str(series.last_length)}
        super().__init__(path, first, stack, muxer, options)
        self.stream.height, self.stream.width = first.size
        tick = Fraction(1, 100 if self.format == "gif" else 1000)
        self.stream.time_base = self.stream.codec_context.time_base = tick
        deep = "rgba64be" if first.pixels.dtype == np.uint16 else "rgba"
        self.stream.pix_fmt = "pal8" if self.format == "gif" else deep

    def frame_of(self, picture: Picture) -> av.VideoFrame:
        depth, white = picture.pixels.dtype, full_scale(picture.pixels.dtype)[1]
        rgb = np.broadcast_to(picture.pixels, (*picture.size, 3))
        alpha = np.full(picture.size, white, depth) if picture.alpha is None else picture.alpha
        if self.format != "gif":
            layout = "rgba64le" if depth == np.uint16 else "rgba"
            return av.VideoFrame.from_ndarray(np.dstack([rgb, alpha]), layout)
        indexed = Image.fromarray(np.ascontiguousarray(rgb)).quantize(TRANSPARENT)
        colours, palette = np.reshape(indexed.getpalette() or [], (-1, 3)), np.zeros((256, 4), "u1")
        palette[:TRANSPARENT, 0], palette[: len(colours), 1:] = 255, colours
        indices = np.where(alpha > white / 2, np.asarray(indexed), np.uint8(TRANSPARENT))
        return av.VideoFrame.from_ndarray((indices, palette), "pal8")  # type: ignore[arg-type]
