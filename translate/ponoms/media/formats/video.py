"""Video, through FFmpeg. Outputs keep the input's timing, rotation and sound."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation

from ponoms.basics.errors import Message, PonomsError
from ponoms.media.damage import Damaged
from ponoms.media.format import Format
from ponoms.media.formats.boxes import require_whole_segment
from ponoms.media.grid import Grid, Quantity
from ponoms.media.hdr import HLG, PQ, in_sdr
from ponoms.media.image import Axis, Header, Image, Limit, ReadOptions, Timeline
from ponoms.media.raster import Raster, Window
from ponoms.media.tiles import Tile, whole_planes

REC_709, UNSTATED, REC_601 = 1, 2, 5  # FFmpeg's numbers for colour spaces
LARGEST_SD = 576, 1279  # beyond that height or width, players take an unstated one for Rec. 709
HOLE_BYTES = 256  # between two packets; Matroska needs far fewer for itself
# Before version 19, which needs Python 3.12, PyAV refuses a title that is not UTF-8 unless told.
ANY_METADATA: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
ENCODER_SETTINGS = {
    "libx264": {"crf": "17", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "5"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
}


class VideoFile(NamedTuple):
    """A video's own metadata is the file itself, from which the writer copies what it keeps."""

    path: Path
    container: str  # FFmpeg's name

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        """The container and its picture stream. FFmpeg gets neither a name nor a choice of
        formats, since either could make it open something else."""
        with (
            self.path.open("rb") as file,
            av.open(file, "r", self.container, **ANY_METADATA) as container,
        ):
            if (stream := container.streams.best("video")) is None:
                raise PonomsError("it has no picture")
            yield container, stream


class Video(Image):
    """Its frames are quick to read only in their order."""

    def __init__(self, file: VideoFile, format: str, limit: Limit) -> None:
        self.file = file
        with file.opened() as (container, stream):
            step = 1 / Fraction(stream.average_rate or stream.guessed_rate or 25)
            notes = {f"{kind} of {file.path}": x for kind, x in _losses(container, stream).items()}
            decoding_times = _decoding_times(container, stream, step)
            limit.check(file.path, (stream.height, stream.width), 3, len(decoding_times))
        timeline = _timeline(file, decoding_times, step)
        with closing(self._frames()) as frames:
            first = next(frames)
        header = Header.of(
            first,
            format,
            axes=(Axis("T", len(timeline.starts)),),
            grid=Grid(frame_interval=Quantity(float(step), "s")),
            timeline=timeline,
            metadata=file,
            notes=notes,
        )
        super().__init__(file.path, header, limit)
        self._ahead, self._next = self._frames(), 0

    def _read(self, plane: int, window: Window) -> Raster:
        if plane < self._next:
            self._ahead.close()
            self._ahead, self._next = self._frames(), 0
        while self._next <= plane:
            frame = next(self._ahead)
            self._next += 1
        return frame.window(window)

    def close(self) -> None:
        self._ahead.close()

    def _frames(self) -> Generator[Raster]:
        with self.file.opened() as (container, stream):
            shape, turns = {"width": stream.width, "height": stream.height}, None
            for frame in container.decode(stream):
                turns = _quarter_turns(frame) if turns is None else turns
                yield Raster(np.rot90(_pixels(frame, shape), turns))


def _losses(container: Any, stream: Any) -> dict[str, Message]:
    found = {}
    has_plane = stream.format and any(part.is_alpha for part in stream.format.components)
    if has_plane or "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE")):
        found["alpha"] = Message("its alpha is lost, since video is written without")
    for number, track in enumerate(container.streams.audio, 1):
        if track.codec_context is None:
            found[f"sound {number}"] = Message(
                f"its sound track {number} cannot be copied, and is left out"
            )
    return found


def _decoding_times(container: Any, stream: Any, step: Fraction) -> list[int | None]:
    """One for each packet of pictures. FFmpeg takes a clip that was cut short for a shorter one,
    and passes over a hole."""
    times, end, indexed = [], Fraction(0), len(stream.index_entries)
    reached, unread, due = None, 0, None  # in bytes, bytes since the last picture, and seconds
    for packet in container.demux():
        if packet.is_corrupt:
            raise Damaged
        if packet.pos is not None and packet.size:
            unread += max(packet.pos - reached, 0) if reached else 0
            reached = max(reached or 0, packet.pos + packet.size)
        last = (packet.pts or packet.dts or 0) + (packet.duration or 0)
        end = max(end, Fraction(last * (packet.time_base or 0)))
        if packet.stream is stream and packet.size and not packet.is_discard:
            times.append(packet.dts)
            start = (packet.dts or 0) * packet.time_base
            is_late = due is not None and start - due > step / 2
            if is_late and unread > HOLE_BYTES and container.format.name in ("matroska", "webm"):
                raise PonomsError(f"frames are missing from {float(due or 0):.1f} s on")
            unread, due = 0, None if packet.dts is None else start + step
    if container.format.name == "avi" and len(times) < indexed:
        raise PonomsError(f"{indexed - len(times)} of its {indexed} frames are missing")
    stated = (container.duration or 0) / av.time_base
    if not times or end + 2 * step + Fraction(1, 4) < 0.98 * stated:
        raise Damaged
    return times


def _timeline(file: VideoFile, decoding_times: list[int | None], step: Fraction) -> Timeline:
    """Only decoding tells which packets are frames. It also finds damage before any work."""
    starts: list[Fraction] = []
    durations: list[Fraction] = []
    with file.opened() as (container, stream):
        for number, frame in enumerate(container.decode(stream)):
            if frame.is_corrupt:
                raise PonomsError(f"a frame at {frame.time or 0:.1f} s is damaged")
            ticks = frame.pts
            if file.container == "avi":  # it has no other times, and FFmpeg's guesses can go back
                ticks = decoding_times[min(number, len(decoding_times) - 1)]
            start = (ticks or 0) * stream.time_base
            starts.append(starts[-1] + step if starts and start <= starts[-1] else start)
            durations.append(frame.duration * stream.time_base or step)
    return Timeline(tuple(starts), tuple(durations))


def _quarter_turns(frame: av.VideoFrame) -> int:
    """Anticlockwise, to make it upright."""
    return round(frame.rotation / 90)


def _pixels(frame: av.VideoFrame, shape: dict[str, Any]) -> np.ndarray:
    if frame.format.name.startswith("gray"):
        deep = frame.format.components[0].bits > 8
        return frame.to_ndarray(format="gray16le" if deep else "gray", **shape)[..., None]
    is_hd = frame.colorspace == UNSTATED and (
        frame.height > LARGEST_SD[0] or frame.width > LARGEST_SD[1]
    )
    care = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    is_hdr = frame.color_trc in (PQ, HLG)
    pixels = frame.to_ndarray(
        format="rgb48le" if is_hdr else "rgb24",
        src_colorspace="ITU709" if is_hd else None,
        src_color_range=frame.color_range,
        interpolation=care,
        **shape,
    )
    return in_sdr(pixels, frame.color_trc) if is_hdr else pixels


@contextmanager
def opened_output(path: Path, container: str, options: dict[str, str]) -> Iterator[Any]:
    # By name, since PyAV prints what a Python file raises, such as that the disk is full.
    with av.open(f"file:{path}", "w", container, container_options=options) as out:
        yield out


class ClipEncoder:
    """A stream of pictures, each at its time on the header's timeline."""

    def __init__(self, output: Any, header: Header, codec: str, settings: dict[str, str]) -> None:
        assert header.timeline is not None
        self.output, self.timeline = output, header.timeline
        interval = header.grid.frame_interval
        step = Fraction(interval.value if interval else self.timeline.durations[0])
        self.stream = output.add_stream(codec, 1 / step.limit_denominator(10**5), options=settings)
        self._durations: dict[int, int] = {}  # of the frames that the encoder still holds

    def add(self, number: int, frame: av.VideoFrame) -> None:
        tick, start = self.stream.codec_context.time_base, self.timeline.starts[number]
        frame.pts, frame.time_base = round(start / tick), tick
        end = round((start + self.timeline.durations[number]) / tick)
        self._durations[frame.pts] = max(end - frame.pts, 1)
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, packet.duration)
            self.output.mux(packet)


class _Sound:
    """The input's tracks, copied in step with the pictures."""

    def __init__(self, original: Any, output: Any) -> None:
        tracks, self.output = [x for x in original.streams.audio if x.codec_context], output
        self.copies = {track: output.add_stream_from_template(track) for track in tracks}
        self.packets = original.demux(tracks) if tracks else iter(())

    def copy(self, until: Fraction | None = None) -> None:
        for packet in self.packets:
            if packet.size:
                time = (packet.dts or 0) * packet.time_base
                packet.stream = self.copies[packet.stream]
                self.output.mux(packet)
                if until is not None and time > until:
                    return


@dataclass(frozen=True)
class Container(Format):
    dtypes: tuple[str, ...] | None = ("uint8",)
    lossless: bool = False
    holds_clips: bool = True
    signature: bytes = b""  # a pattern for its first bytes
    container: str = ""  # FFmpeg's name, if it is not ours
    codec: str = "libx264"

    def recognises(self, path: Path, start: bytes) -> bool:
        return re.match(self.signature, start, re.DOTALL) is not None

    def open(self, path: Path, options: ReadOptions) -> Image:
        if self.signature.startswith(MATROSKA):
            require_whole_segment(path)
        return Video(VideoFile(path, self.container or self.name), self.name, options.limit)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        original = header.metadata
        assert isinstance(original, VideoFile)
        with (
            opened_output(path, self.container or self.name, {}) as output,
            original.opened() as (with_sound, _),
        ):
            encoder = ClipEncoder(output, header, self.codec, ENCODER_SETTINGS[self.codec])
            turns = _set_up_like(original, encoder.stream, header)
            sound = _Sound(with_sound, output)
            for number, raster in enumerate(whole_planes(tiles, header.size)):
                encoder.add(number, _video_frame(raster, turns, encoder.stream.codec_context))
                sound.copy(until=encoder.timeline.starts[number])
            encoder.finish()
            sound.copy()


def _set_up_like(original: VideoFile, stream: Any, header: Header) -> int:
    """Returns the quarter turns by which the frames were made upright."""
    codec = stream.codec_context
    with original.opened() as (container, like):
        frame = next(container.decode(like))
        stream.time_base = codec.time_base = like.time_base
        if like.sample_aspect_ratio:
            codec.sample_aspect_ratio = like.sample_aspect_ratio
    turns = _quarter_turns(frame)
    stream.height, stream.width = header.size[::-1] if turns % 2 else header.size
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    is_jpeg, is_odd = codec.name == "mjpeg", stream.height % 2 or stream.width % 2
    stream.pix_fmt = f"{'yuvj' if is_jpeg else 'yuv'}{444 if is_odd else 420}p"
    codec.colorspace = REC_601 if is_jpeg else REC_709
    codec.color_range = ColorRange.JPEG if is_jpeg else ColorRange.MPEG
    is_hdr = frame.color_trc in (PQ, HLG)
    codec.color_primaries = REC_709 if is_hdr else frame.color_primaries
    codec.color_trc = REC_709 if is_hdr else frame.color_trc
    return turns


def _video_frame(raster: Raster, turns: int, codec: Any) -> av.VideoFrame:
    rgb = np.rot90(np.broadcast_to(raster.pixels, (*raster.size, 3)), -turns)
    return av.VideoFrame.from_ndarray(rgb.copy(), "rgb24").reformat(
        format=codec.pix_fmt,
        dst_colorspace="ITU709" if codec.colorspace == REC_709 else "ITU601",
        dst_color_range=codec.color_range,
        interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,
    )


MATROSKA = b"\x1a\x45\xdf\xa3"
FORMATS = [
    Container("mov", (".mov",), signature=b"....(ftypqt|moov|mdat|wide|free)"),
    # AVIF, HEIC and Canon's raw files start alike.
    Container("mp4", (".mp4", ".m4v"), signature=b"....ftyp(?!avi|hei|hev|mif|msf|crx)"),
    Container("webm", (".webm",), signature=MATROSKA + b".{0,56}webm", codec="libvpx-vp9"),
    Container("mkv", (".mkv",), signature=MATROSKA, container="matroska"),
    # ImageJ reads no newer codec.
    Container("avi", (".avi",), signature=b"RIFF....AVI ", codec="mjpeg"),
]
