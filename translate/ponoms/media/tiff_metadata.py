"""What a TIFF says of its pixel size, its place, its planes and its gaps."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from tifffile import RESUNIT

from ponoms.media.map_tags import MAP_TAGS, MapTags
from ponoms.media.placement import Dialect, PixelSize, Placement, Quantity, Series, usual_name

NO_DATA_TAG = 42113
UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
UNUSABLE = (LookupError, TypeError, ValueError, SyntaxError)


def declared_no_data(page: tifffile.TiffPage) -> float | None:
    text = page.tags.valueof(NO_DATA_TAG)
    return float(text.replace(",", ".")) if text else None


def placement_of(file: tifffile.TiffFile, page: tifffile.TiffPage, series: Series) -> Placement:
    dialect: Dialect = "ome" if file.is_ome else "imagej" if file.is_imagej else "plain"
    imagej, ome = file.imagej_metadata or {}, _ome_pixels(file)
    units = {"zunit": imagej.get("unit", ""), "tunit": "s"} | imagej
    series = replace(
        series,
        spacing=_stated(imagej, "spacing", units["zunit"]) or _stated(ome, "PhysicalSizeZ", "um"),
        interval=_stated(imagej, "finterval", units["tunit"]) or _stated(ome, "TimeIncrement", "s"),
        fps=imagej.get("fps"),
        times=_times(ome, series),
    )
    return Placement(_pixel_size(file, page, ome), dialect, _map_tags(page), series=series)


def _map_tags(page: tifffile.TiffPage) -> MapTags:
    # tifffile reads text in any script, but writes more than ASCII only as bytes.
    return tuple(
        (t.code, t.dtype, t.count, t.value.encode() if isinstance(t.value, str) else t.value)
        for t in page.tags
        if t.code in MAP_TAGS
    )


def _ome_pixels(file: tifffile.TiffFile) -> dict[str, Any]:
    with suppress(*UNUSABLE):  # then the tags may say
        return _listed(tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"])[0]["Pixels"]
    return {}


def _listed(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [found]


def _stated(facts: dict[str, Any], name: str, unit: str) -> Quantity | None:
    with suppress(*UNUSABLE):
        return float(facts[name]), usual_name(str(facts.get(f"{name}Unit", unit)))
    return None


def _times(ome: dict[str, Any], series: Series) -> tuple[Quantity, ...]:
    """Of each frame's first page."""
    planes = {
        tuple(plane.get(f"The{axis}") for axis in series.axes): _stated(plane, "DeltaT", "s")
        for plane in _listed(ome.get("Plane", []))[::-1]
    }
    times = [planes.get(index) for index in np.ndindex(series.shape)] if planes else []
    return tuple(filter(None, times)) if all(times) else ()


def _pixel_size(
    file: tifffile.TiffFile, page: tifffile.TiffPage, ome: dict[str, Any]
) -> PixelSize | None:
    if x := _stated(ome, "PhysicalSizeX", "um"):
        return PixelSize.of(x[0], (_stated(ome, "PhysicalSizeY", "um") or x)[0], x[1])
    if file.is_svs and (found := re.search(r"MPP = (\d+)[.,](\d+)", page.description)):
        microns = float(".".join(found.groups()))
        return PixelSize.of(microns, microns, "um")
    if "XResolution" not in page.tags:
        return None
    unit = (file.imagej_metadata or {}).get("unit") or UNITS.get(page.resolutionunit, "")
    width, height = (1 / count if count else 0 for count in page.resolution)
    return PixelSize.of(width, height, unit)
