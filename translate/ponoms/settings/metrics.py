"""The table of metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ponoms.basics.errors import PonomsError


@dataclass(frozen=True)
class Metric:
    # target: against each pair's target. input: against the input. frechet, kernel: between the
    # sets of outputs and real images. diversity: between one input's styles.
    kind: Literal["target", "input", "frechet", "kernel", "diversity"]
    title: str
    network: str | None = None
    higher_is_better: bool = False


METRICS = {
    "l1": Metric("target", "L1"),
    "psnr": Metric("target", "PSNR", higher_is_better=True),
    "ssim": Metric("target", "SSIM", higher_is_better=True),
    "lpips": Metric("target", "LPIPS", "lpips"),
    "structure": Metric("input", "Structure kept", higher_is_better=True),
    "fid": Metric("frechet", "FID", "inception"),
    "kid": Metric("kernel", "KID", "inception"),
    "fd_dino": Metric("frechet", "Fréchet distance, DINOv2", "dino"),
    "kd_dino": Metric("kernel", "Kernel distance, DINOv2", "dino"),
    "fd_resnet50": Metric("frechet", "Fréchet distance, ResNet-50", "resnet50"),
    "kd_resnet50": Metric("kernel", "Kernel distance, ResNet-50", "resnet50"),
    "diversity": Metric("diversity", "Diversity, LPIPS", "lpips", higher_is_better=True),
    "diversity_dino": Metric("diversity", "Diversity, DINOv2", "dino", higher_is_better=True),
}


class WeightFiles(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    alexnet_weights: Path | None = None
    """Local torchvision AlexNet weights, for LPIPS."""
    inception_weights: Path | None = None
    """Local torch-fidelity Inception weights, for FID and KID."""
    dino_weights: Path | None = None
    """Local model.safetensors of facebook/dinov2-small."""
    resnet50_weights: Path | None = None
    """Local model.safetensors of timm/resnet50.a1_in1k."""


def metric_names(text: str | None) -> list[str] | None:
    """From a comma-separated list."""
    if text is None:
        return None
    names = [name.strip().lower().replace("-", "_") for name in text.split(",")]
    for name in names:
        if name not in METRICS:
            raise PonomsError(f"There is no metric {name!r}. Choose from: {', '.join(METRICS)}.")
    return list(dict.fromkeys(names))


def flattered(name: str, trained_against: Iterable[str]) -> bool:
    return METRICS[name].network in set(trained_against)
