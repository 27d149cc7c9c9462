"""The training state file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from torch import Tensor

from ponoms.basics.errors import PonomsError
from ponoms.runs.migrations import state_facts, state_tensors
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import Model, ModelSpec
from ponoms.weights.tensor_file import read_facts, read_tensor_file, under, write_tensor_file

FORMAT, FORMAT_VERSION = "ponoms-state", 6

# The settings that a run's weights were made for, or that say which run it is.
FIXED_SETTINGS = {
    *("method", "generator", "encoder", "shortcut", "norm", "width", "blocks"),
    *("direction", "range_a", "range_b", "bands_a", "bands_b", "stack", "level", "labels", "seed"),
    *("normalise", "max_shift", "slices", "axes", "ignore_label"),
    *("optimizer", "muon_discriminators", "critic", "critic_taps"),
}


def fixed_settings(config: TrainConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", include=FIXED_SETTINGS)


class Progress(BaseModel):
    model_config = ConfigDict(frozen=True)

    spec: ModelSpec  # with the step that was reached
    seconds: float
    data_fingerprint: str
    settings: dict[str, Any]  # the fixed ones

    @staticmethod
    def read(path: Path) -> "Progress":
        return Progress.of(path, *read_facts(path, FORMAT, FORMAT_VERSION))

    @staticmethod
    def of(path: Path, facts: dict[str, Any], version: int) -> "Progress":
        try:
            return Progress.model_validate(state_facts(facts, version))
        except (ValidationError, LookupError, TypeError) as error:
            raise PonomsError(f"{path} is damaged: its description is not valid.") from error


@dataclass(frozen=True)
class SavedState:
    tensors: dict[str, Tensor]
    progress: Progress

    @staticmethod
    def read(path: Path) -> "SavedState":
        tensors, facts, version = read_tensor_file(path, FORMAT, FORMAT_VERSION)
        return SavedState(state_tensors(tensors, version), Progress.of(path, facts, version))

    def write(self, path: Path) -> None:
        facts = self.progress.model_dump(mode="json")
        write_tensor_file(path, FORMAT, FORMAT_VERSION, self.tensors, facts)

    def of_rank(self, rank: int) -> dict[str, Tensor]:
        return {
            key: self.tensors.get(f"rank{rank}.{key}", tensor)
            for key, tensor in self.tensors.items()
            if not key.startswith("rank")
        }

    def model(self) -> Model:
        tensors = under("averaged.", self.tensors) or under("method.generators.", self.tensors)
        return Model(self.progress.spec, tensors)
