"""Writing TIFF files, in the dialect that the input came in."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ponoms.media.picture import Picture
from ponoms.media.placement import PixelSize
from ponoms.media.tiff import NO_DATA_TAG

IMAGEJ_DEPTHS = ("uint8", "uint16", "int16", "float32")
OME_DEPTHS = (*IMAGEJ_DEPTHS, "int8", "int32", "uint32", "float64")
OME_UNITS = {"um": "µm", "inch": "in"}


def write_tiff(path: Path, picture: Picture) -> None:
    """`picture` has its gaps marked already."""
    pixels, place = picture.pixels, picture.placement
    rgb = picture.colour and picture.bands == 3
    needs_mask = picture.valid is not None and picture.no_data is None
    tags = [*place.map_tags]
    if picture.no_data is not None:
        tags.append((NO_DATA_TAG, "s", 0, f"{picture.no_data:.17g}"))
    options: dict[str, Any] = {"compression": "zlib", "extratags": tags}
    options["photometric"] = "rgb" if rgb else "minisblack"

    large, depth = pixels.nbytes > 3.5e9, pixels.dtype.name
    # Neither microscopy dialect has alpha or masks, and ImageJ's lacks deep colour and large files.
    suits = not needs_mask and picture.alpha is None and depth in OME_DEPTHS
    dialect = place.dialect if suits and place.dialect in ("imagej", "ome") else "plain"
    if dialect == "imagej" and (large or depth not in (["uint8"] if rgb else IMAGEJ_DEPTHS)):
        dialect = "ome"
    if dialect == "plain":
        extras = ["unspecified"] * (picture.bands - (3 if rgb else 1))
        if picture.alpha is not None:
            pixels, extras = np.dstack([pixels, picture.alpha]), [*extras, "unassalpha"]
        options |= {
            "metadata": None,
            "extrasamples": extras or None,
            **_resolution(place.pixel_size),
        }
        options["planarconfig"] = "contig" if pixels.shape[2] > 1 else None
        pixels = pixels if pixels.shape[2] > 1 else pixels[..., 0]
    else:
        options |= _calibration(place.pixel_size, dialect, "YXS" if rgb else "CYX")
        pixels = pixels if rgb else np.moveaxis(pixels, 2, 0)

    with tifffile.TiffWriter(
        path, bigtiff=large, imagej=dialect == "imagej", ome=dialect == "ome"
    ) as file:
        file.write(pixels, **options)
        if needs_mask:
            file.write(
                picture.valid, photometric="mask", subfiletype=4, compression="zlib", metadata=None
            )


def _resolution(size: PixelSize | None) -> dict[str, Any]:
    if size is None:
        return {}
    unit = "inch" if size.unit == "inch" else "cm"
    if counts := size.pixels_per(unit):
        return {"resolution": counts, "resolutionunit": "inch" if unit == "inch" else "centimeter"}
    return {"resolution": (1 / size.x, 1 / size.y), "resolutionunit": "none"}


def _calibration(size: PixelSize | None, dialect: str, axes: str) -> dict[str, Any]:
    if size is None or not size.unit:
        return {"metadata": {"axes": axes}}
    if dialect == "imagej":
        unit = size.unit.encode("ascii", "backslashreplace").decode()
        return {"metadata": {"axes": axes, "unit": unit}, "resolution": (1 / size.x, 1 / size.y)}
    unit = OME_UNITS.get(size.unit, size.unit)
    stated = {"PhysicalSizeX": size.x, "PhysicalSizeY": size.y}
    return {"metadata": {"axes": axes} | stated | {f"{name}Unit": unit for name in stated}}
