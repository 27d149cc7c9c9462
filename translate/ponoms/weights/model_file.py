"""The model file: generators in safetensors, with all that it takes to use them as metadata."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, Field

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.layers.norms import use_own_statistics
from ponoms.networks.architecture import Architecture, Generator
from ponoms.networks.by_name import ByName
from ponoms.networks.generators import GENERATORS, make_generator
from ponoms.networks.predictions import image_and_log_scale
from ponoms.settings.choices import Crop, Direction, Names, PredictionName
from ponoms.weights.audit import Audit
from ponoms.weights.tensor_file import read_tensor_file, under, write_tensor_file

MODEL_FILE = "model.safetensors"
FORMAT = "ponoms-model"
FORMAT_VERSION = 4
BLOCKS_BUILT_ON_TRUST = 200
FOR_THE_NEXT_FRAME = (
    "The targets are much grainier than the outputs. If that is noise, the intervals are for the "
    "next noisy frame, not for the true value."
)


class Pick(BaseModel):
    """Why a checkpoint was kept as the best. Its scores on those images flatter it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    score: str
    value: float
    images: str  # a fingerprint of the held-out files


class Interval(BaseModel):
    """The calibration of the predicted error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The half-width of a 90% interval is factor × scale ** exponent.
    factor: float = Field(ge=0)
    exponent: float = Field(default=1, ge=0, le=1)
    images: str = ""  # a fingerprint of the files that gave it
    has_noisy_targets: bool = False


class ModelSpec(BaseModel):
    """`a` is the input side and `b` the output side, whichever folders they came from."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    architecture: Architecture
    a: Domain = Domain()
    b: Domain = Domain()
    names: Names | None = None  # of a and b
    paired: bool  # whether it was trained on partners that show the same scene
    two_way: bool = False
    direction: Direction = "AtoB"
    size: int = Field(default=256, gt=0)
    crop: Crop = "resize"
    own_statistics: bool = False  # batch norms use each image's statistics, not running ones
    trained_against: tuple[str, ...] = ()  # feature networks, whose scores flatter this model
    step: int = 0
    picked: Pick | None = None
    predicts: PredictionName = "image"  # from a to b
    interval: Interval | None = None
    audit: Audit | None = None  # at the end of a paired run
    max_shift: int = Field(default=0, ge=0)  # by which its pairs were out of line, in pixels
    enlargement: int = Field(default=1, ge=1, le=64)  # from inputs to outputs
    knows_scale: bool = True  # an imported checkpoint's size is a guess
    is_unrelated: bool = False  # its training ended with no relation to the targets

    def __str__(self) -> str:
        arch = self.architecture
        depth = f"{arch.levels} levels" if arch.generator == "unet" else f"{arch.blocks} blocks"
        kind = ", ".join(dict.fromkeys([self.method, arch.generator]))
        traits = {"light": f"encoder {arch.encoder}", "restorer": "no norm"}
        trait = traits.get(arch.generator, f"norm {arch.norm}")
        picked = f", picked by its held-out {self.picked.score}" if self.picked else ""
        return (
            f"{kind} of width {arch.width} with {depth}, "
            f"{trait}, shortcut {arch.shortcut}, {self.size} px{picked}"
        )

    def doubts(self) -> list[str]:
        """Say what speaks against trusting it. Invented pictures need not keep values true."""
        if self.is_unrelated:
            return [
                "This model's training ended with no relation between its outputs and the targets, "
                "so its results mean nothing."
            ]
        is_faithful = self.predicts != "image"
        if self.audit and (is_faithful or self.b.has_units):
            faults = "; ".join(self.audit.faults(must_beat_blur=is_faithful))
            return [f"This model failed its audit: {faults}."] if faults else []
        return []

    def way(self, reverse: bool = False) -> Names:
        """What it takes and what it makes. Sides without a name go by their letter."""
        a, b = self.names or self.direction.split("to")
        return (b, a) if reverse else (a, b)

    @property
    def styled(self) -> bool:
        return GENERATORS[self.architecture.generator].style_size > 0

    @property
    def has_uncertainty(self) -> bool:
        return self.predicts == "image and error"

    @property
    def has_strength(self) -> bool:
        """Whether its output is its input and a correction, which can be scaled."""
        return self.architecture.adds_input and not (self.a.labels or self.b.labels)

    @property
    def training_scale(self) -> int | None:
        """The shorter side that gives the scale seen in training, if images were resized."""
        return self.size if self.crop == "resize" else None

    @property
    def suits_low_precision(self) -> bool:
        return self.a.suits_low_precision and self.b.suits_low_precision

    def classes(self) -> torch.Tensor | None:
        """Labels × channels in [-1, 1], if it predicts classes."""
        return torch.from_numpy(self.b.encoded_labels().T) if self.predicts == "classes" else None

    def image_of(self, values: torch.Tensor) -> torch.Tensor:
        """N × the target's channels × H × W, from what a generator gives."""
        if (classes := self.classes()) is not None:
            return classes.to(values.device)[values.argmax(1)].permute(0, 3, 1, 2)
        return values if self.predicts == "image" else values.chunk(2, 1)[0]

    def log_scale_of(self, values: torch.Tensor) -> torch.Tensor:
        """Likewise, of its error. It is bounded where the range is more than a scale."""
        return image_and_log_scale(values, is_bounded=not self.b.is_relative)[1]

    def predicted_channels(self, target: Domain) -> int:
        if self.predicts == "classes":
            return len(target.labels or ())
        return target.channels * (1 if self.predicts == "image" else 2)

    def make_generator(self, reverse: bool) -> Generator:
        source, target = (self.b, self.a) if reverse else (self.a, self.b)
        return make_generator(self.architecture, source.channels, self.predicted_channels(target))

    def copies_among(self, keys: Iterable[str]) -> dict[str, str]:
        """The way back has the same frozen encoder as the way there, so a file holds it once."""
        frozen = self.architecture.encoder == "imagenet"
        copies = (key for key in keys if frozen and key.startswith("b_to_a.encoder."))
        return {key: key.replace("b_to_a", "a_to_b") for key in copies}

    def make_generators(self) -> ByName[Generator]:
        ways = ["a_to_b", "b_to_a"] if self.two_way else ["a_to_b"]
        return ByName({way: self.make_generator(reverse=way == "b_to_a") for way in ways})


@dataclass(frozen=True)
class Model:
    spec: ModelSpec
    tensors: dict[str, torch.Tensor]

    def generator(self, reverse: bool = False) -> Generator:
        """A fresh generator, ready for inference."""
        if reverse and not self.spec.two_way:
            raise PonomsError(
                f"This {self.spec.method} model goes one way only.", Phrase("Drop {reverse}.")
            )
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            generator = self.spec.make_generator(reverse)
        generator.load_state_dict(self.of_way(reverse))
        if self.spec.own_statistics:
            use_own_statistics(generator)
        return generator.eval().requires_grad_(False)

    def noting(self, **facts: object) -> "Model":
        return Model(self.spec.model_copy(update=facts), self.tensors)

    def of_way(self, reverse: bool) -> dict[str, torch.Tensor]:
        return under("b_to_a." if reverse else "a_to_b.", self.tensors)

    def domains(self, reverse: bool = False) -> tuple[Domain, Domain]:
        return (self.spec.b, self.spec.a) if reverse else (self.spec.a, self.spec.b)

    def save(self, path: Path, *, half: bool = False) -> None:
        copies = self.spec.copies_among(self.tensors)
        tensors = {
            key: tensor.half() if half and tensor.ndim > 1 else tensor
            for key, tensor in self.tensors.items()
            if not (key in copies and torch.equal(tensor, self.tensors[copies[key]]))
        }
        facts = self.spec.model_dump(mode="json")
        write_tensor_file(path, FORMAT, FORMAT_VERSION, tensors, facts)

    @staticmethod
    def read(path: Path, migrated: Callable[[dict[str, Any], int], dict[str, Any]]) -> "Model":
        """`migrated` brings the description of a file of any version up to date."""
        tensors, facts, version = read_tensor_file(path, FORMAT, FORMAT_VERSION)
        try:
            spec = ModelSpec.model_validate(migrated(facts, version))
            if spec.architecture.blocks > max(len(tensors), BLOCKS_BUILT_ON_TRUST):
                raise ValueError("more blocks than the file could fill")
            with torch.device("meta"):
                expected = spec.make_generators().state_dict()
            tensors = {
                copy: tensors[key] for copy, key in spec.copies_among(expected).items()
            } | tensors
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise PonomsError(f"{path} is damaged: its description is not valid.") from error
        if {k: t.shape for k, t in expected.items()} != {k: t.shape for k, t in tensors.items()}:
            raise PonomsError(f"{path} is damaged: its weights do not fit its description.")
        return Model(spec, tensors)
