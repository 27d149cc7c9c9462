"""TIFF in its dialects, through tifffile: plain pages, ImageJ, OME and slides."""

from collections.abc import Iterator
from pathlib import Path

from ponoms.media.format import Format
from ponoms.media.formats.tiff.metadata import SIGNATURES, ome_images, tiff_file
from ponoms.media.formats.tiff.reading import open_tiff
from ponoms.media.formats.tiff.writing import TiffLayout, write_tiff
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile

WRITTEN_SUFFIXES = {".svs": ".ome.tif", ".stk": ".tif"}  # for dialects that are only read


class Tiff(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(SIGNATURES)

    def open(self, path: Path, options: ReadOptions) -> Image:
        return open_tiff(path, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        write_tiff(path, header, tiles)

    def holds_calibration(self, header: Header) -> bool:
        return TiffLayout(header, has_alpha=False).dialect != "ome"

    def count_images(self, path: Path) -> int:
        with tiff_file(path) as file:
            return len(ome_images(file)) if file.is_ome else 1

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        return stem + WRITTEN_SUFFIXES.get(suffix.lower(), suffix)


FORMAT = Tiff(
    "tiff",
    (".tif", ".tiff", ".btf", ".tf8", ".gtiff", ".svs", ".stk"),
    holds_alpha=True,
    holds_palette=True,
    holds_stacks=True,
    holds_marker=True,
    takes_tiles=True,
    needs_suffix=False,
)
