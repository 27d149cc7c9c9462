"""The training state file."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ponoms.training.learner import Learner
from ponoms.weights.model_file import ModelSpec
from ponoms.weights.tensor_file import read_tensor_file, write_tensor_file

STATE_FILE = "state.safetensors"
STATE_FORMAT = "ponoms-state"
STATE_VERSION = 2


@dataclass(frozen=True)
class SavedState:
    tensors: dict[str, Tensor]
    spec: ModelSpec  # with the step that was reached
    seconds: float
    data_fingerprint: str

    @staticmethod
    def read(folder: Path) -> "SavedState | None":
        if not (folder / STATE_FILE).exists():
            return None
        tensors, facts = read_tensor_file(folder / STATE_FILE, STATE_FORMAT, STATE_VERSION)
        spec = ModelSpec.model_validate(facts["spec"])
        return SavedState(tensors, spec, facts["seconds"], facts["data_fingerprint"])

    def write(self, folder: Path) -> None:
        facts = {
            "spec": self.spec.model_dump(mode="json"),
            "seconds": self.seconds,
            "data_fingerprint": self.data_fingerprint,
        }
        write_tensor_file(folder / STATE_FILE, STATE_FORMAT, STATE_VERSION, self.tensors, facts)

    def of_rank(self, rank: int) -> dict[str, Tensor]:
        return {
            key: self.tensors.get(f"rank{rank}.{key}", tensor)
            for key, tensor in self.tensors.items()
            if not key.startswith("rank")
        }


def state_of_all_ranks(learner: Learner) -> dict[str, Tensor]:
    """Parameters are equal on all ranks; buffers, such as the pool, are each rank's own."""
    state = learner.state_dict()
    if learner.world.size > 1:
        own = {f"method.{key}": t.cpu() for key, t in learner.method.named_buffers()}
        for rank, buffers in enumerate(learner.world.gather(own)[1:], 1):
            state |= {f"rank{rank}.{key}": tensor for key, tensor in buffers.items()}
    return state
