"""Where an image lies in space and time, and its pixels' size: the metadata that outputs keep."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal

from ponoms.media.map_tags import MapTags, metres_on_the_ground

MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "inch": 25.4, "m": 1e3}
_UNIT_NAMES = {
    "µm": "um",
    "μm": "um",
    "\\u00B5m": "um",
    "micron": "um",
    "microns": "um",
    "in": "inch",
}

LARGEST_MEASURED = 20e-6  # metres; a coarser pixel in a plain file is only a size to print at

Quantity = tuple[float, str]  # with its unit
Dialect = Literal["plain", "imagej", "ome", "bands first"]  # of TIFF, and the last of .npy


@dataclass(frozen=True)
class PixelSize:
    x: float
    y: float
    unit: str  # empty where only the proportions are known

    @staticmethod
    def of(x: float, y: float, unit: str) -> "PixelSize | None":
        usable = 0 < x < float("inf") and 0 < y < float("inf")
        return PixelSize(x, y, usual_name(unit)) if usable else None

    def pixels_per(self, unit: str) -> tuple[float, float] | None:
        if self.unit not in MILLIMETRES:
            return None
        length = MILLIMETRES[unit] / MILLIMETRES[self.unit]
        return length / self.x, length / self.y


@dataclass(frozen=True)
class Series:
    """The planes of a stack, or the frames of a clip."""

    axes: str = ""  # in the order of the file's pages; C marks the place of the bands
    shape: tuple[int, ...] = ()  # with 1 for C
    spacing: Quantity | None = None
    interval: Quantity | None = None
    fps: float | None = None  # at which ImageJ plays it
    times: tuple[Quantity, ...] = ()  # of each frame, where OME states them
    clip: Path | None = None  # the file with its sound
    loops: int | None = None  # of an animation; 0 is for ever
    last_length: Fraction = Fraction(0)  # of its last frame, which APNG's writer must know first

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Placement:
    pixel_size: PixelSize | None = None
    dialect: Dialect = "plain"
    map_tags: MapTags = ()
    sidecars: dict[str, bytes] = field(default_factory=dict)  # "world" and "prj"
    series: Series = Series()
    shown: tuple[Fraction, Fraction] | None = None  # in a clip: from when and for how many seconds
    pyramid: bool = False  # a slide or a map, which is written in tiles with overviews
    lossy: bool = False  # a slide of JPEG tiles

    @property
    def metres_per_pixel(self) -> float | None:
        counts = self.pixel_size and self.pixel_size.pixels_per("m")
        if counts and (self.dialect != "plain" or 1 / counts[0] < LARGEST_MEASURED):
            return 1 / counts[0]
        return metres_on_the_ground(self.map_tags)

    def turned(self) -> "Placement":
        """After a quarter turn."""
        size = self.pixel_size
        return replace(self, pixel_size=size and PixelSize(size.y, size.x, size.unit))


def usual_name(unit: str) -> str:
    return _UNIT_NAMES.get(unit, unit)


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


def length_text(metres: float) -> str:
    unit, factor = ("µm", 1e6) if metres < 1e-3 else ("mm", 1e3) if metres < 0.1 else ("m", 1)
    return f"{metres * factor:.3g} {unit}"
