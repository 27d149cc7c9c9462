"""Choosing where to compute."""

import zlib

import torch

from ponoms.errors import PonomsError


def choose_device(name: str = "auto") -> torch.device:
    present = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        return torch.device(next(kind for kind, count in present.items() if count))
    kind, _, index = name.partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise PonomsError(f"--device {name} is unknown; use auto, cpu, mps, cuda or cuda:N.")
    if int(index or 0) >= present[kind]:
        raise PonomsError(f"--device {name} is not available on this machine; use --device auto.")
    return torch.device(name)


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
    # Only CUDA has an error class for it; MPS and the CPU raise a plain RuntimeError.
    phrases = ("out of memory", "can't allocate memory")
    typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return typed or any(phrase in str(error) for phrase in phrases)
