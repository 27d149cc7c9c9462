"""Finding the weights of pretrained networks: a local file, else the cache, else a download."""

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
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises errors of every kind
        raise PonomsError(
            f"{path} is damaged, or holds more than tensors and is unsafe to open "
            f"({type(error).__name__}). Copy it again, or save the network's state_dict() alone."
        ) from error


def hub_weights(repository: str, local: Path | None, file_setting: str) -> dict[str, Tensor]:
    if local is not None:
        return read_tensors(local / "model.safetensors" if local.is_dir() else local)
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    with suppress(FileNotFoundError):  # once the weights are here, the network is left alone
        return read_tensors(
            Path(hf_hub_download(repository, "model.safetensors", local_files_only=True))
        )
    logging.getLogger(__name__).info("Downloading %s from the Hugging Face Hub.", repository)
    try:
        # One try first, since the download itself retries for half a minute when offline.
        get_hf_file_metadata(hf_hub_url(repository, "model.safetensors"), timeout=20)
        path = hf_hub_download(repository, "model.safetensors")
    except Exception as error:
        raise unavailable(repository, file_setting, error) from error
    return read_tensors(Path(path))


def url_weights(name: str, url: str, local: Path | None, file_setting: str) -> dict[str, Tensor]:
    if local is not None:
        return read_tensors(local)
    try:
        with downloading():
            return torch.hub.load_state_dict_from_url(url, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError) as error:
        raise unavailable(name, file_setting, error) from error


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
