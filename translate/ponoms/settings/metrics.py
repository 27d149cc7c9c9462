"""The table of metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ponoms.basics.errors import PonomsError
from ponoms.settings.base import Settings


@dataclass(frozen=True)
class Metric:
    # target: against each pair's target. input: against the input. frechet, kernel: between the
    # sets of outputs and real images. diversity: between one input's styles.
    kind: Literal["target", "input", "frechet", "kernel", "diversity"]
    title: str
    caption: str
    network: str | None = None
    higher_is_better: bool = False
    needs_labels: bool = False
    is_usual: bool = True  # the others are slow or a large download, and have to be named


KERNEL = "How far the outputs, as a set, are from real images; 0 if they cannot be told apart."
FRECHET = "Like the kernel distance, but too high on few images, by an amount that varies."
DIVERSITY = "How much the styles of one input differ from each other."

METRICS = {
    "l1": Metric("target", "L1", "Mean error, on a scale of 0 to 1. It favours blur."),
    "psnr": Metric("target", "PSNR", "Squared error, in decibels. It favours blur.", None, True),
    "psnr_fitted": Metric(
        "target", "Fitted PSNR", "PSNR after each output's best gain and offset.", None, True
    ),
    "ssim": Metric("target", "SSIM", "Local likeness to the target; 1 is equal.", None, True),
    "pearson": Metric(
        "target", "Correlation", "Pearson's, with the target; 0 is no relation.", None, True
    ),
    "accuracy": Metric(
        "target", "Accuracy", "The share of pixels with the right label.", None, True, True
    ),
    "iou": Metric(
        "target", "IoU", "Intersection over union, averaged over labels.", None, True, True
    ),
    "lpips": Metric("target", "LPIPS", "Perceived difference from the target.", "lpips"),
    "lpips_vgg": Metric(
        "target", "LPIPS (VGG)", "Perceived difference from the target.", "vgg", is_usual=False
    ),
    "change": Metric("input", "Change", "The median change of a pixel, in grey levels of 255."),
    "structure": Metric(
        "input", "Structure kept", "How much of the input's pattern stays; 1 is all.", None, True
    ),
    "fid": Metric("frechet", "FID", FRECHET, "inception"),
    "kid": Metric("kernel", "KID", KERNEL, "inception"),
    # torchvision's weights are not those of FID and KID, so neither are these figures.
    "fd_inception": Metric(
        "frechet", "Fréchet distance (Inception)", FRECHET, "inception_v3", is_usual=False
    ),
    "kd_inception": Metric(
        "kernel", "Kernel distance (Inception)", KERNEL, "inception_v3", is_usual=False
    ),
    "fd_dino": Metric("frechet", "Fréchet distance (DINOv2)", FRECHET, "dino"),
    "kd_dino": Metric("kernel", "Kernel distance (DINOv2)", KERNEL, "dino"),
    "fd_resnet50": Metric("frechet", "Fréchet distance (ResNet-50)", FRECHET, "resnet50"),
    "kd_resnet50": Metric("kernel", "Kernel distance (ResNet-50)", KERNEL, "resnet50"),
    "diversity": Metric("diversity", "Diversity (LPIPS)", DIVERSITY, "lpips", True),
    "diversity_dino": Metric("diversity", "Diversity (DINOv2)", DIVERSITY, "dino", True),
}
# The titles of what only a run scores, on its held-out crops. Higher is better for all.
CROP_SCORES = {
    "similarity": "Similarity to the target (DINOv2)",
    "merit": "Likeness × kept",
    "likeness": "Likeness to real images (DINOv2)",
    "kept": "Kept of the input",
}
# Raised whenever a score's meaning changes, so that stored scores are not mixed with new ones.
DEFINITION = 3


class WeightFiles(Settings):
    alexnet_weights: Path | None = None
    """Local torchvision AlexNet weights, for LPIPS."""
    inception_weights: Path | None = None
    """Local torch-fidelity Inception weights, for FID and KID."""
    dino_weights: Path | None = None
    """Local model.safetensors of facebook/dinov2-small."""
    resnet50_weights: Path | None = None
    """Local model.safetensors of timm/resnet50.a1_in1k."""
    inception_v3_weights: Path | None = None
    """Local model.safetensors of timm/inception_v3.tv_in1k, for fd_inception and kd_inception."""
    vgg_weights: Path | None = None
    """Local VGG-16 weights, of timm/vgg16.tv_in1k or torchvision, for LPIPS."""


def metric_names(asked: str | Iterable[str] | None) -> list[str] | None:
    """From a list, or from text with commas."""
    if asked is None:
        return None
    parts = asked.split(",") if isinstance(asked, str) else asked
    names = [name.strip().lower().replace("-", "_") for name in parts]
    for name in names:
        if name not in METRICS:
            raise PonomsError(f"There is no metric {name!r}. Choose from: {', '.join(METRICS)}.")
    return list(dict.fromkeys(names))


def needs_pairs(asked: str | None) -> bool:
    return any(METRICS[name].kind == "target" for name in metric_names(asked) or ())


def flattered(name: str, trained_against: Iterable[str]) -> bool:
    """Training's LPIPS is the one on VGG, whose features AlexNet's resemble."""
    network = METRICS[name].network
    return ("lpips" if network == "vgg" else network) in set(trained_against)
