"""Choosing where to compute."""

import logging
import os
import shutil
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from ponoms.basics.errors import Phrase, PonomsError, first_line

_warn_once = cache(logging.getLogger(__name__).warning)


def choose_device(name: str = "auto", card: int | None = None) -> torch.device:
    """`card` is the CUDA card to take, whichever one the name says."""
    present = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        name = os.environ.get("PONOMS_DEVICE", name)
    if name == "auto":
        name = next(kind for kind, count in present.items() if count)
        if name == "cpu" and (problem := unusable_card()):
            _warn_once(f"Using the CPU: {problem}.")
    if card is not None and name.startswith("cuda"):
        name = f"cuda:{card}"
    kind, _, index = name.partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise PonomsError(
            Phrase("{device} is unknown.", device=name), "Use auto, cpu, mps, cuda or cuda:N."
        )
    if int(index or 0) >= present[kind]:
        raise PonomsError(
            Phrase("{device} is not available on this machine.", device=name),
            Phrase("Use {device}.", device="auto"),
        )
    device = torch.device(name)
    if kind == "cuda" and (failure := failure_of(device)):
        raise PonomsError(
            f"torch {torch.__version__} cannot use {describe(device)}: {failure}. It is built for "
            f"{', '.join(torch.cuda.get_arch_list())}.",
            Phrase(
                "Install a build for this card and driver from pytorch.org, or use {device}.",
                device="cpu",
            ),
        )
    return device


def unusable_card() -> str | None:
    """The commonest mishap: a GPU is there, and training silently takes the CPU."""
    if torch.cuda.is_available() or not shutil.which("nvidia-smi"):
        return None
    cause = (
        "the driver is too old or no card is visible" if torch.version.cuda else "it has no CUDA"
    )
    return (
        f"an NVIDIA driver is installed, but this torch cannot use it: {cause}. Install a build "
        "for your driver from pytorch.org"
    )


def failure_of(device: torch.device) -> str | None:
    """Why the device cannot do the least of work, if so."""
    try:
        torch.empty(1, device=device).uniform_().item()
    except RuntimeError as error:
        return first_line(error)
    return None


def describe(device: torch.device) -> str:
    if device.type != "cuda":
        processor = torch.cpu.get_capabilities().get("cpu_name", "unknown")
        return f"{device} ({processor}, {torch.get_num_threads()} threads)"
    try:
        card = torch.cuda.get_device_properties(device)
    except RuntimeError:  # the driver does not answer
        return str(device)
    return f"{device} ({card.name}, sm_{card.major}{card.minor}, {card.total_memory / 1e9:.0f} GB)"


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Whether CUDA may round the factors of float32 convs and products to ten bits."""
    cudnn: Any = torch.backends.cudnn
    products = torch.backends.cuda.matmul
    # Reading `allow_tf32` can raise, but setting it serves both of torch's interfaces.
    before = cudnn.conv.fp32_precision == "tf32", products.fp32_precision == "tf32"
    cudnn.allow_tf32 = products.allow_tf32 = allowed
    try:
        yield
    finally:
        cudnn.allow_tf32, products.allow_tf32 = before


_precise_work: list[ExitStack] = []
_precise_lock = threading.Lock()


@contextmanager
def full_float32() -> Iterator[None]:
    """Without TF32, for as long as any thread asks so."""
    with _precise_lock:
        _precise_work.append(ExitStack())
        if len(_precise_work) == 1:
            _precise_work[0].enter_context(tf32(False))
    try:
        yield
    finally:
        with _precise_lock:
            _precise_work.pop().close()


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def reseed(device: torch.device, *numbers: int) -> None:
    """Make the device's next random numbers a function of these, so that no state needs saving."""
    seed = zlib.crc32(" ".join(map(str, numbers)).encode())
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an error class for it; MPS and the CPU raise a plain RuntimeError, which
    # Windows words in its own way.
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "bad allocation")
    typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return typed or any(phrase in str(error) for phrase in phrases)
