"""The package's messages and names, in words for a visitor who has no command line."""

import unicodedata
from pathlib import Path

from ponoms.basics.errors import FileError, Message
from ponoms.data.domain import Domain
from ponoms.settings.metrics import METRICS
from ponoms.web.pairs import Pair

MOST_BYTES = 72  # of each of a name's three parts; a whole name may have 255
SCORE_NAMES = {
    "l1": "Pixel error (L1)",
    "psnr": "Signal to noise (PSNR)",
    "psnr_fitted": "PSNR after matching brightness",
    "ssim": "Likeness to the target (SSIM)",
    "pearson": "Correlation with the target",
    "lpips": "Perceived error (LPIPS)",
    "lpips_vgg": "Perceived error (LPIPS, VGG)",
    "kd_resnet50": "Distance from real (ResNet-50)",
    "change": "Typical change of a pixel",
    "kd_inception": "Distance from real (Inception)",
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
    if pair.spec.a.takes_any_image:
        return "Takes: any image or stack, of any bands and units. Makes: the same, restored."
    sides = zip(pair.way(reverse), pair.domains(reverse), strict=True)
    takes, makes = (f"{name} ({_kind(domain)})" for name, domain in sides)
    return f"Takes: {takes}. Makes: {makes}."


def score_name(name: str) -> str:
    return SCORE_NAMES.get(name, METRICS[name].title)


def file_name(*parts: str) -> str:
    """Safe on any system, and in a zip."""
    return "_".join(map(_safe, parts))


def _safe(part: str) -> str:
    """Marks are parts of letters, as accents and Devanagari's vowels are."""
    kept = (
        x if unicodedata.category(x)[0] in "LMN" or x in "_.+-\u200c\u200d" else " "
        for x in unicodedata.normalize("NFC", part)
    )
    name = "-".join("".join(kept).split()).strip(".-")
    return name.encode()[:MOST_BYTES].decode(errors="ignore") or "image"


def _kind(domain: Domain) -> str:
    return str(domain) if domain.has_units else str(domain).partition(",")[0]
