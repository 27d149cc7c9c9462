"""The files of a run folder, and saving and restoring a learner there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
from torch import Tensor

from ponoms.errors import PonomsError
from ponoms.files import PARTIAL_FILES
from ponoms.training.learner import Learner
from ponoms.weights.model_file import ModelSpec
from ponoms.weights.tensor_file import read_tensor_file, write_tensor_file

CONFIG_FILE = "config.toml"
STATE_FILE = "state.safetensors"
STATE_FORMAT = "ponoms-state"
STATE_VERSION = 1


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


def require_unused(folder: Path) -> None:
    if (folder / CONFIG_FILE).exists():
        raise PonomsError(
            f"{folder} already holds a run. Continue it with `ponoms resume`, or change --out."
        )
    if folder.is_file() or any(p.is_file() and p.name[0] != "." for p in folder.rglob("*")):
        raise PonomsError(f"{folder} exists and is not an empty folder. Choose another --out.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other processes out, and sweep up what a killed one left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise PonomsError(f"Another process is training in {folder}. Stop it first.") from None
    with lock:
        for partial in folder.glob(PARTIAL_FILES):
            partial.unlink()
        yield
