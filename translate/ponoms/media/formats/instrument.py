"""What the formats of microscopes share: they are only read, and their outputs are OME-TIFF."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ponoms.media.array import as_pixels, in_ome_axes
from ponoms.media.format import Format
from ponoms.media.formats.tiff.metadata import TiffMetadata
from ponoms.media.image import Axis, Header, Image, ReadOptions
from ponoms.media.raster import Raster, Size, Window


@dataclass(frozen=True)
class InstrumentFormat(Format):
    holds_stacks: bool = True
    written_as: str | None = "tiff"

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        return f"{stem}.ome.tif"


class Acquisition(Image):
    def __init__(
        self,
        path: Path,
        file: Any,
        lengths: dict[str, int],
        dtype: Any,
        read: Callable[[dict[str, int], Window], np.ndarray],
        options: ReadOptions,
        block: Size | None = None,
        **facts: Any,
    ) -> None:
        """`lengths` is by axis, with S for red, green and blue. `read` gives a window of one
        channel at a place on the other axes. The file is closed with it."""
        self.file, self.read_at, self.lock = file, read, Lock()
        inner = "CZ" if options.stack else "C"
        self.channels = {name: lengths[name] for name in inner if name in lengths}
        self.planes = {
            k: n for k, n in lengths.items() if k not in (*inner, "Y", "X", "S") and n > 1
        }
        channels = math.prod(self.channels.values()) * lengths.get("S", 1)
        names = tuple(facts.pop("channel_names", ()))
        facts.setdefault("metadata", TiffMetadata("ome"))
        header = Header(
            "tiff",
            (lengths["Y"], lengths["X"]),
            channels,
            np.dtype(dtype).name,
            in_ome_axes([*map(Axis._make, self.planes.items())]),
            is_rgb=channels == lengths.get("S") == 3,
            channel_names=names if all(names) and len(names) == channels else (),
            **facts,
        )
        super().__init__(path, header, options.limit, block)

    def _read(self, plane: int, window: Window) -> Raster:
        outer = np.unravel_index(plane, [*self.planes.values()]) if self.planes else ()
        names = [*self.planes, *self.channels]
        places = (map(int, (*outer, *inner)) for inner in np.ndindex(*self.channels.values()))
        with self.lock:
            parts = [self.read_at(dict(zip(names, x, strict=True)), window) for x in places]
        return Raster(as_pixels(np.dstack(parts)))

    def close(self) -> None:
        self.file.close()
