"""Decoded and resized images, kept on disk so that memory does not grow with the data."""

import hashlib
import json
import mmap
import pickle
import threading
import weakref
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import FileError
from ponoms.basics.files import writable_cache_folder, write_atomically
from ponoms.data.cache_size import trim
from ponoms.data.domain import Domain
from ponoms.data.groups import content_hash
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample, halves, kept_open, opened_with_plane, read_sample
from ponoms.data.statistics import ImageFacts, measure, percentiles
from ponoms.data.value_range import Percentiles
from ponoms.media.damage import naming
from ponoms.media.image import Header, Region
from ponoms.media.raster import Raster, common_mask, full_scale, spread_windows, stacked
from ponoms.media.views import ReferenceGrid, Voxels

CACHE_VERSION = 8
PLAIN = Reading()
REMEMBERED_ENTRIES = 2**14
MEASURED_SIDE, MEASURED_A_SIDE = 256, 12  # the windows that stand for a large image


class ImageCache:
    """Entries are named for a file's path, size and change times, so a changed file misses."""

    def __init__(self, shorter_side: int | None) -> None:
        self.shorter_side = shorter_side
        self.folder = writable_cache_folder("images")
        self._locks: dict[Path, threading.Lock] = {}
        self._used: set[str] = set()
        # Not before, since a run reads all its images again and again.
        weakref.finalize(self, trim, self.folder, self._used)

    def facts(self, sample: Sample, reading: Reading = PLAIN) -> ImageFacts:
        entry = self._entry(sample, reading).with_suffix(".json")
        # All planes of a stack are stored at once, by the first thread to ask for one.
        with self._locks.setdefault(sample.path, threading.Lock()):
            try:
                facts = json.loads(entry.read_bytes())
            except (FileNotFoundError, ValueError):
                self._fill(sample, reading)
                facts = json.loads(entry.read_bytes())
        return ImageFacts(**facts[sample.half or 0])

    def domain_for(self, sample: Sample, domain: Domain) -> Domain:
        """Give the domain in which to read that sample."""
        if domain.normalise == "fixed":
            return domain
        facts = self.facts(sample, domain.reading)
        return domain.of_file(facts.dtype, facts.percentiles)

    def raster(self, sample: Sample, reading: Reading = PLAIN) -> Raster:
        if sample.repeats:
            return self._mean_of_repeats(sample, reading)
        if sample.large_size:
            with naming(sample.path):
                image = read_sample(sample, reading)
                return reading.chosen(image.raster, image.header)
        return _part(self._stored(sample, reading), sample)

    def rasters(self, samples: Sequence[Sample], readings: Sequence[Reading]) -> list[Raster]:
        """Read partners. The halves of a joined file are opened once."""
        sources = {(x.path, x.plane, y) for x, y in zip(samples, readings, strict=True)}
        if samples[0].half is None or len(sources) > 1:
            return [*map(self.raster, samples, readings)]
        stored = self._stored(samples[0], readings[0])
        return [_part(stored, sample) for sample in samples]

    def _mean_of_repeats(self, sample: Sample, reading: Reading) -> Raster:
        rasters, pixels = [], []
        for shot, gain, offset in sample.repeats:
            rasters.append(
                self.raster(replace(shot, portion=sample.portion, window=sample.window), reading)
            )
            pixels.append(gain * rasters[-1].pixels + offset)
        return Raster(np.mean(pixels, 0), mask=common_mask(*rasters))

    def _stored(self, sample: Sample, reading: Reading) -> list[Raster]:
        """Map an entry rather than read it, so that a crop of a large scene costs only the crop."""
        entry = self._entry(sample, reading)
        try:
            return _rasters(_mapped(entry))
        except (FileNotFoundError, ValueError, EOFError):
            self._fill(sample, reading)
            return _rasters(_mapped(entry))

    def _entry(self, sample: Sample, reading: Reading) -> Path:
        try:
            stat = sample.path.stat()
        except OSError as error:
            raise FileError.of(sample.path, error) from error
        version = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, sample.others
        key = (CACHE_VERSION, sample.path.absolute(), *version, sample.half is None, sample.plane)
        grid = sample.reference_grid and _digest(sample.reference_grid)
        view = (
            sample.image,
            sample.band,
            sample.channel_words,
            sample.enlargement,
            sample.zoom,
            grid,
            self.shorter_side,
            reading,
        )
        entry = _entry_in(self.folder, (*key, *view))
        self._used.add(entry.stem)
        return entry

    def _fill(self, sample: Sample, reading: Reading) -> None:
        if sample.large_size:
            self._store_facts(sample, reading, [_facts_of_windows(sample, reading)])
            return
        with opened_with_plane(sample, reading, self.shorter_side) as image:
            whole = image.overview
            with naming(sample.path):
                levels = [
                    percentiles(reading.chosen(x, image.header)) for x in halves(whole, sample)
                ]
            for number in range(image.header.planes):
                plane = replace(sample, plane=None if sample.plane is None else number)
                is_all = image.header.planes == 1 and not image.is_large
                raster = whole if is_all else image.read(Region(number))
                self._store(plane, reading, raster, image.header, levels)

    def _store(
        self,
        sample: Sample,
        reading: Reading,
        raster: Raster,
        header: Header,
        levels: list[Percentiles],
    ) -> None:
        with naming(sample.path):
            parts = [reading.chosen(half, header) for half in halves(raster, sample)]
        small, content = [x.at_scale(self.shorter_side, reading.labels) for x in parts], BytesIO()
        np.save(content, _record(small))
        write_atomically(self._entry(sample, reading), content.getvalue(), durable=False)
        scale = small[0].size[0] / raster.size[0]
        facts = [_facts(*x, header, reading, scale) for x in zip(parts, levels, strict=True)]
        self._store_facts(sample, reading, facts)

    def _store_facts(self, sample: Sample, reading: Reading, facts: list[ImageFacts]) -> None:
        entry = self._entry(sample, reading).with_suffix(".json")
        write_atomically(entry, json.dumps([*map(asdict, facts)]), durable=False)


def _facts(
    raster: Raster, levels: Percentiles, header: Header, reading: Reading, scale: float = 1
) -> ImageFacts:
    facts = measure(raster, header.is_rgb and reading.bands is None)
    metres = header.grid.pixel_metres
    return replace(
        facts,
        file_bands=header.channels,
        pixel_size=metres and [length / scale for length in metres],
        percentiles=levels,
        planes=header.planes,
        is_volume=header.grid.volume is not None,
        content_hash=content_hash(raster),
        storage=_storage(header, reading),
        scan=header.scan and [*header.scan],
        alpha=None if raster.alpha is None else _kind_of(raster.alpha),
    )


def _storage(header: Header, reading: Reading) -> list[Any] | None:
    if header.calibration is None:
        return None
    scale, offset, unit = header.calibration
    chosen = reading.channels_of(header) or range(header.channels)
    return [header.dtype, [scale[n] for n in chosen], [offset[n] for n in chosen], unit]


def _kind_of(alpha: np.ndarray) -> str:
    return "transparency" if alpha.max() == full_scale(alpha.dtype)[1] else "never opaque"


def _facts_of_windows(sample: Sample, reading: Reading) -> ImageFacts:
    image = kept_open(sample, reading)
    height, width = size = image.header.size
    windows = spread_windows(size, MEASURED_SIDE, MEASURED_A_SIDE)
    parts = [image.read(Region(sample.plane or 0, window)) for window in windows]
    together = stacked(parts)
    if parts[0].alpha is not None:
        together = replace(
            together, alpha=np.vstack([x.alpha for x in parts if x.alpha is not None])
        )
    with naming(sample.path):
        levels = percentiles(reading.chosen(image.overview, image.header))
        facts = _facts(reading.chosen(together, image.header), levels, image.header, reading)
    share = facts.data_share * (1 if together.mask is None else 0.999)  # some may lie elsewhere
    return replace(facts, height=height, width=width, data_share=share)


def _record(parts: list[Raster]) -> np.ndarray:
    """Pack them as parts × layers × height × width × bands; a second layer is the mask."""
    has_mask = any(x.mask is not None for x in parts)
    layers = [
        [x.pixels, x.full_mask[..., None] * np.ones_like(x.pixels)] if has_mask else [x.pixels]
        for x in parts
    ]
    return np.array(layers)


def _rasters(record: np.ndarray) -> list[Raster]:
    return [Raster(x[0], mask=x[1, ..., 0] if len(x) > 1 else None) for x in record]


@lru_cache(REMEMBERED_ENTRIES)
def _digest(grid: ReferenceGrid | Voxels) -> str:
    return hashlib.sha256(pickle.dumps(grid)).hexdigest()


# Naming an entry and parsing its header take longer than cropping it.
@lru_cache(REMEMBERED_ENTRIES)
def _entry_in(folder: Path, key: tuple[object, ...]) -> Path:
    return folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npy"


@lru_cache(REMEMBERED_ENTRIES)
def _header(entry: Path) -> tuple[tuple[int, ...], np.dtype, int, tuple[int, ...]]:
    array = np.load(entry, mmap_mode="r")
    return array.shape, array.dtype, array.offset, array.strides


def _mapped(entry: Path) -> np.ndarray:
    shape, dtype, offset, strides = _header(entry)
    with entry.open("rb", buffering=0) as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, content, offset, strides)


def _part(stored: list[Raster], sample: Sample) -> Raster:
    raster = stored[sample.half or 0]
    return (
        raster.window(sample.window_in(raster.size)) if sample.portion or sample.window else raster
    )
