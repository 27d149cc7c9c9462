"""How one side's files become its images, alike in training, translating and scoring."""

from dataclasses import replace
from typing import NamedTuple

from ponoms.basics.errors import PonomsError
from ponoms.media.image import Header, Limit, ReadOptions
from ponoms.media.no_data import with_no_data_masked
from ponoms.media.raster import Raster

USUAL_LIMIT = Limit()


class Reading(NamedTuple):
    bands: tuple[int, ...] | None = None  # the chosen ones, counted from 1
    stack: bool = False  # planes are bands
    labels: bool = False
    level: int = 0  # of a pyramid
    axes: str | None = None  # of files that state none
    names: tuple[str, ...] = ()  # of the chosen channels
    codes: bool = False  # a palette's codes, rather than their colours
    calibrated: bool = True
    ignored: float | None = None  # the label that counts as no-data
    slices: int = 1  # each comes with its neighbours, as channels
    slice_distance: float | None = None  # between those, in metres
    channel_words: tuple[str, ...] = ()  # in which the paths of its channels' files differ

    def options(self, limit: Limit = USUAL_LIMIT) -> ReadOptions:
        return ReadOptions(
            limit,
            self.stack,
            self.level,
            axes=self.axes,
            least_channels=max(self.bands or [0]),
            codes=self.codes,
            calibrated=self.calibrated,
            slices=self.slices,
            slice_distance=self.slice_distance,
            channel_words=self.channel_words,
        )

    def channels_of(self, header: Header) -> list[int] | None:
        """Choose channels by name if both have names, else by number. None is all of them."""
        stated = header.channel_names
        if self.names and set(self.names) <= set(stated) and len(set(stated)) == len(stated):
            return None if self.names == stated else [*map(stated.index, self.names)]
        if self.bands and max(self.bands) > header.channels:
            raise PonomsError(
                f"it has {header.channels} bands, so there is no band {max(self.bands)}"
            )
        chosen = self.bands and [band - 1 for band in self.bands]
        found = [stated[n] for n in chosen] if chosen and stated else stated
        if any(x != y and x in self.names for x, y in zip(found, self.names, strict=False)):
            wanted = ", ".join(self.names)
            raise PonomsError(f"its channels are {', '.join(stated)}, where {wanted} are needed")
        return chosen or None

    def chosen(self, raster: Raster, header: Header) -> Raster:
        if (channels := self.channels_of(header)) is not None:
            raster = replace(raster, pixels=raster.pixels[..., channels])
        return raster if self.ignored is None else with_no_data_masked(raster, self.ignored)
