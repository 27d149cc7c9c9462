"""Scores as people read them."""

from collections.abc import Sequence

from ponoms.settings.metrics import METRICS

FEW_IMAGES = 50
FEW_FOR_FRECHET = 2048
FLATTERED = "* The model was trained against these features, which flatters the score."


def sample_note(images: int, data: str, resize: int | None) -> str:
    size = f"resized to {resize} px" if resize else "at their own size"
    return f"{images} images of {data}, {size}."


def sample_warnings(images: int, names: Sequence[str]) -> list[str]:
    warnings = []
    if images < FEW_IMAGES:
        warnings.append(f"{images} images are a small sample, so every score is rough.")
    if images < FEW_FOR_FRECHET and any(METRICS[name].kind == "frechet" for name in names):
        warnings.append(
            f"On a sample as small as {images} images, Fréchet distances come out too high: "
            "compare them only at equal counts. Kernel distances have no such bias."
        )
    return warnings


def picked_note(step: int, score: str) -> str:
    return (
        f"Picked: step {step} was kept for its run's best held-out {score}, so scores on those "
        "images flatter it."
    )


def label(name: str, flattered: bool) -> str:
    return f"{name} {'↑' if METRICS[name].higher_is_better else '↓'}{' *' if flattered else ''}"


def number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.0f}" if abs(value) >= 1000 else f"{value:{sign}#.4g}"
