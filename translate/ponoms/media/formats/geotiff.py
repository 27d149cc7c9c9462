"""TIFF files with a map position or a mask, through GDAL."""

import base64
import math
import os
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from ponoms.basics.errors import PonomsError
from ponoms.media.colour import in_srgb, unpremultiplied
from ponoms.media.damage import Damaged
from ponoms.media.formats import tiff
from ponoms.media.formats.tiff.metadata import GEO_TAGS, TiffMetadata, pixel_size_of, tiff_file
from ponoms.media.formats.tiff.pixels import ends_a_jpeg, palette_of
from ponoms.media.grid import Grid, MapPosition, position_beside
from ponoms.media.image import Calibration, Header, Image, ReadOptions
from ponoms.media.no_data import with_no_data_marked
from ponoms.media.raster import Raster, Window
from ponoms.media.tiles import Tile, in_blocks, pyramid_sizes

BLOCK = 256
ICC_TAG = "SOURCE_ICC_PROFILE"
CACHE_BYTES = 64 * 2**20  # GDAL would take a twentieth of the machine's memory
METRES_IN_A_DEGREE = 111_320
# Files of other kinds go to the plain reader, which hands their map tags on as they are.
PHOTOMETRICS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.YCBCR)
LACKING_CODECS = {codec for codec in COMPRESSION if "2000" in codec.name or "JPEGX" in codec.name}


class GeoTiffMetadata(NamedTuple):
    area_or_point: str  # whether a value stands for a pixel's area, or for its centre


def _dataset(path: Path, mode: str = "r", **options: Any) -> Any:
    import rasterio  # slow to import

    rasterio.env.set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(path.absolute(), mode, driver="GTiff", **options)


class Map(Image):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        with _dataset(path) as full:
            if full.tags(ns="OVERVIEWS"):  # GDAL would open it, wherever it is
                raise PonomsError("it takes its overviews from another file; build them anew")
            level = options.level_among(1 + len(full.overviews(1)))
            tags, self.structure = full.tags(), full.tags(ns="IMAGE_STRUCTURE")
            self.profile = base64.b64decode(full.tags(ns="COLOR_PROFILE").get(ICC_TAG, ""))
            self.kinds = [kind.name for kind in full.colorinterp]
            has_alpha = "alpha" in self.kinds and options.least_channels != full.count
            self.alpha = self.kinds.index("alpha") if has_alpha else None
            self.has_own_mask = [x.name for x in full.mask_flag_enums[0]] == ["per_dataset"]
            self.marker, full_size = full.nodata, full.shape
            bands = [n for n in range(full.count) if n != self.alpha]
            calibration, names = _calibration(full, bands), [full.descriptions[n] for n in bands]
        with tiff_file(path) as file:
            _require_whole_jpegs(file.pages.first)
            palette = palette_of(file.pages.first)
            stated_size = pixel_size_of(file, 1, 1)
        self.palette = None if options.codes else palette  # through which it is read
        self.dataset = _dataset(path, "r", **({"overview_level": level - 1} if level else {}))
        self.lock = threading.Lock()  # a data set serves one thread at a time
        is_palette, position = self.palette is not None, _position(self.dataset, path)
        header = Header(
            "tiff",
            self.dataset.shape,
            3 if is_palette else len(bands),
            "uint8" if is_palette else self.dataset.dtypes[0],
            is_rgb=self.kinds[0] == "red" or is_palette,
            is_scene=position is not None or self.dataset.profile["tiled"],
            no_data=None if is_palette else self.marker,
            has_mask=self.has_own_mask or has_alpha or (is_palette and self.marker is not None),
            calibration=calibration,
            channel_names=tuple(names) if all(names) and not is_palette else (),
            grid=replace(
                Grid(stated_size).scaled(full_size[1] / self.dataset.width), position=position
            ),
            palette=tuple(map(tuple, palette.tolist()))
            if options.codes and palette is not None
            else None,
            metadata=GeoTiffMetadata(tags.get("AREA_OR_POINT", "Area")),
        )
        super().__init__(path, header, options.limit, self.dataset.block_shapes[0])

    def _read(self, plane: int, window: Window) -> Raster:
        spans = tuple((span.start, span.stop) for span in window)
        with self.lock:
            samples = np.moveaxis(self.dataset.read(window=spans), 0, 2)
            mask = self.dataset.read_masks(1, window=spans) > 0 if self.has_own_mask else None
        alpha = None
        if self.alpha is not None:
            alpha, samples = samples[..., self.alpha], np.delete(samples, self.alpha, 2)
            if self.structure.get("ALPHA") == "PREMULTIPLIED":
                samples = unpremultiplied(samples, alpha)
            mask = alpha > 0 if mask is None else mask
        if self.palette is not None:
            if self.marker is not None:
                mask = samples[..., 0] != self.marker
            return Raster(self.palette[samples[..., 0]], alpha, mask)
        if self.header.is_rgb and self.header.channels == 3:
            samples = in_srgb(samples, self.profile)
        return Raster(samples, alpha, mask)

    def close(self) -> None:
        self.dataset.close()


def _require_whole_jpegs(page: TiffPage) -> None:
    file, segments = page.parent.filehandle, zip(page.dataoffsets, page.databytecounts, strict=True)
    for offset, length in segments if page.compression == COMPRESSION.JPEG else ():
        file.seek(offset + max(length - 64, 0))
        if length and not ends_a_jpeg(file.read(min(length, 64))):
            raise Damaged


def _calibration(dataset: Any, bands: list[int]) -> Calibration | None:
    scale, offset = (tuple(x[n] for n in bands) for x in (dataset.scales, dataset.offsets))
    unit = dataset.units[0] or ""
    found = Calibration(scale, offset, unit)
    return found if unit or found.changes_numbers else None


def _position(dataset: Any, path: Path) -> MapPosition | None:
    points, crs_of_points = dataset.gcps
    crs, beside = dataset.crs or crs_of_points, position_beside(path)
    transform = None if dataset.transform.is_identity else dataset.transform
    if not (crs or transform or points or dataset.rpcs or beside):
        return None
    return MapPosition(
        crs.to_wkt() if crs else beside.crs if beside else None,
        transform,
        tuple(point.asdict() for point in points),
        dataset.rpcs and dataset.rpcs.to_dict(),
        _metres_per_pixel(crs, transform) if crs and transform else None,
        sidecars=beside.sidecars if beside else (),
    )


def _metres_per_pixel(crs: Any, transform: Affine) -> float:
    """From north to south, where a degree has one length."""
    unit = METRES_IN_A_DEGREE if crs.is_geographic else crs.units_factor[1]
    return math.hypot(transform.b, transform.e) * unit


class GeoTiff(tiff.Tiff):
    def recognises(self, path: Path, start: bytes) -> bool:
        if not super().recognises(path, start):
            return False
        with tiff_file(path) as file:
            first = file.pages.first
            if first.photometric not in PHOTOMETRICS or first.compression in LACKING_CODECS:
                return False
            # LERC keeps NaN in a mask of its own, which tifffile drops.
            has_tags = (
                any(code in first.tags for code in GEO_TAGS)
                or first.compression == COMPRESSION.LERC
            )
            has_mask = os.path.exists(f"{path}.msk")  # noqa: PTH110 (the name may be too long)
            others: Any = () if file.is_imagej or file.is_ome else islice(file.pages, 1, None)
            for page in others:
                if not (page.keyframe.is_mask or page.keyframe.is_reduced):
                    return False  # a stack, of which GDAL would read one page
                has_mask |= page.keyframe.is_mask
            is_single = not (file.is_imagej or file.is_ome) or file.series[0].size == first.size
            return is_single and (has_tags or has_mask or position_beside(path) is not None)

    def open(self, path: Path, options: ReadOptions) -> Image:
        return Map(path, options)

    def suits(self, header: Header) -> bool:
        own = header.metadata
        if header.planes > 1 or (isinstance(own, TiffMetadata) and own.geo_tags):
            return False
        return header.grid.position is not None or header.has_mask

    def holds_calibration(self, header: Header) -> bool:
        return self.suits(header) or super().holds_calibration(header)

    def keeps_position_inside(self) -> bool:
        return True

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        import rasterio
        from rasterio.enums import Resampling

        first = next(tiles)
        has_alpha = first.raster.alpha is not None
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False),
            _dataset(path, "w", **_profile(header, has_alpha)) as dataset,
        ):
            _describe(dataset, header, has_alpha)
            # Whole blocks only: GDAL would store a compressed one anew for each of its parts.
            for raster, _, (top, left) in in_blocks(
                chain([first], tiles), (BLOCK, BLOCK), header.size
            ):
                window = (top, top + raster.size[0]), (left, left + raster.size[1])
                if raster.alpha is not None:
                    raster = replace(raster, alpha=raster.alpha * raster.full_mask)
                samples = with_no_data_marked(raster, header.no_data).with_alpha_as_channel()
                dataset.write(np.moveaxis(samples, 2, 0), window=window)
                if header.has_mask and not has_alpha:
                    dataset.write_mask(raster.full_mask, window=window)
            levels = len(pyramid_sizes(header.size, BLOCK)) if header.is_scene else 1
            resampling = Resampling.nearest if header.is_labels else Resampling.average
            dataset.build_overviews([2**level for level in range(1, levels)], resampling)


def _profile(header: Header, has_alpha: bool) -> dict[str, Any]:
    from rasterio.control import GroundControlPoint
    from rasterio.rpc import RPC

    position = header.grid.position or MapPosition()
    return {
        "height": header.size[0],
        "width": header.size[1],
        "count": header.channels + has_alpha,
        "dtype": header.dtype,
        "nodata": header.no_data,
        "crs": position.crs,
        "transform": position.transform,
        "gcps": [GroundControlPoint(**point) for point in position.control_points] or None,
        "rpcs": position.rpcs and RPC(**position.rpcs),
        "photometric": "rgb" if header.is_rgb and header.channels == 3 else "minisblack",
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "compress": "deflate",
        "zlevel": 3,
        "bigtiff": "if_safer",
    }


def _describe(dataset: Any, header: Header, has_alpha: bool) -> None:
    from rasterio.enums import ColorInterp

    if has_alpha:
        dataset.colorinterp = [*dataset.colorinterp[:-1], ColorInterp.alpha]
    if isinstance(header.metadata, GeoTiffMetadata) and header.grid.position:
        dataset.update_tags(AREA_OR_POINT=header.metadata.area_or_point)
    if counts := header.grid.pixel_size and header.grid.pixel_size.pixels_per("inch"):
        x, y = counts
        dataset.update_tags(TIFFTAG_XRESOLUTION=x, TIFFTAG_YRESOLUTION=y, TIFFTAG_RESOLUTIONUNIT=2)
    if header.palette and not has_alpha:
        dataset.write_colormap(1, dict(enumerate(header.palette)))
    for band, name in enumerate(header.channel_names, 1):
        dataset.set_band_description(band, name)
    if calibration := header.calibration:
        dataset.scales = [*calibration.scale, *[1] * has_alpha]
        dataset.offsets = [*calibration.offset, *[0] * has_alpha]
        dataset.units = [calibration.unit] * header.channels + [""] * has_alpha


FORMAT = GeoTiff(**vars(tiff.FORMAT))
