"""Where an image's pixels lie: their size, their spacing in depth and time, and a map position."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import affine
import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically

MILLIMETRES = {"pm": 1e-9, "Å": 1e-7, "nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0}
MILLIMETRES |= {"inch": 25.4, "m": 1e3, "km": 1e6}
# The short name of each unit, for all that programs call it. Plurals are found too.
UNIT_NAMES = {
    **dict.fromkeys(("µm", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"), "um"),
    **{f"{x}meter": f"{x[:1]}m" for x in ("pico", "nano", "milli", "centi", "kilo", "")},
    **{f"{x}metre": f"{x[:1]}m" for x in ("pico", "nano", "milli", "centi", "kilo", "")},
    **{"in": "inch", "inche": "inch", "sec": "s", "second": "s", "msec": "ms", "millisecond": "ms"},
    **{"minute": "min", "min": "min", "hr": "h", "hour": "h", "day": "d", "\\u00c5": "Å"},
    **{"angstrom": "Å", "å": "Å"},
}
SIDECARS = ("world", "aux")  # a world file with a .prj, and GDAL's .aux.xml
MOST_UNEVEN = 0.02  # of the step between slices; headers round their positions
MOST_SLICES = 65_535
FAR_SCALE = 1.4  # within this ratio, resampling would cost more than it gains
COARSEST_SCAN = 20e-6  # metres; a resolution with larger pixels is only a size to print at


class Quantity(NamedTuple):
    value: float
    unit: str


@dataclass(frozen=True)
class PixelSize:
    x: float
    y: float
    unit: str  # empty where only the proportions are known
    is_measured: bool = False  # stated as the size of the subject, not as dots per inch

    @staticmethod
    def of(x: float, y: float, unit: str, is_measured: bool = False) -> "PixelSize | None":
        usable = 0 < x < math.inf and 0 < y < math.inf
        return PixelSize(x, y, usual_name(unit), is_measured) if usable else None

    def pixels_per(self, unit: str) -> tuple[float, float] | None:
        if self.unit not in MILLIMETRES:
            return None
        length = MILLIMETRES[unit] / MILLIMETRES[self.unit]
        return length / self.x, length / self.y


@dataclass(frozen=True)
class MapPosition:
    """In GDAL's terms. A file may give any of a transform, control points and RPCs."""

    crs: str | None = None  # as WKT
    transform: affine.Affine | None = None  # from column and row to the map
    control_points: tuple[dict[str, Any], ...] = ()
    rpcs: dict[str, Any] | None = None
    metres_per_pixel: float | None = None
    sidecars: tuple[str, ...] = ()  # those of SIDECARS that it came from

    def scaled(self, factor: float) -> "MapPosition":
        points = [
            x | {"row": x["row"] / factor, "col": x["col"] / factor} for x in self.control_points
        ]
        rpcs = dict(self.rpcs or {})
        for axis in ("line", "samp") if rpcs else ():  # these count from a pixel's centre
            rpcs[f"{axis}_off"] = (rpcs[f"{axis}_off"] + 0.5) / factor - 0.5
            rpcs[f"{axis}_scale"] /= factor
        return replace(
            self,
            transform=self.transform and self.transform @ affine.Affine.scale(factor),
            control_points=tuple(points),
            rpcs=rpcs or None,
            metres_per_pixel=self.metres_per_pixel and self.metres_per_pixel * factor,
        )


Vector = tuple[float, ...]  # millimetres to the patient's right, front and top


@dataclass(frozen=True)
class VolumePosition:
    """Each slice has its own origin, since a scanner can tilt them and space them unevenly."""

    column_step: Vector
    row_step: Vector
    origins: tuple[Vector, ...]  # of the centres of their first pixels
    lone_step: Vector | None = None  # to the next slice, if there were a second one

    @staticmethod
    def of(matrix: np.ndarray, slices: int) -> "VolumePosition":
        """From the 4×4 matrix that takes column, row and slice."""
        if slices > MOST_SLICES:
            raise PonomsError(f"it claims {slices:,} slices, and the limit is {MOST_SLICES:,}")
        origins = matrix[:3, 3] + np.arange(slices)[:, None] * matrix[:3, 2]
        across, down, step = (tuple(matrix[:3, axis].tolist()) for axis in (0, 1, 2))
        lone_step = step if slices == 1 and np.linalg.det(matrix) else None
        return VolumePosition(across, down, tuple(map(tuple, origins.tolist())), lone_step)

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.column_step, self.row_step)
        return normal / np.linalg.norm(normal)

    def matrix(self) -> np.ndarray | None:
        """None if its slices are not evenly spaced."""
        origins = np.array(self.origins)
        if len(origins) > 1:
            step = (origins[-1] - origins[0]) / (len(origins) - 1)
        else:
            step = np.array(self.lone_step or self.normal)
        even = origins[0] + np.arange(len(origins))[:, None] * step
        if np.abs(origins - even).max() > MOST_UNEVEN * np.linalg.norm(step):
            return None
        matrix = np.eye(4)
        matrix[:3] = np.transpose([self.column_step, self.row_step, step, origins[0]])
        return matrix


@dataclass(frozen=True)
class Grid:
    pixel_size: PixelSize | None = None
    slice_spacing: Quantity | None = None
    frame_interval: Quantity | None = None
    position: MapPosition | None = None
    volume: VolumePosition | None = None

    @staticmethod
    def of_volume(volume: VolumePosition, frame_interval: Quantity | None = None) -> "Grid":
        x, y = (float(np.linalg.norm(step)) for step in (volume.column_step, volume.row_step))
        matrix = volume.matrix()
        spacing = (
            None if matrix is None else Quantity(abs(float(matrix[:3, 2] @ volume.normal)), "mm")
        )
        return Grid(PixelSize.of(x, y, "mm", True), spacing, frame_interval, volume=volume)

    @property
    def metres_per_pixel(self) -> float | None:
        size = self.pixel_size
        if size and (counts := size.pixels_per("m")):
            metres = 1 / counts[0]
            if size.is_measured or metres < COARSEST_SCAN:
                return metres
        return self.position.metres_per_pixel if self.position else None

    @property
    def pixel_metres(self) -> tuple[float, float] | None:
        """A pixel's height and width."""
        width, size, position = self.metres_per_pixel, self.pixel_size, self.position
        if width and position and position.metres_per_pixel == width and (at := position.transform):
            return width * math.hypot(at.b, at.e) / math.hypot(at.a, at.d), width
        return (width * (size.y / size.x if size else 1), width) if width else None

    @property
    def slice_metres(self) -> float | None:
        step = self.slice_spacing
        is_length = step and step.value > 0 and usual_name(step.unit) in MILLIMETRES
        return step.value * MILLIMETRES[usual_name(step.unit)] / 1e3 if step and is_length else None

    def scaled(self, factor: float) -> "Grid":
        """For pixels that many times as wide."""
        size, place = self.pixel_size, self.position
        size = size and replace(size, x=size.x * factor, y=size.y * factor)
        return replace(self, pixel_size=size, position=place and place.scaled(factor))

    def turned(self) -> "Grid":
        """After a quarter turn."""
        size = self.pixel_size
        return replace(self, pixel_size=size and replace(size, x=size.y, y=size.x))


def is_far(ratio: float) -> bool:
    """Tell if two scales of that ratio are too unlike for one network."""
    return max(ratio, 1 / ratio) > FAR_SCALE


def neighbour_step(own: float | None, trained: float | None) -> int:
    """Count the slices to a neighbour at the trained distance. 0 if even the next is too far."""
    if not (own and trained and is_far(trained / own)):
        return 1
    return round(trained / own) if trained > own else 0


def usual_name(unit: str) -> str:
    return UNIT_NAMES.get(unit.lower().removesuffix("s"), unit)


def length_text(metres: float) -> str:
    unit, factor = ("µm", 1e6) if metres < 1e-3 else ("mm", 1e3) if metres < 0.1 else ("m", 1)
    return f"{metres * factor:.3g} {unit}"


def pixel_text(height: float, width: float) -> str:
    return " × ".join(dict.fromkeys(map(length_text, (width, height))))


def position_beside(image: Path) -> MapPosition | None:
    """From sidecars, which can lie beside an image of any format."""
    world, crs = _sidecar(image, _world_suffixes(image)), _sidecar(image, [".prj"])
    transform, kinds = affine.loadsw(world) if world else None, ["world"] if world or crs else []
    if aux := _sidecar(image, [f"{image.suffix}.aux.xml"]):
        stated = ElementTree.fromstring(aux)
        numbers, system = stated.findtext("GeoTransform"), stated.findtext("SRS")
        if numbers:
            transform = affine.Affine.from_gdal(*map(float, numbers.split(",")))
        crs, kinds = system or crs, kinds + ["aux"] * bool(numbers or system)
    return MapPosition(crs, transform, sidecars=tuple(kinds)) if kinds else None


def write_position_beside(image: Path, position: MapPosition) -> None:
    """In the kinds of sidecar that it came from, or else in all."""
    kinds, transform, files = position.sidecars or SIDECARS, position.transform, {}
    stated = ElementTree.Element("PAMDataset")
    if position.crs is not None:
        ElementTree.SubElement(stated, "SRS").text = position.crs
        files[".prj"] = position.crs
    if transform is not None:
        numbers = ", ".join(map(repr, transform.to_gdal()))
        ElementTree.SubElement(stated, "GeoTransform").text = numbers
        files[_world_suffixes(image)[0]] = affine.dumpsw(transform)
    files = files if "world" in kinds else {}
    if "aux" in kinds and len(stated):
        files[f"{image.suffix}.aux.xml"] = ElementTree.tostring(stated, "unicode")
    for suffix, content in files.items():
        write_atomically(image.with_name(image.stem + suffix), content, durable=False)


def _world_suffixes(image: Path) -> list[str]:
    """For .png they are .pgw, .pngw and .wld."""
    letters = image.suffix.lower()[1:]
    return [f".{letters[:1]}{letters[-1:]}w", f".{letters}w", ".wld"]


def _sidecar(image: Path, suffixes: list[str]) -> str | None:
    stem = str(image).removesuffix(image.suffix)  # as text, since every image asks nine times
    found = (
        stem + x for x in (*suffixes, *map(str.upper, suffixes)) if os.access(stem + x, os.R_OK)
    )
    return next((Path(name).read_text("utf-8-sig", errors="replace") for name in found), None)
