"""Telling an input that is unlike those a model was trained on, from six numbers of each."""

import math

import numpy as np

from ponoms.data.domain import Domain
from ponoms.media.raster import Raster

POINTS = 64 * 64
MARGIN = 0.25  # beyond the training inputs' extremes, as a share of the way between them
FAINT = 2e-3  # in [-1, 1]; keeps the logarithms of a blank image finite

# For each trait: its least margin, and the words for too little and too much of it.
TRAITS = {
    "brightness": (0.15, "darker", "brighter"),
    "contrast": (math.log(1.6), "lower in contrast", "higher in contrast"),
    "grain": (math.log(1.6), "smoother", "grainier"),
    "disorder": (0.1, "more blurred", "more like pure noise"),
    "saturation": (0.05, "less saturated", "more saturated"),
    "colour": (0.05, "less colourful", "more colourful"),
}

Traits = dict[str, float]


def traits_of(raster: Raster, domain: Domain) -> Traits | None:
    """Measure a grid of pixels and their neighbours, as the network sees them. None if too few."""
    step = max(int((raster.size[0] * raster.size[1] / POINTS) ** 0.5), 1)
    grids = [np.s_[:-1:step, :-1:step], np.s_[1::step, :-1:step], np.s_[:-1:step, 1::step]]
    known = np.all([raster.full_mask[grid] for grid in grids], 0)
    if known.sum() < 16:
        return None
    pixels = np.stack([raster.pixels[grid][known] for grid in grids])
    here, *beside = domain.encode(pixels).mean(0)
    contrast, grain = here.std(), np.sqrt(np.square(beside - here).mean() / 2)
    colour = 0.0
    if raster.channels == 3 and domain.colour:  # also where a grey model gets a colour picture
        colour = domain.model_copy(update={"channels": 3}).encode(pixels[:1]).std(0).mean()
    is_flat = pixels.min() == pixels.max()
    found = {
        "brightness": here.mean(),
        "contrast": math.log(contrast + FAINT),
        "grain": math.log(grain + FAINT),
        "disorder": grain / (contrast + FAINT),
        "saturation": 0 if is_flat else (pixels == pixels.max()).mean(),
        "colour": colour,
    }
    return {name: float(value) for name, value in found.items()}


def familiar_ranges(images: list[Traits]) -> tuple[tuple[str, float, float], ...]:
    ranges = []
    for name, (least, _, _) in TRAITS.items() if images else ():
        low, high = min(x[name] for x in images), max(x[name] for x in images)
        margin = max(MARGIN * (high - low), least)
        if name == "disorder":  # it ends at 1, which is never familiar unless the inputs reach it
            margin = min(margin, max((1 - high) / 2, 0.03))
        ranges.append((name, round(low - margin, 3), round(high + margin, 3)))
    return tuple(ranges)


def unfamiliar(raster: Raster, domain: Domain) -> list[str]:
    """Say in which ways an image is unlike the domain's training inputs."""
    traits = traits_of(raster, domain) if domain.familiar else None
    return [
        TRAITS[name][1] if traits[name] < low else TRAITS[name][2]
        for name, low, high in domain.familiar
        if traits and name in traits and not low <= traits[name] <= high
    ]
