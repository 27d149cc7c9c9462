"""Versioned safetensors files: the container of models and of training state."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ponoms.basics.errors import PonomsError, newer_format
from ponoms.basics.files import write_atomically


def write_tensor_file(
    path: Path, format: str, version: int, tensors: dict[str, Tensor], facts: dict[str, Any]
) -> None:
    metadata = {"format": format, "format_version": str(version), "facts": json.dumps(facts)}
    write_atomically(path, safetensors.torch.save(host_copies(tensors), metadata))


def host_copies(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Neither shared nor channels-last, as safetensors wants them."""
    return {
        key: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for key, tensor in tensors.items()
    }


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}


def read_tensor_file(
    path: Path, format: str, version: int
) -> tuple[dict[str, Tensor], dict[str, Any], int]:
    """Give its tensors, its facts and its own version."""
    with _opened(path, format, version) as (file, facts, found):
        names = file.keys()
        # Copies, or the file would stay mapped, and Windows would let no run replace it.
        return {name: file.get_tensor(name).clone() for name in names}, facts, found


def read_facts(path: Path, format: str, version: int) -> tuple[dict[str, Any], int]:
    """And the file's own version."""
    with _opened(path, format, version) as (_, facts, found):
        return facts, found


@contextmanager
def _opened(path: Path, format: str, version: int) -> Iterator[tuple[Any, dict[str, Any], int]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != format:
                found = metadata.get("format", "unknown")
                raise PonomsError(f"{path} is not a {format} file (its format is {found}).")
            if int(metadata["format_version"]) > version:
                raise newer_format(path, metadata["format_version"], version)
            yield file, json.loads(metadata["facts"]), int(metadata["format_version"])
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise PonomsError(f"{path} is damaged, or is not a {format} file.") from error
