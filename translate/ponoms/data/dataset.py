"""The images of a run, with how its plan says to treat them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict

from ponoms.data.cache import ImageCache
from ponoms.data.degrading import degraded
from ponoms.data.domain import Domain
from ponoms.data.inventory import Inventory
from ponoms.data.splits import Division, Readings, Split
from ponoms.media.raster import Raster, Size
from ponoms.settings.choices import Names, Sides
from ponoms.settings.degradation import Degradation


class Treatment(BaseModel):
    """What a plan has decided about the images, beyond the settings."""

    model_config = ConfigDict(frozen=True)

    input: Domain = Domain()
    target: Domain = Domain()
    enlargement: int = 1  # from inputs to targets
    seeks_foreground: bool = False  # in crops, previews and the calibration of errors
    varies_contrast: bool = False  # of the inputs
    is_mosaic: bool = False  # so crops start at even pixels
    degradation: Degradation | None = None  # which makes each input from its target
    in_bands: bool = False  # each band of an image is a sample
    fields: tuple[tuple[str, ...], ...] = ()  # each as the labels of its repeated shots

    @property
    def readings(self) -> Readings:
        return self.input.measuring, self.target.measuring

    def input_of(self, raster: Raster, domain: Domain, random: np.random.Generator) -> np.ndarray:
        """Give what the network sees of a crop of an input's file."""
        clean = domain.encode_input(raster)
        if self.degradation is None:
            return clean
        return domain.compressed(degraded(clean, domain, self.degradation, random))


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
