"""What a TIFF says besides its pixels, in each dialect: reading it, and stating it again."""

import logging
import math
import re
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import RESUNIT

from ponoms.basics.errors import PonomsError
from ponoms.media.damage import Damaged
from ponoms.media.grid import Grid, PixelSize, Quantity, position_beside, usual_name
from ponoms.media.image import Calibration, Header

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs every private tag

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
GDAL_TAG, NO_DATA_TAG = 42112, 42113
GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
RESOLUTION_UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
# Its schema knows no other names.
OME_LENGTHS = {"um": "µm", "inch": "in"} | {x: x for x in ("pm", "Å", "nm", "mm", "cm", "m", "km")}
OME_TIMES = {"us": "µs"} | {x: x for x in ("ns", "µs", "ms", "s", "min", "h", "d")}
NO_IMAGE = r"(?i)^(label|macro|thumbnail|overview)( image)?$"
STRAIGHT_LINE = 0  # among ImageJ's calibration functions
UNUSABLE = (LookupError, TypeError, ValueError, SyntaxError)

Dialect = Literal["plain", "imagej", "ome"]


@dataclass(frozen=True)
class TiffMetadata:
    dialect: Dialect = "plain"
    channel_axis: int | None = None  # if channels are pages: how many of the axes lie outside them
    fps: float | None = None  # at which ImageJ plays it
    plane_times: tuple[Quantity, ...] = ()  # where OME states them
    has_jpeg_tiles: bool = False
    geo_tags: tuple[tuple[Any, ...], ...] = ()  # of a file that GDAL could not read whole


def tiff_file(path: Path) -> tifffile.TiffFile:
    """A file of a set that OME or Micro-Manager has split up stands for itself alone."""
    with ExitStack() as opened:
        file = opened.enter_context(
            tifffile.TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False)
        )
        if not file.pages:
            raise Damaged
        # tifffile takes memory for each plane that OME claims, before it looks for any.
        for image in re.findall(r"<(?:\w+:)?Pixels\b[^>]*", file.ome_metadata or ""):
            require_room(file, math.prod(map(int, re.findall(r'Size[CZT]="(\d+)"', image))))
        opened.pop_all()
    return file


def ome_images(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Without a slide's label, macro picture and thumbnail."""
    main, *others = file.series
    if main.is_pyramidal and main.keyframe.is_tiled:
        others = [s for s in others if s.is_pyramidal or s.size >= main.size]
    return [main, *(s for s in others if not re.search(NO_IMAGE, s.name or ""))]


def require_room(file: tifffile.TiffFile, planes: int) -> None:
    """One file of a set can claim the planes of all, but not millions."""
    if planes > max(file.filehandle.size, 2**20):
        raise PonomsError(f"it claims {planes:,} planes, far more than it holds")


def declared_no_data(page: tifffile.TiffPage) -> float | None:
    text = page.tags.valueof(NO_DATA_TAG)
    return float(text.replace(",", ".")) if text else None


def geo_tags_of(page: tifffile.TiffPage) -> tuple[tuple[Any, ...], ...]:
    # tifffile reads text in any script, but writes more than ASCII only as bytes.
    return tuple(
        (t.code, t.dtype, t.count, t.value.encode() if isinstance(t.value, str) else t.value)
        for t in page.tags
        if t.code in GEO_TAGS
    )


def grid_of(
    file: tifffile.TiffFile, path: Path, x_step: float, y_step: float, image: int = 0
) -> Grid:
    """The steps are the size of a pixel of the chosen level, in those of level 0."""
    imagej, ome = file.imagej_metadata or {}, _ome_pixels(file, image)
    z_unit, t_unit = imagej.get("zunit", imagej.get("unit", "")), imagej.get("tunit", "s")
    return Grid(
        pixel_size_of(file, x_step, y_step, image),
        _stated(imagej, "spacing", z_unit) or _stated(ome, "PhysicalSizeZ", "um"),
        _stated(imagej, "finterval", t_unit) or _stated(ome, "TimeIncrement", "s"),
        position_beside(path),
    )


def pixel_size_of(
    file: tifffile.TiffFile, x_step: float, y_step: float, image: int = 0
) -> PixelSize | None:
    page, ome = file.pages.first, _ome_pixels(file, image)
    if stated := _stated(ome, "PhysicalSizeX", "um"):
        (x, unit), y = stated, (_stated(ome, "PhysicalSizeY", "um") or stated).value
    elif file.is_svs and (found := re.search(r"MPP = (\d+)[.,](\d+)", page.description)):
        x = y = float(".".join(found.groups()))
        unit = "um"
    elif "XResolution" in page.tags:
        x, y = (1 / count if count else 0 for count in page.resolution)
        unit = RESOLUTION_UNITS.get(page.resolutionunit, "")
        unit = (file.imagej_metadata or {}).get("unit") or unit
    else:
        return None
    is_measured = file.is_ome or file.is_imagej or file.is_svs
    return PixelSize.of(x * x_step, y * y_step, unit, is_measured)


def calibration_of(file: tifffile.TiffFile, channels: int) -> Calibration | None:
    imagej = file.imagej_metadata or {}
    with suppress(*UNUSABLE):
        if imagej["cf"] == STRAIGHT_LINE:
            scale, offset = float(imagej["c1"]), float(imagej["c0"])
            return Calibration((scale,) * channels, (offset,) * channels, imagej.get("vunit", ""))
    with suppress(*UNUSABLE):
        items = ElementTree.fromstring(file.pages.first.tags[GDAL_TAG].value)
        stated = {(item.get("role"), item.get("sample")): item.text or "" for item in items}
        scales, offsets = (
            tuple(float(stated.get((role, str(n)), neutral)) for n in range(channels))
            for role, neutral in (("scale", 1), ("offset", 0))
        )
        found = Calibration(scales, offsets, stated.get(("unittype", "0"), ""))
        return found if found.changes_numbers or found.unit else None
    return None


def gdal_description(calibration: Calibration) -> bytes:
    root = ElementTree.Element("GDALMetadata")
    for band, numbers in enumerate(zip(calibration.scale, calibration.offset, strict=True)):
        for role, value in zip(
            ("scale", "offset", "unittype"), (*numbers, calibration.unit), strict=True
        ):
            item = ElementTree.SubElement(
                root, "Item", name=role.upper(), sample=str(band), role=role
            )
            item.text = str(value)
    return bytes(ElementTree.tostring(root))


def channel_names_of(file: tifffile.TiffFile, channels: int, image: int) -> tuple[str, ...]:
    names = [(x or {}).get("Name") for x in _listed(_ome_pixels(file, image).get("Channel", []))]
    is_complete = len(names) == channels and all(name not in (None, "") for name in names)
    return tuple(map(str, names)) if is_complete else ()


def plane_times_of(file: tifffile.TiffFile, header: Header, image: int) -> tuple[Quantity, ...]:
    """Of each plane's first page."""
    stated = {
        tuple(page.get(f"The{axis.name}") for axis in header.axes): _stated(page, "DeltaT", "s")
        for page in _listed(_ome_pixels(file, image).get("Plane", []))[::-1]
    }
    indices = np.ndindex(*(axis.length for axis in header.axes)) if stated else ()
    times = [stated.get(index) for index in indices]
    return tuple(filter(None, times)) if all(times) else ()


def _ome_pixels(file: tifffile.TiffFile, image: int) -> dict[str, Any]:
    with suppress(*UNUSABLE):  # then the tags may say
        return _listed(tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"])[image]["Pixels"]
    return {}


def _listed(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [found]


def _stated(facts: dict[str, Any], name: str, unit: str) -> Quantity | None:
    with suppress(*UNUSABLE):
        return Quantity(float(facts[name]), usual_name(str(facts.get(f"{name}Unit", unit))))
    return None


def resolution_tags(size: PixelSize | None, dialect: Dialect) -> dict[str, Any]:
    if size is None:
        return {}
    unit = "inch" if size.unit == "inch" else "cm"
    if dialect != "imagej" and (counts := size.pixels_per(unit)):
        return {"resolution": counts, "resolutionunit": "inch" if unit == "inch" else "centimeter"}
    return {"resolution": (1 / size.x, 1 / size.y), "resolutionunit": "none"}


def ome_description(header: Header, page_times: list[Quantity]) -> dict[str, Any]:
    grid, size = header.grid, header.grid.pixel_size
    stated = {"PhysicalSizeZ": grid.slice_spacing, "TimeIncrement": grid.frame_interval}
    if size is not None:
        stated["PhysicalSizeX"] = Quantity(size.x, size.unit)
        stated["PhysicalSizeY"] = Quantity(size.y, size.unit)
    found: dict[str, Any] = {"UUID": uuid.uuid4().urn}  # tifffile's own holds the MAC address
    for name, quantity in stated.items():
        units = OME_TIMES if name == "TimeIncrement" else OME_LENGTHS
        if quantity and quantity.value > 0 and (unit := units.get(quantity.unit)):
            found |= {name: quantity.value, f"{name}Unit": unit}
    if page_times:
        values, names = zip(*page_times, strict=True)
        found["Plane"] = {"DeltaT": [*values], "DeltaTUnit": [*names]}
    if header.channel_names:
        found["Channel"] = {"Name": [*header.channel_names]}
    return found


def imagej_description(header: Header, fps: float | None) -> dict[str, Any]:
    grid = header.grid
    unit = grid.pixel_size.unit if grid.pixel_size else ""
    stated: dict[str, Any] = {"unit": unit, "fps": fps or ""}
    if spacing := grid.slice_spacing:
        stated |= {"spacing": spacing.value, "zunit": "" if spacing.unit == unit else spacing.unit}
    if step := grid.frame_interval:
        stated |= {"finterval": step.value, "tunit": "" if step.unit == "s" else step.unit}
    if (values := header.calibration) and values.is_uniform:
        stated |= {"cf": STRAIGHT_LINE, "c0": values.offset[0], "c1": values.scale[0]}
        stated["vunit"] = values.unit
    return {name: _in_ascii(value) for name, value in stated.items() if value != ""}


def _in_ascii(value: Any) -> Any:
    return value.encode("ascii", "backslashreplace").decode() if isinstance(value, str) else value
