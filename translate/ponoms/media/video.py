"""Video files as sources."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from ponoms.media.picture import Picture
from ponoms.media.placement import Placement, Series
from ponoms.media.source import Frame, FrameSource, HeldFrame, Limit, Refusal, naming

CONTAINERS = {"mkv": "matroska"}  # FFmpeg's names, where they are not ours
STILL_BRANDS = (b"avi", b"hei", b"hev", b"mif", b"msf", b"crx")  # AVIF, HEIC and Canon's raw
QUICKTIME_ATOMS = (b"moov", b"mdat", b"wide", b"free")
UNSTATED = 2  # FFmpeg's number for a colour space that is not known
SMALLEST_HD = 720  # from there on, players take such a space for Rec. 709


def video_format(start: bytes) -> str | None:
    """From a file's first bytes."""
    if start[4:8] == b"ftyp" and start[8:11] not in STILL_BRANDS:
        return "mov" if start[8:10] == b"qt" else "mp4"
    if start[4:8] in QUICKTIME_ATOMS:
        return "mov"
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return "webm" if b"webm" in start else "mkv"
    return "avi" if start[:4] + start[8:12] == b"RIFFAVI " else None


@contextmanager
def opened_video(path: Path, format: str) -> Iterator[tuple[Any, Any]]:
    """The container and its picture stream. FFmpeg gets neither a name nor a choice of formats,
    since either could make it open something else."""
    with (
        path.open("rb") as file,
        av.open(file, "r", CONTAINERS.get(format, format), metadata_errors="ignore") as container,
    ):
        if (stream := container.streams.best("video")) is None:
            raise Refusal("it has no picture")
        yield container, stream


def quarter_turns(frame: av.VideoFrame) -> int:
    """Anticlockwise, to make it upright."""
    return round(frame.rotation / 90)


class VideoSource(FrameSource):
    def __init__(self, path: Path, format: str, limit: Limit) -> None:
        self.path, self.format = path, format
        with opened_video(path, format) as (container, stream):
            limit.check(path, (stream.height, stream.width), 3)
            self.step = 1 / Fraction(stream.average_rate or stream.guessed_rate or 25)
            self.decoding_times = _decoding_times(container, stream, self.step)
        self.count = len(self.decoding_times)
        self.series = Series("T", (self.count,), interval=(float(self.step), "s"), clip=path)
        with closing(self._pictures()) as pictures:
            self.first = next(pictures)
        self.size = self.first.size

    def frames(self) -> Iterator[Frame]:
        return (HeldFrame(picture) for picture in self._pictures())

    def sample(self) -> Picture:
        return self.first

    def _pictures(self) -> Any:
        with naming(self.path), opened_video(self.path, self.format) as (container, stream):
            shape, turns, start = {"width": stream.width, "height": stream.height}, None, None
            for number, frame in enumerate(container.decode(stream)):
                if frame.is_corrupt:
                    raise Refusal(f"a frame at {frame.time or 0:.1f} s is damaged")
                turns = quarter_turns(frame) if turns is None else turns
                start = self._start(frame, number, start)
                shown = start, frame.duration * stream.time_base or self.step
                place = Placement(dialect="imagej", series=self.series, shown=shown)  # as a stack
                yield Picture(np.rot90(_pixels(frame, shape), turns), None, self.format, place)

    def _start(self, frame: av.VideoFrame, number: int, before: Fraction | None) -> Fraction:
        # AVI has only the times of decoding, and FFmpeg's guesses from them can go backwards.
        time = (
            self.decoding_times[min(number, self.count - 1)] if self.format == "avi" else frame.pts
        )
        stated = None if time is None or frame.time_base is None else time * frame.time_base
        if before is None:
            return stated or Fraction(0)
        return stated if stated is not None and stated > before else before + self.step


def _decoding_times(container: Any, stream: Any, step: Fraction) -> list[int | None]:
    """One for each frame. FFmpeg takes a clip that was cut short for a shorter one."""
    times, end = [], Fraction(0)
    for packet in container.demux():
        if packet.is_corrupt:
            raise ValueError("truncated")
        if packet.stream is stream and packet.size and not packet.is_discard:
            times.append(packet.dts)
        last = (packet.pts or packet.dts or 0) + (packet.duration or 0)
        end = max(end, Fraction(last * (packet.time_base or 0)))
    stated = (container.duration or 0) / av.time_base
    if not times or end + 2 * step + Fraction(1, 4) < 0.98 * stated:
        raise ValueError("truncated")
    return times


def _pixels(frame: av.VideoFrame, shape: dict[str, Any]) -> np.ndarray:
    if frame.format.name.startswith("gray"):
        deep = frame.format.components[0].bits > 8
        return frame.to_ndarray(format="gray16le" if deep else "gray", **shape)[..., None]
    is_hd = frame.colorspace == UNSTATED and frame.height >= SMALLEST_HD
    flags = av.video.reformatter.Interpolation
    return frame.to_ndarray(
        format="rgb24",
        src_colorspace="ITU709" if is_hd else None,
        src_color_range=frame.color_range,
        interpolation=flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT,
        **shape,
    )
