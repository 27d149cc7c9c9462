"""Finding the weights of pretrained networks: a local file, else the cache, else a download."""

import hashlib
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase, PonomsError, first_line, setting
from ponoms.networks.old_torch_files import read_old_file

HUB_FILE = "model.safetensors"
# The commit and the SHA-256 of each.
PINNED = {
    "facebook/dinov2-small": (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "timm/resnet50.a1_in1k": (
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "timm/inception_v3.tv_in1k": (
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "timm/vgg16.tv_in1k": (
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
}


class WeightsUnavailable(PonomsError):
    """A pretrained network cannot be had; the message gives the remedy."""

    def or_else(self, remedy: Phrase) -> PonomsError:
        return PonomsError(self.cause, Phrase("{} {}", self.remedy, remedy))


def unavailable(name: str, file_setting: str, error: Exception) -> WeightsUnavailable:
    return WeightsUnavailable(
        f"The {name} weights could not be downloaded ({first_line(error)[:120]}).",
        Phrase("Give a local copy with {}.", setting(file_setting)),
    )


@contextmanager
def downloading() -> Iterator[None]:
    """torch.hub would wait for minutes on a silent firewall, and it prints among our results."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(10)
    try:
        with redirect_stdout(StringIO()):
            yield
    finally:
        socket.setdefaulttimeout(before)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file, or a torch file without running any code from it."""
    if not path.is_file():
        raise PonomsError(f"{path} is not a file.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        if not _is_zip(path):
            return read_old_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises errors of every kind
        raise PonomsError(
            f"{path} is damaged, or holds more than tensors and is unsafe to open "
            f"({type(error).__name__}). Copy it again, or save the network's state_dict() alone."
        ) from error


def hub_weights(repository: str, local: Path | None, file_setting: str) -> dict[str, Tensor]:
    """A mirror may serve only the main branch, so that comes first, and the digest decides."""
    if local is not None:
        return read_tensors(local / HUB_FILE if local.is_dir() else local)
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    commit, digest = PINNED[repository]
    for revision in (commit, "main"):  # once the weights are here, the network is left alone
        with suppress(FileNotFoundError):
            path = hf_hub_download(repository, HUB_FILE, revision=revision, local_files_only=True)
            if _digest_of(path) == digest:
                return read_tensors(Path(path))
    logging.getLogger(__name__).info("Downloading %s from the Hugging Face Hub.", repository)
    problem: Exception = ValueError("what was served is not the expected file")
    for revision in ("main", commit):
        try:
            # One try first, since the download itself retries for half a minute when offline.
            get_hf_file_metadata(hf_hub_url(repository, HUB_FILE, revision=revision), timeout=20)
            path = hf_hub_download(repository, HUB_FILE, revision=revision, force_download=True)
        except Exception as error:
            problem = error if revision == "main" else problem
            break
        if _digest_of(path) == digest:
            return read_tensors(Path(path))
    raise unavailable(repository, file_setting, problem) from problem


def url_weights(name: str, url: str, local: Path | None, file_setting: str) -> dict[str, Tensor]:
    """Such a file's name ends in the start of its digest."""
    path = local or Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if local is None and not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with downloading():
                torch.hub.download_url_to_file(url, str(path), path.stem.rpartition("-")[2])
        except (OSError, RuntimeError) as error:
            raise unavailable(name, file_setting, error) from error
    return read_tensors(path)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _digest_of(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_frozen(
    network: nn.Module, weights: dict[str, Tensor], name: str, file_setting: str
) -> None:
    """Load every weight of the network, so that none can stay random unnoticed."""
    try:
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
    except (KeyError, TypeError, RuntimeError) as error:
        cause = "The file given with {} does not hold {} weights."
        raise PonomsError(Phrase(cause, setting(file_setting), name)) from error
    network.eval().requires_grad_(False)
