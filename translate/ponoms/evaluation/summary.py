"""Scores as people read them."""

from collections.abc import Iterator, Sequence

from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.evaluation.protocol import border_for
from ponoms.evaluation.test_sets import TestSet
from ponoms.settings.metrics import METRICS

FEW_IMAGES = 50
FEW_FOR_FRECHET = 2048
FLATTERED = "* The model was trained against these features, which flatters the score."


def sample_note(images: int, data: str, resize: int | None) -> str:
    size = f"resized to {resize} px" if resize else "at their own size"
    return f"{images} images of {data}, {size}."


def scale_note(size: int) -> Phrase:
    note = (
        "Inputs were translated at the scale of training, as by translate. {resize} also scores "
        "them there, as compare does, and {own_size} translates them as they are."
    )
    return Phrase(note, resize=size, own_size=True)


def protocol_notes(test_set: TestSet) -> Iterator[str]:
    if test_set.degradation:
        yield f"Each input is its target after {test_set.degradation}, with a fixed seed."
    if test_set.protocol:
        times = test_set.spec.enlargement
        border = f", less a border of {border_for(times)} px" * (times > 1)
        yield f"Colour is scored on Y (BT.601){border}."


def pair_notes(test_set: TestSet) -> Iterator[Text]:
    max_shift, blank = test_set.max_shift, len(test_set.blank)
    yield from protocol_notes(test_set)
    if max_shift:
        note = (
            "Each target was moved by up to {} px to fit, for every column; {max_shift} does not."
        )
        yield Phrase(note, max_shift, max_shift=0)
    if blank:
        yield f"{blank} images or planes are blank in input and target alike, and were left out."


def unavailable_notes(causes: dict[str, PonomsError]) -> list[Phrase]:
    names: dict[PonomsError, list[str]] = {}
    for name, cause in causes.items():
        names.setdefault(cause, []).append(name)
    return [Phrase("Unavailable: {}. {}", ", ".join(x), cause) for cause, x in names.items()]


def style_note(fixed: bool) -> Text:
    if fixed:
        return "Outputs are in the one style that translate writes by default."
    note = "Each output is in a random style; {style} scores the one that translate writes."
    return Phrase(note, style="fixed")


def sample_warnings(images: int, names: Sequence[str]) -> list[str]:
    warnings = []
    if images < FEW_IMAGES:
        warnings.append(f"{images} images are a small sample, so every score is rough.")
    if images < FEW_FOR_FRECHET and any(METRICS[name].kind == "frechet" for name in names):
        warnings.append(
            f"On a sample as small as {images} images, Fréchet distances come out too high, and "
            "less so for outputs that vary too little. Go by the kernel distances instead."
        )
    return warnings


def picked_note(step: int, score: str) -> str:
    return (
        f"Picked: step {step} was kept for its run's best held-out {score}, so scores on those "
        "images flatter it."
    )


def label(name: str, flattered: bool, readable: bool = False) -> str:
    arrow = "↑" if METRICS[name].higher_is_better else "↓"
    return f"{METRICS[name].title if readable else name} {arrow}{' *' if flattered else ''}"


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "–"
    return f"{value:{sign}.0f}" if abs(value) >= 1000 else f"{value:{sign}#.4g}"


def seed_text(seed: int | None) -> str:
    return "–" if seed is None else str(seed)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
