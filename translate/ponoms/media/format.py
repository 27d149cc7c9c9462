"""What a format is: how it is recognised, what it can hold, and its reader and writer."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.media.image import Header, Image, ReadOptions
from ponoms.media.tiles import Tile


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]  # outputs get the first, unless their input has another of these
    dtypes: tuple[str, ...] | None = None  # of grey and RGB; None is any, with any channel count
    lossless: bool = True
    holds_alpha: bool = False
    holds_palette: bool = False
    holds_clips: bool = False
    holds_stacks: bool = False  # then `open` must be quick, since training asks it for the planes
    holds_marker: bool = False  # for no-data
    takes_tiles: bool = False  # in any order, without holding a whole plane
    needs_suffix: bool = True  # to be found in a folder, since other files can start alike
    is_folder: bool = False
    is_volume: bool = False  # it keeps a place in the patient
    spans_files: bool = False  # other files beside it belong to the image; see `files_of`
    names_other_files: bool = False  # its content can make its reader open any file
    written_as: str | None = None  # the format of its outputs, if it is only read

    @property
    def is_photo_format(self) -> bool:
        return self.dtypes is not None

    @property
    def is_video(self) -> bool:
        return self.holds_clips and not self.holds_alpha

    def recognises(self, path: Path, start: bytes) -> bool:
        """`start` is the file's first bytes, and empty for a folder."""
        raise NotImplementedError

    def open(self, path: Path, options: ReadOptions) -> Image:
        raise NotImplementedError

    def write(self, path: Path, header: Header, tiles: Iterator[Tile]) -> None:
        """`path` does not exist yet, and its name says nothing."""
        raise NotImplementedError

    def suits(self, header: Header) -> bool:
        """Whether it is the one to write that image, of the formats that share its name."""
        return True

    def files_of(self, path: Path, image: int | None = None) -> list[Path]:
        """List the files that hold the image at that path. None do if it is no image."""
        return sorted(x for x in path.rglob("*") if x.is_file()) if self.is_folder else [path]

    def count_images(self, path: Path) -> int:
        return 1

    def output_name(self, input: Path, stem: str, suffix: str) -> str:
        """Name the output of an input in this format, where no other format is needed."""
        return stem + suffix

    def holds_calibration(self, header: Header) -> bool:
        """If not, calibrated values are written as floats."""
        return False

    def keeps_position_inside(self) -> bool:
        return False

    def holds(self, dtype: str, channels: int) -> bool:
        return self.dtypes is None or (dtype in self.dtypes and channels in (1, 3))

    def cannot_hold(self, what: str) -> PonomsError:
        remedy = Phrase("Use {format}.", format="tiff")
        return PonomsError(f"{self.name.upper()} cannot hold {what}", remedy)
