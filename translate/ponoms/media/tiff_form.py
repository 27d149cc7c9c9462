"""The form of an output TIFF, in the input's dialect, and a file of that form with no pixels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tifffile

from ponoms.media.picture import Size
from ponoms.media.pieces import Piece
from ponoms.media.placement import PixelSize, Placement
from ponoms.media.tiff_metadata import NO_DATA_TAG

IMAGEJ_DEPTHS = ("uint8", "uint16", "int16", "float32")
OME_DEPTHS = (*IMAGEJ_DEPTHS, "int8", "int32", "uint32", "float64")
OME_UNITS = {"um": "µm", "inch": "in", "sec": "s", "msec": "ms", "hr": "h"}
TILE = 256
MOST_BYTES = 3e9  # before compression and overviews, in a file that is not a BigTIFF


@dataclass(frozen=True)
class TiffForm:
    first: Piece
    dialect: str
    rgb: bool
    has_mask: bool
    is_large: bool

    @staticmethod
    def of(first: Piece) -> "TiffForm":
        picture = first.picture
        place, depth = picture.placement, picture.pixels.dtype
        rgb = picture.colour and picture.bands == 3
        values = place.series.count * math.prod(first.frame_size) * (picture.bands + 1)
        is_large = values * depth.itemsize > MOST_BYTES
        has_gaps = picture.valid is not None and (bool(place.map_tags) or not picture.valid.all())
        has_mask = has_gaps and picture.no_data is None and place.series.count == 1
        # Neither microscopy dialect has masks, and ImageJ's lacks alpha, deep colour, large files.
        suits = not has_mask and depth.name in OME_DEPTHS and not place.map_tags
        suits &= picture.alpha is None or rgb
        dialect = place.dialect if suits and place.dialect in ("imagej", "ome") else "plain"
        fits = depth.name in (["uint8"] if rgb else IMAGEJ_DEPTHS) and picture.alpha is None
        if dialect == "imagej" and (is_large or not fits):
            dialect = "ome"
        return TiffForm(first, dialect, rgb, has_mask, is_large)

    @property
    def place(self) -> Placement:
        return self.first.picture.placement

    @property
    def bands_are_pages(self) -> bool:
        paged = self.dialect != "plain" or "C" in self.place.series.axes
        return paged and not self.rgb and self.first.picture.alpha is None

    @property
    def page_axes(self) -> tuple[str, tuple[int, ...]]:
        """Always with C."""
        series = self.place.series
        axes, shape = series.axes, [*series.shape]
        if "C" not in axes:
            axes, shape = axes + "C", [*shape, 1]
        shape[axes.index("C")] = self.first.picture.bands if self.bands_are_pages else 1
        return axes, tuple(shape)

    @property
    def is_jpeg(self) -> bool:
        picture = self.first.picture
        exact = picture.labels or picture.alpha is not None or picture.no_data is not None
        return self.place.lossy and self.rgb and picture.pixels.dtype == "uint8" and not exact

    @property
    def level_sizes(self) -> list[Size]:
        sizes = [self.first.frame_size]
        nested = self.dialect == "ome" or math.prod(self.page_axes[1]) == 1
        while self.place.pyramid and nested and max(sizes[-1]) > TILE:
            sizes.append((-(-sizes[-1][0] // 2), -(-sizes[-1][1] // 2)))
        return sizes

    @property
    def segment(self) -> Size:
        """A tile, or a strip."""
        return TILE, TILE if self.place.pyramid else self.first.frame_size[1]

    def grid(self, size: Size) -> Size:
        return -(-size[0] // self.segment[0]), -(-size[1] // self.segment[1])

    def write_empty(self, path: Path) -> None:
        """Each level's pages and then its mask, with no pixels yet."""
        sizes, ome, imagej = self.level_sizes, self.dialect == "ome", self.dialect == "imagej"
        leading = [(axis, n) for axis, n in zip(*self.page_axes, strict=True) if n > 1]
        lengths, samples = [n for _, n in leading], [self._samples] * (self._samples > 1)
        axes = "".join(axis for axis, _ in leading) + "YX" + "S" * len(samples)
        first = self._tags(axes) | {"subifds": len(sizes) - 1 if ome else None}
        reduced = {"subfiletype": 1, "metadata": None, "extratags": self._no_data_tags()}
        with tifffile.TiffWriter(path, bigtiff=self.is_large, imagej=imagej, ome=ome) as file:
            for level, size in enumerate(sizes):
                empty, tags = [b""] * math.prod(self.grid(size)), reduced if level else first
                shape = (*lengths, *size, *samples)
                file.write(iter(empty * math.prod(lengths)), shape=shape, **self._storage() | tags)
                if self.has_mask:
                    file.write(iter(empty), shape=size, **self._mask_storage(level))

    @property
    def _samples(self) -> int:
        picture = self.first.picture
        return 1 if self.bands_are_pages else picture.bands + (picture.alpha is not None)

    def _storage(self) -> dict[str, Any]:
        extras = ["unspecified"] * (self._samples - (3 if self.rgb else 1))
        if self.first.picture.alpha is not None:
            extras[-1] = "unassalpha"
        return self._segments() | {
            "dtype": self.first.picture.pixels.dtype,
            "compression": "jpeg" if self.is_jpeg else "zlib",
            "photometric": "rgb" if self.rgb else "minisblack",
            "planarconfig": "contig" if self._samples > 1 else None,
            "extrasamples": extras or None,
        }

    def _mask_storage(self, level: int) -> dict[str, Any]:
        kind = {"photometric": "mask", "subfiletype": 4 + bool(level), "metadata": None}
        return self._segments() | kind | {"dtype": bool, "compression": "zlib"}

    def _segments(self) -> dict[str, Any]:
        return {"tile": self.segment} if self.place.pyramid else {"rowsperstrip": TILE}

    def _no_data_tags(self) -> list[tuple[Any, ...]]:
        marker = self.first.picture.no_data
        return [] if marker is None else [(NO_DATA_TAG, "s", 0, f"{marker:.17g}")]

    def _tags(self, axes: str) -> dict[str, Any]:
        place, size = self.place, self.place.pixel_size
        tags = {"extratags": [*place.map_tags, *self._no_data_tags()]} | _resolution(size)
        if self.dialect == "plain":
            return tags | {"metadata": {"axes": axes} if {*axes} - {*"IYXS"} else None}
        if self.dialect == "ome":
            return tags | {"metadata": {"axes": axes} | self._ome_calibration()}
        if size is not None:
            tags |= {"resolution": (1 / size.x, 1 / size.y), "resolutionunit": "none"}
        return tags | {"metadata": {"axes": axes} | _imagej_calibration(place)}

    def _ome_calibration(self) -> dict[str, Any]:
        size, series = self.place.pixel_size, self.place.series
        stated = {"PhysicalSizeZ": series.spacing, "TimeIncrement": series.interval}
        if size is not None:
            stated |= {"PhysicalSizeX": (size.x, size.unit), "PhysicalSizeY": (size.y, size.unit)}
        found: dict[str, Any] = {}
        for name, quantity in stated.items():
            if quantity and quantity[1]:
                found |= {name: quantity[0], f"{name}Unit": OME_UNITS.get(quantity[1], quantity[1])}
        if series.times:
            pages = {page: time for n, time in enumerate(series.times) for page in self.pages_of(n)}
            values, units = zip(*(pages[page] for page in sorted(pages)), strict=True)
            found["Plane"] = {"DeltaT": [*values], "DeltaTUnit": [*units]}
        return found

    def pages_of(self, frame: int) -> range:
        """The pages that hold its bands."""
        axes, shape = self.page_axes
        bands, step = shape[axes.index("C")], math.prod(shape[axes.index("C") + 1 :])
        first = frame // step * bands * step + frame % step
        return range(first, first + bands * step, step)


def _resolution(size: PixelSize | None) -> dict[str, Any]:
    if size is None:
        return {}
    unit = "inch" if size.unit == "inch" else "cm"
    if counts := size.pixels_per(unit):
        return {"resolution": counts, "resolutionunit": "inch" if unit == "inch" else "centimeter"}
    return {"resolution": (1 / size.x, 1 / size.y), "resolutionunit": "none"}


def _imagej_calibration(place: Placement) -> dict[str, Any]:
    stated: dict[str, Any] = {"unit": place.pixel_size.unit if place.pixel_size else ""}
    stated["fps"] = place.series.fps or ""
    for name, unit, quantity in (
        ("spacing", "zunit", place.series.spacing),
        ("finterval", "tunit", place.series.interval),
    ):
        if quantity:
            stated |= {
                name: quantity[0],
                unit: "" if quantity[1] in ("s", stated["unit"]) else quantity[1],
            }
    return {
        name: value.encode("ascii", "backslashreplace").decode()
        if isinstance(value, str)
        else value
        for name, value in stated.items()
        if value != ""
    }
