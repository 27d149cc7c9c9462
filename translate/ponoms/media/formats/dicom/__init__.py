"""DICOM, through pydicom. An image is all the files of a series that lie in one folder."""

from collections.abc import Iterator
from pathlib import Path

from ponoms.media.format import Format
from ponoms.media.formats.dicom.reading import open_series
from ponoms.media.formats.dicom.series import is_dicom, series_of
from ponoms.media.formats.dicom.writing import write_series
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile


class Dicom(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return is_dicom(path, start)

    def open(self, path: Path, options: ReadOptions) -> Image:
        return open_series(path, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        write_series(path, header, tiles)

    def files_of(self, path: Path) -> list[Path]:
        return series_of(path)

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        return f"{stem}_series" if len(series_of(input)) > 1 else stem + suffix

    def holds(self, dtype: str, channels: int) -> bool:
        return channels == 1 or (channels, dtype) == (3, "uint8")

    def holds_calibration(self, header: Header) -> bool:
        return header.channels == 1 and header.dtype in ("uint8", "uint16", "int16")


FORMAT = Dicom(
    "dicom", (".dcm", ".dicom", ".ima"), holds_stacks=True, holds_marker=True, needs_suffix=False
)
