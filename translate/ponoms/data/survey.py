"""What was measured of the training images, as plain numbers. Nothing is decided here."""

from dataclasses import dataclass, field

from ponoms.data.inventory import Inventory
from ponoms.data.shifts import measure_shifts
from ponoms.data.splits import Split
from ponoms.data.statistics import ImageFacts


@dataclass(frozen=True)
class Survey:
    input: list[ImageFacts]  # for each sample
    target: list[ImageFacts]
    files: int = 0  # of the inputs
    shifts: list[int | None] = field(default_factory=list)  # of some pairs
    regridded: int = 0  # targets that were brought onto their inputs' grids

    @staticmethod
    def of(inventory: Inventory, train: Split, with_shifts: bool = False) -> "Survey":
        inputs, targets = inventory.facts_of(train.a), inventory.facts_of(train.b)
        if not train.in_step:
            return Survey(inputs, targets)
        shifts = measure_shifts(train, inventory.cache, inventory.readings) if with_shifts else []
        regridded = {sample.path for sample in train.b if sample.reference_grid}
        return Survey(
            inputs, targets, len({sample.name for sample in train.a}), shifts, len(regridded)
        )

    @property
    def is_volumes(self) -> bool:
        return all(image.is_volume for image in self.input)

    def side(self, role: str) -> list[ImageFacts]:
        return self.input if role == "input" else self.target
