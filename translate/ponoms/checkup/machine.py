"""What is installed, and what it can compute on."""

import platform
from importlib.metadata import distributions

import torch

PACKAGES = ("pono-ms", "torch", "torchvision", "triton", "timm", "numpy", "pillow", "gradio")


def versions() -> dict[str, str]:
    # Of two copies, the first on the path is the one in use.
    installed = {package.name.lower(): package.version for package in [*distributions()][::-1]}
    cuda = f"CUDA {torch.version.cuda}, cuDNN {_cudnn()}" if torch.version.cuda else "no CUDA"
    return {
        "System": f"{platform.platform()}, Python {platform.python_version()}",
        "Packages": ", ".join(
            f"{name} {installed[name]}" for name in PACKAGES if name in installed
        ),
        "torch is built with": cuda,
    }


def _cudnn() -> str:
    try:
        return str(torch.backends.cudnn.version())
    except RuntimeError:  # another cuDNN comes first on the library path
        return "of a conflicting version"
