"""Where an image lies and how large its pixels are: the metadata that outputs keep."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "inch": 25.4, "m": 1e3}
_UNIT_NAMES = {
    "µm": "um",
    "μm": "um",
    "\\u00B5m": "um",
    "micron": "um",
    "microns": "um",
    "in": "inch",
}

Dialect = Literal["plain", "imagej", "ome", "bands first"]  # of TIFF, and the last of .npy


@dataclass(frozen=True)
class PixelSize:
    x: float
    y: float
    unit: str  # empty where only the proportions are known

    @staticmethod
    def of(x: float, y: float, unit: str) -> "PixelSize | None":
        usable = 0 < x < float("inf") and 0 < y < float("inf")
        return PixelSize(x, y, _UNIT_NAMES.get(unit, unit)) if usable else None

    def pixels_per(self, unit: str) -> tuple[float, float] | None:
        if self.unit not in MILLIMETRES:
            return None
        length = MILLIMETRES[unit] / MILLIMETRES[self.unit]
        return length / self.x, length / self.y


@dataclass(frozen=True)
class Placement:
    pixel_size: PixelSize | None = None
    dialect: Dialect = "plain"
    map_tags: tuple[tuple[Any, ...], ...] = ()  # GeoTIFF's and RPC's, as tifffile writes them
    sidecars: dict[str, bytes] = field(default_factory=dict)  # "world" and "prj"

    def turned(self) -> "Placement":
        """After a quarter turn."""
        size = self.pixel_size
        return replace(self, pixel_size=size and PixelSize(size.y, size.x, size.unit))


def read_sidecars(image: Path) -> dict[str, bytes]:
    found = {}
    for kind, suffixes in sidecar_suffixes(image.suffix).items():
        for suffix in (*suffixes, *map(str.upper, suffixes)):
            try:
                found[kind] = image.with_suffix(suffix).read_bytes()
                break
            except OSError:
                continue
    return found


def sidecar_suffixes(suffix: str) -> dict[str, list[str]]:
    """Outputs get the first of each kind."""
    letters = suffix.lower()[1:]
    return {"world": [f".{letters[:1]}{letters[-1:]}w", f".{letters}w", ".wld"], "prj": [".prj"]}
