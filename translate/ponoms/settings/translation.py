"""The settings of a translation, for the command, Python, the page and scoring alike."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.settings.base import Axes, Settings
from ponoms.settings.choices import DTYPES, MAX_MEGAPIXELS

FormatName = Literal[
    "png", "jpg", "jpeg", "tif", "tiff", "webp", "avif", "bmp", "npy", "nifti", "zarr"
]

Strength = Annotated[float, Field(ge=0, le=2)]


class TranslationSettings(Settings):
    reverse: bool = False
    """Go the other way; pix2pix and cut cannot."""
    joined: bool = False
    """The inputs are joined A|B pairs: translate only the input half."""
    resize: PositiveInt | None = None
    """Translate with the shorter side at this many pixels, then scale back."""
    own_size: bool = False
    """Translate each input at its own size, rather than at the scale of training."""
    strength: Strength = 1
    """For a model that adds a correction to its input: 0 gives the input, and 2 doubles it."""
    uncertainty: bool = False
    """Also write NAME_uncertainty.tif: the half-width of each pixel's 90% interval (regression)."""
    level: NonNegativeInt | None = None
    """The level of a slide's or a map's pyramid to read; 0 is the finest (default: as trained)."""
    axes: Axes | None = None
    """The axes of .npy and TIFF files that do not state theirs, as in ZYX (default: as trained)."""
    each_band: bool = False
    """Give a model of one band each of an input's bands in turn."""
    tile: PositiveInt | None = None
    """Work in tiles of this side. Images too large for memory are tiled anyway."""
    skip_blank: bool = False
    """Fill tiles of empty glass with the model's result for their colour."""
    approximate: bool = False
    """Tile a model with whole-image norms without scratch, on the statistics of a sample."""
    format: FormatName | None = None
    """Write this format instead of each input's own."""
    overwrite: bool = False
    """Redo outputs that exist."""
    styles: PositiveInt | None = None
    """Write this many variations of each input (munit and drit)."""
    style_image: Path | None = None
    """Take the look of this example (munit and drit)."""
    seed: int = 0
    """Decides the variations."""
    depth: str | None = None
    """Write this number type, such as uint16 or float32, instead of the target's or the input's."""
    input_range: tuple[float, float] | None = None
    """The inputs' lowest and highest value, where they differ from the training data's."""
    max_megapixels: PositiveFloat = MAX_MEGAPIXELS
    """Refuse larger images, unless they can be read by window."""
    scratch: Path | None = None
    """Where tiling keeps its temporary files (default: the user's cache folder)."""
    shard: str | None = None
    """I/N: do only the Ith of N shares of the files, counting from 1, as in a job array."""
    cluster: str | PositiveInt | None = None
    """The address of a Dask scheduler to run on, or a number of workers to start here."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""

    @property
    def suffix(self) -> str | None:
        """Of the format that was asked for."""
        longer = {"nifti": "nii.gz", "zarr": "ome.zarr"}
        return self.format and f".{longer.get(self.format, self.format)}"

    @property
    def shard_and_count(self) -> tuple[int, int]:
        number, _, count = str(self.shard).partition("/")
        if not (number.isdecimal() and count.isdecimal() and 0 < int(number) <= int(count) < 1e6):
            raise PonomsError(Phrase("{shard} takes I/N, with I from 1 to N.", shard=self.shard))
        return int(number), int(count)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.depth not in (None, *DTYPES):
            raise PonomsError(
                Phrase("{depth} names no number type.", depth=self.depth), "Try uint16."
            )
        if self.shard is not None:
            _ = self.shard_and_count
        if self.cluster is not None and not str(self.cluster).strip("-0"):
            raise PonomsError(Phrase("{cluster} takes an address, or at least one worker."))
        if self.resize and self.own_size:
            raise PonomsError(Phrase("{resize} and {own_size} each set the scale; give only one."))
        if self.input_range and not self.input_range[0] < self.input_range[1]:
            raise PonomsError(Phrase("{input_range} takes the lowest value, then a higher one."))
        return self
