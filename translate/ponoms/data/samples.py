"""A sample is one image to train or score on: a file, or a plane, a half or a window of it."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from ponoms.basics.errors import FileError, PonomsError
from ponoms.data.reading import Reading
from ponoms.media.damage import naming
from ponoms.media.image import HeldImage, Image, Limit, Region
from ponoms.media.raster import Raster, Size, Window, spread_windows
from ponoms.media.registry import files_of, format_of, images_in, open_image, split_name
from ponoms.media.views import Enlarged, OneBand, ReferenceGrid, Regridded, Resliced, Voxels

MOST_OPEN_SLIDES, MOST_OPEN_STACKS = 64, 4
HELD_OUT_SIDE, HELD_OUT_WINDOWS, CANDIDATES_A_SIDE = 512, 8, 6

# Of a large image: the last quarter of its longer side is held out, and the rest trained on.
Portion = Literal["rest", "last quarter"]


@dataclass(frozen=True)
class Sample:
    path: Path
    name: str  # the relative path without its suffix
    half: int | None = None  # of a joined image: 0 is the left one
    portion: Portion | None = None
    plane: int | None = None  # of a stack
    large_size: Size | None = None  # of a slide or a map that is never decoded whole
    window: Window | None = None  # which lies in the portion
    enlargement: int = 1  # of an input, to the size of its target
    reference_grid: ReferenceGrid | Voxels | None = (
        None  # of a target's input, if its own is another
    )
    zoom: tuple[float, float] = (1, 1)  # which brings it to its side's usual pixel size
    image: int | None = None  # of a file that holds several
    channel_words: tuple[str, ...] = ()  # as in `Reading`
    others: int = 0  # changes with the other files of a series or a folder
    band: int | None = None  # the only one to take, as floats; see `OneBand`
    # The other shots of its field, whose mean stands for it; each with a gain and an offset.
    repeats: tuple[tuple["Sample", float, float], ...] = ()

    @property
    def label(self) -> str:
        plane = "" if self.plane is None else f", plane {self.plane + 1}"
        corner = f", at {self.window[1].start}, {self.window[0].start}" if self.window else ""
        band = "" if self.band is None else f", band {self.band + 1}"
        return self.name + plane + band + corner

    def window_in(self, size: Size) -> Window:
        if self.window is not None:
            return self.window
        spans, axis = [range(length) for length in size], int(size[1] > size[0])
        if self.portion is not None:
            cut = 3 * size[axis] // 8 * 2  # at an even pixel, which keeps a mosaic's phase
            spans[axis] = spans[axis][:cut] if self.portion == "rest" else spans[axis][cut:]
        return spans[0], spans[1]


def read_sample(sample: Sample, reading: Reading, shorter_side: int | None = None) -> HeldImage:
    """Read it at its own size, with all its bands. It will be resized to `shorter_side`."""
    if sample.large_size:
        image = kept_open(sample, reading)
        raster = image.read(Region(sample.plane or 0, sample.window_in(sample.large_size)))
    elif sample.plane is not None and sample.half is None:
        image = kept_open(sample, reading)  # a volume is slow to open
        raster = image.read(Region(sample.plane))
        raster = raster.window(sample.window_in(raster.size))
    else:
        with opened_with_plane(sample, reading, shorter_side) as image, naming(sample.path):
            raster = halves(image.read(Region(sample.plane or 0)), sample)[sample.half or 0]
        raster = raster.window(sample.window_in(raster.size))
    return HeldImage(replace(image.header, size=raster.size, axes=()), raster, sample.path)


def sample_of_file(sample: Sample, reading: Reading) -> Raster:
    """Read the pixels by which `translate` decides for the whole file."""
    with open_sample(sample, reading) as image:
        return halves(image.overview, sample)[sample.half or 0]


def samples_in(folder: Path, paths: list[Path]) -> list[Sample]:
    """Make a sample of each image. A series that is alone in its folder takes that name."""
    samples, neighbours = [], Counter(path.parent for path in paths)
    for path in paths:
        is_alone = neighbours[path.parent] == 1 and path.is_file() and len(files_of(path)) > 1
        name = name_in(folder, path.parent / "series" if is_alone else path)
        for image in images_in(path):
            samples.append(
                Sample(path, name if image is None else f"{name}_{image + 1}", image=image)
            )
    return samples


def name_in(folder: Path, path: Path) -> str:
    name = path.relative_to(folder).with_name(split_name(path)[0] or path.name)
    return unicodedata.normalize("NFC", name.as_posix())


def planes_of(sample: Sample, reading: Reading, shorter_side: int | None = None) -> list[Sample]:
    """List a stack's planes. Any other file, readable or not, counts as one plain image."""
    with suppress(FileError):
        if sample.plane is not None:
            return [sample]
        if len(files := files_of(sample.path, sample.image, sample.channel_words)) > 1:
            sample = replace(sample, others=sum(x.stat().st_ctime_ns for x in files))
        if format_of(sample.path).holds_stacks:
            with open_sample(sample, reading, shorter_side) as image:
                by_window = image.is_large and sample.half is None and shorter_side is None
                sample = replace(sample, large_size=image.header.size if by_window else None)
                if image.header.planes > 1:
                    return [replace(sample, plane=n) for n in range(image.header.planes)]
    return [sample]


def fullest_windows(sample: Sample, reading: Reading) -> list[Window]:
    """Choose the windows of a large image that show most. Any other image has none."""
    if sample.large_size is None:
        return []
    rows, columns = sample.window_in(sample.large_size)
    spread = spread_windows((len(rows), len(columns)), HELD_OUT_SIDE, CANDIDATES_A_SIDE)
    windows = [(rows[r.start : r.stop], columns[c.start : c.stop]) for r, c in spread]
    try:
        fullest = by_content(
            windows, lambda x: read_sample(replace(sample, window=x), reading).raster
        )
    except FileError:  # reading it again will name it
        return windows[:1]
    return fullest[:HELD_OUT_WINDOWS]


def by_content(windows: list[Window], read: Callable[[Window], Raster]) -> list[Window]:
    """Sort windows by how much there is to see in them."""

    def content(window: Window) -> float:
        raster = read(window)
        spread = raster.pixels[::2, ::2].std((0, 1), np.float64).mean()
        return float(raster.full_mask.mean() * spread)

    return sorted(windows, key=lambda window: -content(window))


def halves(raster: Raster, sample: Sample) -> list[Raster]:
    """Split a joined image into its halves. Any other stays whole."""
    if sample.half is None:
        return [raster]
    if raster.size[1] < 2:
        raise PonomsError("too narrow to be a joined A|B image")
    return [raster.half(0), raster.half(1)]


def opened_with_plane(sample: Sample, reading: Reading, shorter_side: int | None) -> Image:
    image = open_sample(sample, reading, shorter_side)
    planes = image.header.planes
    if planes <= (sample.plane or 0) or (planes > 1 and sample.plane is None):
        image.close()
        many = f"it holds {planes} pages or frames, where one image is needed"
        raise FileError(sample.path, "it has lost some of its planes" if sample.plane else many)
    return image


def open_sample(sample: Sample, reading: Reading, shorter_side: int | None = None) -> Image:
    """Open its whole file, on the grid that it shares with its partner."""
    options = replace(reading.options(Limit(shorter_side=shorter_side)), image=sample.image)
    words = sample.channel_words or options.channel_words
    image = open_image(sample.path, replace(options, channel_words=words))
    if sample.band is not None:
        image = OneBand(image, sample.band)
    if isinstance(sample.reference_grid, Voxels):
        image = Resliced(image, sample.reference_grid)
    elif sample.reference_grid is not None:
        image = Regridded(image, sample.reference_grid)
    down, across = (sample.enlargement * zoom for zoom in sample.zoom)
    return image if down == across == 1 else Enlarged(image, (down, across), reading.labels)


def kept_open(sample: Sample, reading: Reading) -> Image:
    whole = replace(sample, portion=None, plane=None, window=None)
    with naming(sample.path):
        opener = _open_slides if sample.large_size else _open_stacks
        return opener(whole, reading, sample.path.stat().st_mtime_ns)


def _open_version(sample: Sample, reading: Reading, changed: int) -> Image:
    return open_sample(sample, reading)


_open_slides = lru_cache(MOST_OPEN_SLIDES)(_open_version)
_open_stacks = lru_cache(MOST_OPEN_STACKS)(_open_version)
