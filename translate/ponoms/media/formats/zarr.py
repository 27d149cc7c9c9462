"""OME-Zarr 0.4 and 0.5, through zarr."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.array import ArrayImage, in_ome_axes
from ponoms.media.format import Format
from ponoms.media.grid import Grid, PixelSize, Quantity, usual_name
from ponoms.media.image import MOST_MEGAPIXELS_HELD, Header, Image, ReadOptions, megapixels
from ponoms.media.listings import Listing
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import full_scale
from ponoms.media.tiles import Tile, in_pyramid, pyramid_sizes

MARKS = ("zarr.json", ".zgroup", ".zarray")
CHUNK = 512
DEEPEST = 3  # a plate, of rows, of wells, of fields
TYPES = {"T": "time", "C": "channel"}  # the others are space
UNITS = {"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter"}
UNITS |= {"m": "meter", "inch": "inch", "ms": "millisecond", "s": "second", "min": "minute"}
UNITS |= {"h": "hour", "d": "day", "pm": "picometer", "Å": "angstrom", "km": "kilometer"}
COLOURS = ("FF0000", "00FF00", "0000FF")


class StatedAxis(NamedTuple):
    length: int
    scale: float
    origin: float
    unit: str | None


class ZarrMetadata(NamedTuple):
    version: int  # of Zarr itself: 2 for OME's 0.4, and 3 for 0.5
    axes: dict[str, "StatedAxis"]


def _stated(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _images_in(group: Any, depth: int = DEEPEST) -> list[Any]:
    """An image's own labels are none."""
    if "multiscales" in _stated(group):
        return [group]
    inner = sorted(group.groups(), key=lambda x: (len(x[0]), x[0])) if depth else []
    return [image for _, child in inner for image in _images_in(child, depth - 1)]


@Listing
def _images(path: Path) -> list[Any]:
    import zarr  # slow to import

    root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if not isinstance(root, zarr.Group) or not (images := _images_in(root)):
        raise PonomsError("it is not OME-Zarr, so it does not state its axes")
    return images


class Zarr(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        is_marked = any(os.path.exists(path / name) for name in MARKS)  # noqa: PTH110
        return is_marked or path.name.lower().endswith(self.suffixes)

    def count_images(self, path: Path) -> int:
        _images.forget()
        return len(_images(path))

    def files_of(self, path: Path, image: int | None = None) -> list[Path]:
        return super().files_of(path if image is None else path / _images(path)[image].path)

    def open(self, path: Path, options: ReadOptions) -> Image:
        images = _images(path)
        group = images[options.image_among(len(images))]
        pyramid, channels = _stated(group)["multiscales"][0], _stated(group).get("omero", {})
        level = pyramid["datasets"][options.level_among(len(pyramid["datasets"]))]
        array, axes = group[level["path"]], [axis["name"].upper() for axis in pyramid["axes"]]
        scale, origin = np.ones(len(axes)), np.zeros(len(axes))
        for change in level["coordinateTransformations"] + pyramid.get(
            "coordinateTransformations", []
        ):
            factor = np.array(change.get("scale", 1))
            scale, origin = scale * factor, origin * factor + change.get("translation", 0)
        steps = {
            name: Quantity(float(step), usual_name(axis["unit"]))
            for name, axis, step in zip(axes, pyramid["axes"], scale, strict=True)
            if "unit" in axis
        }
        size = None
        if "X" in steps and "Y" in steps:
            size = PixelSize.of(steps["X"].value, steps["Y"].value, steps["X"].unit, True)
        names = tuple(str(x.get("label") or "") for x in channels.get("channels", []))
        lengths, chunks = (dict(zip(axes, x, strict=True)) for x in (array.shape, array.chunks))
        colours = tuple(x.get("color", "").upper() for x in channels.get("channels", []))
        units = [axis.get("unit") for axis in pyramid["axes"]]
        stated = map(StatedAxis, array.shape, scale.tolist(), origin.tolist(), units)
        stated_axes = dict(zip(axes, stated, strict=True))
        facts = {
            "is_rgb": colours == COLOURS and array.dtype == np.uint8,
            "is_scene": megapixels((lengths["Y"], lengths["X"]), lengths.get("C", 1))
            > MOST_MEGAPIXELS_HELD,
            "no_data": array.attrs.get("_FillValue"),
            "channel_names": names if all(names) and len(names) == lengths.get("C", 1) else (),
            "grid": Grid(size, steps.get("Z"), steps.get("T")),
            "metadata": ZarrMetadata(array.metadata.zarr_format, stated_axes),
        }
        # A chunk is decoded whole, whatever part of it is wanted.
        options.limit.check(
            path, (chunks["Y"], chunks["X"]), math.prod(chunks[x] for x in axes if x not in "YX")
        )
        block = chunks["Y"], chunks["X"]
        return ArrayImage(path, array, axes, self.name, options.limit, block, **facts)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        import zarr

        own = header.metadata if isinstance(header.metadata, ZarrMetadata) else ZarrMetadata(3, {})
        planes = dict(
            in_ome_axes(
                [
                    x._replace(name="Z") if x.name in "IQ" and len(header.axes) == 1 else x
                    for x in header.axes
                ]
            )
        )
        axes = [name for name in "TCZYX" if name in planes or name in "CYX"]
        sizes = pyramid_sizes(header.size, CHUNK)
        stated = _description(header, axes, len(sizes), own)
        attributes = {"ome": stated | {"version": "0.5"}} if own.version == 3 else stated
        group: Any = zarr.create_group(path, zarr_format=own.version, attributes=attributes)  # type: ignore[arg-type]
        options: dict[str, Any] = {"dimension_names": [name.lower() for name in axes]}
        if own.version == 2:
            options = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
        if header.no_data is not None and not np.isnan(header.no_data):
            options["attributes"] = {"_FillValue": header.no_data}
        arrays = []
        for level, size in enumerate(sizes):
            lengths = planes | {"C": header.channels, "Y": size[0], "X": size[1]}
            chunks = [min(lengths[name], CHUNK) if name in "YX" else 1 for name in axes]
            form = {
                "shape": [lengths[name] for name in axes],
                "chunks": chunks,
                "dtype": header.dtype,
            }
            arrays.append(group.create_array(str(level), **form, **options))
        for level, (raster, plane, (top, left)) in in_pyramid(
            tiles, (CHUNK, CHUNK), sizes, header.is_labels
        ):
            place = np.unravel_index(plane, [*planes.values()]) if planes else ()
            index: dict[str, Any] = dict(zip(planes, map(int, place), strict=True))
            index |= {
                "C": slice(None),
                "Y": slice(top, top + CHUNK),
                "X": slice(left, left + CHUNK),
            }
            pixels = with_no_data_marked(raster, header.no_data).pixels
            arrays[level][tuple(index[name] for name in axes)] = np.moveaxis(pixels, 2, 0)


def _axes_of(header: Header, own: ZarrMetadata) -> dict[str, StatedAxis]:
    """Give the input's own scales, whatever their units, or else those of its grid."""
    grid, size = header.grid, header.grid.pixel_size
    steps = {"T": grid.frame_interval, "Z": grid.slice_spacing}
    if size and grid.metres_per_pixel:
        steps |= {"Y": Quantity(size.y, size.unit), "X": Quantity(size.x, size.unit)}
    axes = dict.fromkeys("TCZYX", StatedAxis(1, 1.0, 0.0, None))
    for name, step in steps.items():
        if step and step.unit in UNITS:
            axes[name] = StatedAxis(1, step.value, 0.0, UNITS[step.unit])
    axes |= own.axes
    for name, length in zip("YX", header.size, strict=True) if own.axes else ():
        stated = axes[name]
        scale = stated.scale / max(length / stated.length, 1)  # an output may be enlarged
        axes[name] = stated._replace(scale=scale, origin=stated.origin + (scale - stated.scale) / 2)
    return axes


def _description(header: Header, axes: list[str], levels: int, own: ZarrMetadata) -> dict[str, Any]:
    stated, datasets = _axes_of(header, own), []
    for level in range(levels):
        first = np.array([stated[name].scale for name in axes])
        scale = first * [2**level if name in "YX" else 1 for name in axes]
        origin = (scale - first) / 2 + [stated[name].origin for name in axes]
        changes = [
            {"type": "scale", "scale": scale.tolist()},
            {"type": "translation", "translation": origin.tolist()},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": changes})
    named = [
        {"name": name.lower(), "type": TYPES.get(name, "space")}
        | ({"unit": stated[name].unit} if stated[name].unit else {})
        for name in axes
    ]
    low, high = header.limits or full_scale(header.dtype)
    channels = [
        {
            "label": header.channel_names[n] if header.channel_names else "",
            "color": COLOURS[n] if header.is_rgb and header.channels == 3 else "FFFFFF",
            "window": {"min": low, "max": high, "start": low, "end": high},
            "active": True,
        }
        for n in range(header.channels)
    ]
    pyramid = {"axes": named, "datasets": datasets} | (
        {"version": "0.4"} if own.version == 2 else {}
    )
    return {"multiscales": [pyramid], "omero": {"channels": channels}}


FORMAT = Zarr(
    "zarr",
    (".ome.zarr", ".zarr"),
    holds_stacks=True,
    holds_marker=True,
    takes_tiles=True,
    needs_suffix=False,
    is_folder=True,
)
