"""The images of a run, with how its plan says to treat them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from ponoms.data.cache import ImageCache
from ponoms.data.domain import Domain
from ponoms.data.inventory import Inventory
from ponoms.data.splits import Division, Readings, Split
from ponoms.media.raster import Size
from ponoms.settings.choices import Names, Sides


class Treatment(BaseModel):
    """What a plan has decided about the images, beyond the settings."""

    model_config = ConfigDict(frozen=True)

    input: Domain = Domain()
    target: Domain = Domain()
    enlargement: int = 1  # from inputs to targets
    seeks_foreground: bool = False  # in crops, previews and the calibration of errors
    varies_contrast: bool = False  # of the inputs
    is_mosaic: bool = False  # so crops start at even pixels

    @property
    def readings(self) -> Readings:
        return self.input.measuring, self.target.measuring


@dataclass(frozen=True)
class Dataset:
    """The input side is `a`."""

    inventory: Inventory
    division: Division
    treatment: Treatment

    @property
    def a(self) -> Domain:
        return self.treatment.input

    @property
    def b(self) -> Domain:
        return self.treatment.target

    @property
    def cache(self) -> ImageCache:
        return self.inventory.cache

    @property
    def train(self) -> Split:
        return self.division.train

    @property
    def held_out(self) -> Split:
        return self.division.held_out

    @property
    def sides(self) -> Sides:
        return Sides.PAIRS if self.train.in_step else Sides.TWO_SETS

    @property
    def names(self) -> Names | None:
        return self.train.names

    @cached_property
    def has_no_data(self) -> bool:
        return any(x.data_share < 1 for x in self.inventory.facts_of(self.train.a + self.train.b))

    @property
    def usual_size(self) -> Size:
        """The size of most inputs, in their files."""
        sizes = Counter((x.height, x.width) for x in self.inventory.facts_of(self.train.a))
        return sizes.most_common(1)[0][0]
