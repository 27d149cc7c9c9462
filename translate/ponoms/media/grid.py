"""Where an image's pixels lie: their size, their spacing in depth and time, and a map position."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import affine

from ponoms.basics.files import write_atomically

MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "inch": 25.4, "m": 1e3}
UNIT_NAMES = dict.fromkeys(("µm", "μm", "\\u00B5m", "micron", "microns"), "um") | {"in": "inch"}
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
    in_sidecars: bool = False  # it came from a world file or a .prj


@dataclass(frozen=True)
class Grid:
    pixel_size: PixelSize | None = None
    slice_spacing: Quantity | None = None
    frame_interval: Quantity | None = None
    position: MapPosition | None = None

    @property
    def metres_per_pixel(self) -> float | None:
        size = self.pixel_size
        if size and (counts := size.pixels_per("m")):
            metres = 1 / counts[0]
            if size.is_measured or metres < COARSEST_SCAN:
                return metres
        return self.position.metres_per_pixel if self.position else None

    def scaled(self, factor: float) -> "Grid":
        """For pixels that many times as wide."""
        size, place = self.pixel_size, self.position
        size = size and replace(size, x=size.x * factor, y=size.y * factor)
        metres = place and place.metres_per_pixel
        position = MapPosition(metres_per_pixel=metres * factor) if metres else None
        return replace(self, pixel_size=size, position=position)

    def turned(self) -> "Grid":
        """After a quarter turn."""
        size = self.pixel_size
        return replace(self, pixel_size=size and replace(size, x=size.y, y=size.x))


def usual_name(unit: str) -> str:
    return UNIT_NAMES.get(unit, unit)


def length_text(metres: float) -> str:
    unit, factor = ("µm", 1e6) if metres < 1e-3 else ("mm", 1e3) if metres < 0.1 else ("m", 1)
    return f"{metres * factor:.3g} {unit}"


def position_beside(image: Path) -> MapPosition | None:
    """From a world file and a .prj, which can lie beside an image of any format."""
    world, crs = _sidecar(image, _world_suffixes(image)), _sidecar(image, [".prj"])
    if world is None and crs is None:
        return None
    return MapPosition(crs, affine.loadsw(world) if world else None, in_sidecars=True)


def write_position_beside(image: Path, position: MapPosition) -> None:
    if position.transform is not None:
        world = image.with_suffix(_world_suffixes(image)[0])
        write_atomically(world, affine.dumpsw(position.transform), durable=False)
    if position.crs is not None:
        write_atomically(image.with_suffix(".prj"), position.crs, durable=False)


def _world_suffixes(image: Path) -> list[str]:
    """For .png they are .pgw, .pngw and .wld."""
    letters = image.suffix.lower()[1:]
    return [f".{letters[:1]}{letters[-1:]}w", f".{letters}w", ".wld"]


def _sidecar(image: Path, suffixes: list[str]) -> str | None:
    for suffix in (*suffixes, *map(str.upper, suffixes)):
        try:
            return image.with_suffix(suffix).read_text("utf-8-sig", errors="replace")
        except OSError:
            continue
    return None
