"""DICOM, through pydicom. An image is all the files of a series that lie in one folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ponoms.basics.errors import FileError
from ponoms.media.format import Format
from ponoms.media.formats.dicom.files import is_dicom, read_file
from ponoms.media.formats.dicom.reading import open_series
from ponoms.media.formats.dicom.series import series_of
from ponoms.media.formats.dicom.writing import becomes_folder, write_series
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile


class Dicom(Format):
    def recognises(self, path: Path, start: bytes) -> bool:
        return is_dicom(path, start)

    def open(self, path: Path, options: ReadOptions) -> Image:
        return open_series(path, options)

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        write_series(path, header, tiles)

    def files_of(self, path: Path, image: int | None = None) -> list[Path]:
        return series_of(path)

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        with suppress(FileError):  # reading it will name the cause
            if len(series_of(input)) > 1 or becomes_folder(read_file(input).frames):
                return f"{stem}_series"
        return stem + suffix

    def holds(self, dtype: str, channels: int) -> bool:
        return channels == 1 or (channels, dtype) == (3, "uint8")

    def holds_calibration(self, header: Header) -> bool:
        return header.channels == 1


FORMAT = Dicom(
    "dicom",
    (".dcm", ".dicom", ".ima"),
    holds_stacks=True,
    holds_marker=True,
    needs_suffix=False,
    spans_files=True,
)
