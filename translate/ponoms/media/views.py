"""An image seen another way: enlarged, on the grid of its partner, or with neighbouring slices."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from affine import Affine

from ponoms.media.grid import Grid, VolumePosition, neighbour_step
from ponoms.media.image import FIRST_PLANE, Axis, Header, Image, Region
from ponoms.media.no_data import with_no_data_masked
from ponoms.media.opponent import LENGTHS, SUMS, shares_edges
from ponoms.media.raster import Raster, Size, Window, quantise, resized_window, whole_window

ANY_PLANE = "EPSG:3857"  # stands in where there is no map
MOST_CLASSES = 64
SAME_PLACE = 0.05  # pixels


@dataclass(frozen=True)
class ReferenceGrid:
    """Where an image's pixels lie. With only a pixel size, its top left corner is the origin."""

    size: Size
    transform: Affine
    crs: str | None
    is_map: bool

    @staticmethod
    def of(header: Header) -> "ReferenceGrid | None":
        position, size = header.grid.position, header.grid.pixel_size
        if position and position.transform:
            return ReferenceGrid(header.size, position.transform, position.crs, True)
        if size and size.is_measured and (counts := size.pixels_per("um")):
            return ReferenceGrid(
                header.size, Affine.scale(1 / counts[0], -1 / counts[1]), None, False
            )
        return None

    @property
    def step(self) -> float:
        return math.sqrt(abs(self.transform.determinant))

    def enlarged(self, times: int) -> "ReferenceGrid":
        size = self.size[0] * times, self.size[1] * times
        return replace(self, size=size, transform=self.transform @ Affine.scale(1 / times))

    def shares_crs_with(self, other: "ReferenceGrid") -> bool:
        from rasterio.crs import CRS  # slow to import

        if self.crs is None or other.crs is None or self.crs == other.crs:
            return True
        return bool(CRS.from_user_input(self.crs) == CRS.from_user_input(other.crs))

    def coincides_with(self, other: "ReferenceGrid") -> bool:
        onto, (height, width) = ~other.transform @ self.transform, self.size
        corners = [(0, 0), (width, 0), (0, height)]
        apart = max(math.dist(onto @ corner, corner) for corner in corners)
        return self.size == other.size and apart < SAME_PLACE and self.shares_crs_with(other)


class View(Image):
    def __init__(self, image: Image, header: Header) -> None:
        self.image, self.header = image, header
        self.path, self.limit, self.is_large = image.path, image.limit, image.is_large

    def read(self, region: Region = FIRST_PLANE) -> Raster:
        if region.window is None:
            self.limit.check(self.path, self.header.size, self.header.channels)
        return self._read(region.plane, region.window or whole_window(self.header.size))

    def close(self) -> None:
        self.image.close()


class Enlarged(View):
    """An image at so many times its height and width, which may be less than 1."""

    def __init__(self, image: Image, zoom: tuple[float, float], is_labels: bool) -> None:
        header = image.header
        height, width = (max(round(x * n), 1) for x, n in zip(header.size, zoom, strict=True))
        grid = header.grid.scaled(1 / zoom[1])
        if size := grid.pixel_size:
            grid = replace(grid, pixel_size=replace(size, y=size.y * zoom[1] / zoom[0]))
        super().__init__(image, replace(header, size=(height, width), grid=grid))
        self.is_labels = is_labels

    def _read(self, plane: int, window: Window) -> Raster:
        alpha = False

        def read(part: Window) -> Raster:
            nonlocal alpha
            raster = self.image.read(Region(plane, part))
            alpha = raster.alpha is not None
            return Raster(raster.with_alpha_as_channel(), None, raster.mask)

        sizes = self.image.header.size, self.header.size
        raster = resized_window(read, *sizes, window, self.is_labels)
        return (
            Raster(raster.pixels[..., :-1], raster.pixels[..., -1], raster.mask)
            if alpha
            else raster
        )


class OneBand(View):
    """One band as floats. Of a colour photo, its brightness or one of its colour differences."""

    def __init__(self, image: Image, band: int) -> None:
        stated: dict[str, Any] = {"channel_names": (), "calibration": None, "no_data": None}
        super().__init__(image, replace(image.header, channels=1, dtype="float32", **stated))
        self.band = band

    @cached_property
    def _is_photo(self) -> bool:
        header = self.image.header
        return header.channels == 3 and shares_edges(header, self.image.overview)

    def _read(self, plane: int, window: Window) -> Raster:
        raster, band = self.image.read(Region(plane, window)), self.band
        pixels = raster.pixels
        values = pixels @ SUMS[band] / LENGTHS[band] if self._is_photo else pixels[..., band]
        return Raster(values[..., None].astype(np.float32), None, raster.mask)


class WithNeighbours(View):
    """Each channel becomes the slices around its own, and the outermost ones repeat.

    They lie `distance` metres apart. Where the file's slices are further, each stands in for them.
    """

    def __init__(self, image: Image, count: int, distance: float | None = None) -> None:
        header, self.count = image.header, count
        self.step = neighbour_step(header.grid.slice_metres, distance)
        values = header.calibration
        values = values and values.repeated(count)
        stated: dict[str, Any] = {
            "channels": count * header.channels,
            "is_rgb": False,
            "channel_names": (),
        }
        super().__init__(image, replace(header, calibration=values, **stated))
        # A plain stack does not name its axis. Times are never neighbours.
        names = [axis.name for axis in header.axes]
        depth = next((names.index(name) for name in "ZIQ" if name in names), None)
        self.length = 1 if depth is None else header.axes[depth].length
        self.stride = 1 if depth is None else math.prod(x.length for x in header.axes[depth + 1 :])
        self._recent = lru_cache(count)(image.read)

    def _read(self, plane: int, window: Window) -> Raster:
        depth = plane // self.stride % self.length
        offsets = self.step * (np.arange(self.count) - self.count // 2)
        around = np.clip(depth + offsets, 0, self.length - 1)
        numbers = (plane + (around - depth) * self.stride).tolist()
        rasters = [self._recent(Region(number, window)) for number in numbers]
        middle = rasters[self.count // 2]
        known = [middle if x.is_all_no_data else x for x in rasters]
        pixels = np.stack([raster.pixels for raster in known], 3)
        return replace(middle, pixels=pixels.reshape(*middle.size, -1))


@dataclass(frozen=True)
class Voxels:
    """Where a volume's voxels lie."""

    size: Size
    position: VolumePosition

    @staticmethod
    def of(header: Header) -> "Voxels | None":
        volume = header.grid.volume
        return Voxels(header.size, volume) if volume and len(volume.origins) > 1 else None

    def coincides_with(self, other: "Voxels") -> bool:
        if (self.size, len(self.position.origins)) != (other.size, len(other.position.origins)):
            return False
        corners = (range(0, length, max(length - 1, 1)) for length in self.size)
        window, ends = (next(corners), next(corners)), range(len(self.position.origins))
        apart = [self.points(n, window) - other.points(n, window) for n in ends]
        return bool(np.abs(apart).max() < SAME_PLACE * np.linalg.norm(self.position.row_step))

    def points(self, depth: int, window: Window) -> np.ndarray:
        """Height × width × 3, in the patient."""
        place, (rows, columns) = self.position, map(np.array, window)
        down, across = rows[:, None, None] * place.row_step, columns[:, None] * place.column_step
        return down + across + place.origins[depth]

    def indices(self, points: np.ndarray) -> np.ndarray:
        """Slice, row and column of those, between the voxels. Its slices may be uneven."""
        from scipy.interpolate import make_interp_spline  # slow to import

        place, origins = self.position, np.array(self.position.origins)
        normal = place.normal * np.sign((origins[-1] - origins[0]) @ place.normal)
        known = np.column_stack([np.arange(len(origins)), origins])
        found = make_interp_spline(origins @ normal, known, k=1)(points @ normal)
        within = (points - found[..., 1:]) @ np.linalg.pinv([place.row_step, place.column_step])
        return np.moveaxis(np.dstack([found[..., 0], within]), 2, 0)


class Resliced(View):
    """A volume on another's voxels. What it does not cover of them is no-data."""

    def __init__(self, image: Image, onto: Voxels) -> None:
        own, count = Voxels.of(image.header), len(onto.position.origins)
        assert own is not None
        self.own, self.onto = own, onto
        axes = (*image.header.axes[:-1], Axis("Z", count))
        grid = Grid.of_volume(onto.position)
        super().__init__(
            image, replace(image.header, size=onto.size, axes=axes, grid=grid, has_mask=True)
        )
        self._volume = lru_cache(1)(self._read_volume)

    def _read(self, plane: int, window: Window) -> Raster:
        from scipy import ndimage

        time, depth = divmod(plane, len(self.onto.position.origins))
        pixels, mask, order = self._volume(time)
        indices = self.own.indices(self.onto.points(depth, window))
        inside = ndimage.map_coordinates(mask, indices, order=0, mode="grid-constant")
        values = [
            ndimage.map_coordinates(channel, indices, np.float64, order, "nearest")
            for channel in np.moveaxis(pixels, 3, 0)
        ]
        return with_no_data_masked(Raster(quantise(np.dstack(values), pixels.dtype), None, inside))

    def _read_volume(self, time: int) -> tuple[np.ndarray, np.ndarray, int]:
        count = len(self.own.position.origins)
        rasters = [self.image.read(Region(time * count + depth)) for depth in range(count)]
        pixels = np.stack([raster.pixels for raster in rasters])
        is_classes = len(np.unique(pixels[::2, ::3, ::3])) <= MOST_CLASSES
        return pixels, np.stack([raster.full_mask for raster in rasters]), 0 if is_classes else 1


class Regridded(View):
    """What it does not cover of the other grid is no-data."""

    def __init__(self, image: Image, onto: ReferenceGrid) -> None:
        own = ReferenceGrid.of(image.header)
        assert own is not None
        self.own, self.onto = own, onto
        is_same = own.shares_crs_with(onto)
        self.systems = (ANY_PLANE, ANY_PLANE) if is_same else (own.crs, onto.crs)
        super().__init__(image, replace(image.header, size=onto.size, has_mask=True))

    def _read(self, plane: int, window: Window) -> Raster:
        from rasterio import warp

        (rows, columns), part = window, self._needed(window)
        raster = self.image.read(Region(plane, part))
        source = np.where(raster.full_mask[..., None], raster.pixels.astype(np.float64), np.nan)
        values = np.full((raster.channels, len(rows), len(columns)), np.nan)
        is_classes = len(np.unique(raster.pixels[::3, ::3])) <= MOST_CLASSES
        warp.reproject(
            np.ascontiguousarray(source.transpose(2, 0, 1)),
            values,
            src_transform=self.own.transform @ Affine.translation(part[1].start, part[0].start),
            dst_transform=self.onto.transform @ Affine.translation(columns.start, rows.start),
            src_crs=self.systems[0],
            dst_crs=self.systems[1],
            src_nodata=np.nan,
            dst_nodata=np.nan,
            resampling=warp.Resampling.nearest if is_classes else warp.Resampling.bilinear,
        )
        filled = with_no_data_masked(Raster(values.transpose(1, 2, 0)))
        mask = filled.full_mask if self.is_large else filled.mask
        return Raster(quantise(filled.pixels, raster.pixels.dtype), None, mask)

    def _needed(self, window: Window) -> Window:
        """Of its own pixels; at least one."""
        from rasterio import warp

        down, across = (np.linspace(span.start - 2, span.stop + 2, 5) for span in window)
        places = [self.onto.transform @ (x, y) for x in across for y in down]
        moved = warp.transform(self.systems[1], self.systems[0], *zip(*places, strict=True))
        columns, rows = np.array([~self.own.transform @ x for x in zip(*moved, strict=True)]).T
        spans = []
        for found, length in zip((rows, columns), self.own.size, strict=True):
            start = int(np.clip(found.min() - 2, 0, length - 1))
            spans.append(range(start, int(np.clip(found.max() + 3, start + 1, length))))
        return spans[0], spans[1]
