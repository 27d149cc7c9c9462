"""The package's messages and names, in words for a visitor who has no command line."""

import re
from pathlib import Path

from ponoms.basics.errors import FileError, Message
from ponoms.data.domain import Domain
from ponoms.web.pairs import Pair

SCORE_NAMES = {
    "l1": "Pixel error (L1)",
    "psnr": "Signal to noise (PSNR)",
    "psnr_fitted": "PSNR after matching brightness",
    "ssim": "Likeness to the target (SSIM)",
    "pearson": "Correlation with the target",
    "lpips": "Perceived error (LPIPS)",
    "kd_resnet50": "Distance from real (ResNet-50)",
    "kd_dino": "Distance from real (DINOv2)",
    "kid": "Distance from real (KID)",
}


def for_visitor(message: Message) -> str:
    """Without a remedy that names a setting, since the page has none."""
    if isinstance(message, FileError) and isinstance(message.path, Path):
        message = message.about(message.path.name)  # its folder is the server's business
    remedy = message.remedy if isinstance(message.remedy, str) else None
    text = Message(message.cause, remedy).worded(lambda name, _: name.replace("_", " "))
    return text.removesuffix(".") + "."


def twin_title(shortcut: str) -> str:
    return "Without PONO-MS" if shortcut == "none" else f"With PONO-{shortcut.upper()}"


def task(pair: Pair, reverse: bool) -> str:
    sides = zip(pair.way(reverse), pair.domains(reverse), strict=True)
    takes, makes = (f"{name} ({_kind(domain)})" for name, domain in sides)
    return f"Takes: {takes}. Makes: {makes}."


def file_name(*parts: str) -> str:
    """Safe on any system, and in a zip."""
    return "_".join(re.sub(r"[^\w.+-]+", "-", part).strip(".-")[:48] or "image" for part in parts)


def _kind(domain: Domain) -> str:
    return str(domain) if domain.has_units else str(domain).partition(",")[0]
