"""An image is a header and `read(region)`, whatever its format and however large it is."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ponoms.basics.errors import FileError, Message, Phrase, PonomsError
from ponoms.media.damage import naming
from ponoms.media.grid import Grid, MapPosition
from ponoms.media.no_data import with_no_data_masked
from ponoms.media.raster import (
    Raster,
    Size,
    Window,
    quantise,
    spread_windows,
    stacked,
    whole_window,
)
from ponoms.settings.choices import MAX_MEGAPIXELS

CHANNELS_IN_A_PIXEL = 4  # for limits; a pixel of more channels counts for more
MOST_CHANNELS = 16  # in an array of three unnamed axes, a short first or last one holds them
MOST_MEGAPIXELS_HELD = 16  # of a plane that could be read by window instead
LARGEST_WINDOW = (1024, 4096)
SAMPLED_SIDE, WINDOWS_A_SIDE, OVERVIEW_PIXELS = 256, 12, 2**18
MOST_PLANES, MOST_BANDS, MOST_PIXELS = 2_000_000, 65_535, 4 * 10**12


class Axis(NamedTuple):
    name: str  # in tifffile's letters: Z for depth, T for time, I or Q if unknown
    length: int


class Calibration(NamedTuple):
    """A channel's value is its stored number × scale + offset."""

    scale: tuple[float, ...]
    offset: tuple[float, ...]
    unit: str = ""

    @property
    def changes_numbers(self) -> bool:
        return set(self.scale) != {1} or any(self.offset)

    @property
    def is_uniform(self) -> bool:
        return len({*zip(self.scale, self.offset, strict=True)}) == 1

    def repeated(self, count: int) -> "Calibration":
        """For each channel that many times in a row."""
        scale, offset = (tuple(np.repeat(x, count).tolist()) for x in (self.scale, self.offset))
        return Calibration(scale, offset, self.unit)

    def applied(self, stored: np.ndarray) -> np.ndarray:
        return (stored * np.array(self.scale) + self.offset).astype(np.float32)

    def undone(self, values: np.ndarray, dtype: str) -> np.ndarray:
        return quantise((values - np.array(self.offset)) / self.scale, dtype)


class Scan(NamedTuple):
    """What kind of medical image it is."""

    modality: str  # DICOM's code, such as CT
    echo_time: float | None = None  # in milliseconds; it tells one MR contrast from another


Palette = tuple[tuple[int, ...], ...]  # red, green and blue for each code


class Timeline(NamedTuple):
    """When each frame of a clip is shown, in seconds."""

    starts: tuple[Fraction, ...]
    durations: tuple[Fraction, ...]
    loops: int | None = None  # of an animation; 0 is for ever


@dataclass(frozen=True)
class Header:
    """All that is known of an image but its pixels. It is plain data, and pickles."""

    format: str
    size: Size  # of each plane
    channels: int
    dtype: str  # as stored; calibrated values are read and written as float32
    axes: tuple[Axis, ...] = ()  # along which its planes lie, the outermost first
    is_rgb: bool = True  # whether three channels are red, green and blue
    is_labels: bool = False  # so that its overviews invent no class
    is_scene: bool = False  # a slide or a map, which is written in tiles with overviews
    no_data: float | None = None  # the value that marks no-data in its file
    has_mask: bool = False  # no-data is marked beside the pixels
    calibration: Calibration | None = None
    scan: Scan | None = None
    channel_names: tuple[str, ...] = ()
    palette: Palette | None = None  # if its pixels are read as class codes
    limits: tuple[float, float] | None = None  # of an output's values
    grid: Grid = field(default_factory=Grid)
    timeline: Timeline | None = None
    taken: str | None = None  # a photo's date and time, as EXIF has them
    metadata: object = None  # the format's own, which only that format's writer looks at
    # What its owner should know of how it is read, by kind.
    notes: dict[str, Message] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(raster: Raster, format: str, **facts: Any) -> "Header":
        return Header(format, raster.size, raster.channels, raster.pixels.dtype.name, **facts)

    @property
    def planes(self) -> int:
        return math.prod(axis.length for axis in self.axes)


class Region(NamedTuple):
    plane: int = 0  # counted along the header's axes, the last one fastest
    window: Window | None = None  # None is all of it


FIRST_PLANE = Region()


def megapixels(size: Size, channels: int = 1) -> float:
    return size[0] * size[1] * max(channels / CHANNELS_IN_A_PIXEL, 1) / 1e6


class TooLarge(FileError):
    """Known from the header, before any decoding."""


@dataclass(frozen=True)
class Limit:
    """On what is held at once. It also holds for the size after resizing to `shorter_side`."""

    megapixels: float = MAX_MEGAPIXELS
    shorter_side: int | None = None
    planes: float = math.inf
    megapixels_in_all: float = math.inf  # of all planes together
    megapixels_at_work: float = math.inf  # as the network sees a plane

    def check_work(self, path: Path, size: Size) -> None:
        if megapixels(size) > self.megapixels_at_work:
            limit = f"the limit of {self.megapixels_at_work:g} megapixels for work at full size"
            raise FileError(path, f"{size[1]}×{size[0]} pixels is over {limit}")

    def check(self, path: Path, size: Size, channels: int, planes: int = 1) -> None:
        height, width = size
        scale = max((self.shorter_side or 0) / max(min(size), 1), 1)
        if megapixels(size, channels) * scale**2 > self.megapixels:
            many = f" of {channels} bands" if channels > CHANNELS_IN_A_PIXEL else ""
            resized = f", resized to {width * scale:.0f}×{height * scale:.0f}," if scale > 1 else ""
            raise TooLarge(
                path,
                f"{width}×{height} pixels{many}{resized} is over the limit of "
                f"{self.megapixels:g} megapixels",
                Phrase("{max_megapixels} raises it."),
            )
        most = min(self.megapixels_in_all / (megapixels(size) * scale**2), self.planes)
        if planes > max(most, 1):
            problem = f"it has {planes} frames, and the limit at its size is {int(most)}"
            raise TooLarge(path, problem)


@dataclass(frozen=True)
class ReadOptions:
    limit: Limit = Limit()
    stack: bool = False  # the planes of a stack are its channels
    level: int = 0  # of a pyramid
    or_nearest_level: bool = False  # rather than refuse a file that lacks it
    axes: str | None = None  # of a file that does not state its own, if it has that many
    least_channels: int = 0  # if it takes its alpha to have that many, the alpha is a channel
    codes: bool = False  # a palette's codes, rather than their colours
    calibrated: bool = True
    image: int | None = None  # of a file that holds several
    slices: int = 1  # each comes with its neighbours, as channels
    slice_distance: float | None = None  # at which to take those, in metres
    channel_words: tuple[str, ...] = ()  # in which the paths of its channels' files differ

    def image_among(self, count: int) -> int:
        if count == 0 or (self.image or 0) >= count:
            raise PonomsError("it holds no such image")
        if self.image is None and count > 1:
            raise PonomsError(f"it holds {count} separate images, where one is needed")
        return self.image or 0

    def level_among(self, levels: int) -> int:
        if self.level >= levels and not self.or_nearest_level:
            raise PonomsError(Phrase("its highest {level} is {}", levels - 1))
        return min(self.level, levels - 1)


def require_plausible(size: Size, channels: int, planes: int) -> None:
    """Refuse a header that claims more than any instrument records, before memory goes into it."""
    claims = {
        "planes": (planes, MOST_PLANES),
        "bands": (channels, MOST_BANDS),
        "pixels": (planes * math.prod(size), MOST_PIXELS),
    }
    for what, (count, most) in claims.items():
        if count > most:
            raise PonomsError(f"it claims {count:,} {what}, and the limit is {most:,}")
    if min(*size, channels, planes) < 1:
        raise PonomsError("it holds no pixels")


class Image:
    """An open file. A format's reader gives it a header, and fills in `_read`."""

    def __init__(self, path: Path, header: Header, limit: Limit, block: Size | None = None) -> None:
        """`block` is the least that can be decoded by itself, if that is less than a plane."""
        if np.dtype(header.dtype).kind not in "uif":
            raise PonomsError(f"pixels of type {header.dtype} cannot be read")
        require_plausible(header.size, header.channels, header.planes)
        self.path, self.header, self.limit = path, header, limit
        # Such an image is read window by window, so no limit on its size applies.
        self.is_large = (
            header.is_scene
            and block is not None
            and megapixels(block) <= MOST_MEGAPIXELS_HELD < megapixels(header.size, header.channels)
        )
        held = header.size
        if self.is_large:
            held = min(held[0], LARGEST_WINDOW[0]), min(held[1], LARGEST_WINDOW[1])
        limit.check(path, held, header.channels, header.planes)

    def read(self, region: Region = FIRST_PLANE) -> Raster:
        """The mask of a large image's window is None only if no window has no-data."""
        header = self.header
        if region.window is None:
            self.limit.check(self.path, header.size, header.channels)
        with naming(self.path):
            raster = self._read(region.plane, region.window or whole_window(header.size))
        if header.calibration and header.calibration.changes_numbers:
            # Scaled numbers fill their type, so its lowest is a value unless it is declared none.
            marker = math.nan if header.no_data is None else header.no_data
            raster = with_no_data_masked(raster, marker)
            values = header.calibration.applied(raster.pixels)
            raster = with_no_data_masked(replace(raster, pixels=values))
        else:
            raster = with_no_data_masked(raster, header.no_data)
        is_unsigned = raster.pixels.dtype.kind == "u"
        may_have_any = header.has_mask or header.no_data is not None or not is_unsigned
        if region.window and self.is_large and may_have_any:
            return replace(raster, mask=raster.full_mask)
        return raster

    def _read(self, plane: int, window: Window) -> Raster:
        raise NotImplementedError

    def sample(self) -> Raster:
        """Read pixels of a few planes or windows, to see quickly what kind they are."""
        size, count = self.header.size, self.header.planes
        # A clip is slow to reach its end.
        planes = (
            [0]
            if self.header.timeline
            else sorted({*range(count // 8, count, count // 4 + 1), count // 2})
        )
        if self.is_large:
            windows = spread_windows(size, SAMPLED_SIDE, 4)
            return stacked([self.read(Region(n, window)) for n in planes for window in windows])
        if len(planes) == 1:
            return self.read()
        step = max(size) // (4 * SAMPLED_SIDE) + 1
        wholes = (self.read(Region(n)) for n in planes)
        return stacked([whole.mapped(lambda x: x[::step, ::step].copy()) for whole in wholes])

    @cached_property
    def overview(self) -> Raster:
        """Evenly spread pixels of every plane, from which a file's own scale is taken."""
        size, count = self.header.size, self.header.planes
        if count == 1 and not self.is_large:
            return self.read()
        windows = [whole_window(size)]
        if self.is_large:
            windows = spread_windows(size, SAMPLED_SIDE, WINDOWS_A_SIDE)
        pixels = count * len(windows) * len(windows[0][0]) * len(windows[0][1])
        # An even step would miss a mosaic's colours.
        step = int((pixels / OVERVIEW_PIXELS) ** 0.5) | 1
        parts = (self.read(Region(n, window)) for n in range(count) for window in windows)
        return stacked([part.mapped(lambda x: x[::step, ::step].copy()) for part in parts])

    def loaded(self) -> "HeldImage":
        """Its only plane, in memory."""
        if self.header.planes > 1:
            problem = f"it holds {self.header.planes} pages or frames, where one image is needed"
            raise FileError(self.path, problem)
        return HeldImage(self.header, self.read(), self.path)

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class HeldImage(Image):
    """One plane in memory, whose mask is already complete."""

    def __init__(
        self,
        header: Header,
        raster: Raster,
        path: Path = Path("image"),
        of_file: Raster | None = None,
    ) -> None:
        """If it was cut from a file, `of_file` is that file's sample."""
        super().__init__(path, header, Limit(math.inf))
        self.raster, self.of_file = raster, of_file

    def sample(self) -> Raster:
        return self.of_file or self.raster

    @cached_property
    def overview(self) -> Raster:
        return self.sample()

    @staticmethod
    def of(raster: Raster, format: str = "png", **facts: Any) -> "HeldImage":
        return HeldImage(Header.of(raster, format, **facts), raster)

    def read(self, region: Region = FIRST_PLANE) -> Raster:
        return self.raster.window(region.window) if region.window else self.raster

    def at_scale(self, shorter_side: int | None, labels: bool = False) -> "HeldImage":
        """For scores and examples, so without its alpha and its place on a map."""
        raster = self.raster.at_scale(shorter_side, labels)
        grid = self.header.grid.scaled(self.raster.size[1] / raster.size[1])
        if grid.position:  # it may have been cut from the image that the position is of
            grid = replace(
                grid, position=MapPosition(metres_per_pixel=grid.position.metres_per_pixel)
            )
        return HeldImage(
            replace(self.header, size=raster.size, grid=grid), raster, self.path, self.of_file
        )
