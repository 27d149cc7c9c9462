"""A study's settings, and the variants that they stand for."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.settings.choices import Flips, NormName

ArchName = Literal[
    "resnet14",
    "resnet18",
    "densenet",
    "densenet121",
    "densenet201",
    "vgg16",
    "alexnet",
    "squeezenet",
    "vit",
]
NORMS: list[NormName] = [name for name in get_args(NormName) if name != "syncbatch"]


@dataclass(frozen=True)
class Variant:
    norm: NormName
    pono: bool
    batch_size: int

    def __str__(self) -> str:
        return f"{self.norm}{'+pono' if self.pono else ''}-batch{self.batch_size}"


class StudyConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    arch: ArchName = "resnet14"
    """densenet is densenet121."""
    norms: str = "batch,layer,instance,group,bcn"
    """Any of batch, layer, instance, group, bcn and none."""
    pono: bool = False
    """Add, for each norm, a variant with PONO at the start of each residual block."""
    epochs: PositiveInt = 90
    """Epochs of supervised training, or of the linear probe."""
    batch_size: str = "8"
    """One or more, as in 2,8."""
    seeds: PositiveInt = 1
    """Repeat every variant with this many seeds."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The first seed."""
    lr: PositiveFloat | None = None
    """Default: 0.1 with SGD; for vit and BYOL, 0.001 with AdamW."""
    byol_epochs: NonNegativeInt = 0
    """Pre-train without labels for this long, then train only a linear probe."""
    size: Annotated[int, Field(ge=32)] | None = None
    """Side of the crops (default: the images' own, at most 224)."""
    flips: Flips = "horizontal"
    """none suits digits and text; all adds vertical flips and quarter turns."""
    per_class: PositiveInt | None = None
    """Use at most this many images of each class, in each split."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""
    data: Path | None = None
    """Class folders, or cifar10, cifar100 or svhn."""

    def variants(self) -> list[Variant]:
        norms = list(dict.fromkeys(name.strip() for name in self.norms.split(",")))
        if unknown := [name for name in norms if name not in NORMS]:
            raise PonomsError(f"there is no {unknown[0]!r}; choose from {', '.join(NORMS)}.").about(
                setting("norms")
            )
        sizes = [size.strip() for size in self.batch_size.split(",")]
        if not all(size.isdecimal() and int(size) >= 2 for size in sizes):
            raise PonomsError("give numbers from 2 up, as in 2,8.").about(
                setting("batch_size", self.batch_size)
            )
        if self.pono and not self.arch.startswith("resnet"):
            raise PonomsError(
                Phrase("{pono} needs residual blocks: use {arch} or resnet18.", arch="resnet14")
            )
        combinations = product(dict.fromkeys(map(int, sizes)), norms, sorted({False, self.pono}))
        return [Variant(cast(NormName, norm), pono, size) for size, norm, pono in combinations]
