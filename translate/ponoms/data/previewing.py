"""Choosing the held-out crops that previews show."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ponoms.data.domain import Domain
from ponoms.data.samples import content, in_windows
from ponoms.data.survey import Dataset
from ponoms.media.picture import Picture, at_least, centre_crop
from ponoms.media.source import spread_windows

MOST_WINDOWS_A_SIDE = 12


class Shown(NamedTuple):
    images: Tensor
    valid: Tensor  # N×1×H×W


def preview_images(data: Dataset, size: int, count: int) -> tuple[Shown, Shown]:
    """A fixed choice of each side; of native images, the crops that show most."""
    domains = data.a, data.b
    held_out = in_windows(data.held_out, (data.a.reading, data.b.reading), data.paired)
    files = min(count, len(held_out.a), len(held_out.b))
    rows: list[tuple[Picture, Picture]] = []
    for row in range(files):
        a, b = (
            data.cache.picture(side[row * len(side) // files], domain.reading)
            for side, domain in zip((held_out.a, held_out.b), domains, strict=True)
        )
        if data.cache.shorter_side:
            a, b = (
                x.at_scale(size, d.labels is not None) for x, d in zip((a, b), domains, strict=True)
            )
            crops = [[x.mapped(lambda values: centre_crop(values, size))] for x in (a, b)]
        else:
            guides = (b, b) if data.paired else (a, b)
            crops = [
                _fullest(x, guide, size)[: count // files]
                for x, guide in zip((a, b), guides, strict=True)
            ]
        rows += zip(*crops, strict=False)
    of_a, of_b = zip(*rows, strict=True)
    return _shown(of_a, data.a, size), _shown(of_b, data.b, size)


def _fullest(picture: Picture, guide: Picture, size: int) -> list[Picture]:
    """Crops that do not overlap, by how much the guide varies in them."""
    windows = spread_windows(picture.size, size, MOST_WINDOWS_A_SIDE)
    return [picture.window(w) for w in sorted(windows, key=lambda w: -content(guide.window(w)))]


def _shown(crops: tuple[Picture, ...], domain: Domain, size: int) -> Shown:
    sized = [crop.mapped(lambda values: at_least(values, size)) for crop in crops]
    images = np.stack([domain.encode(x.pixels, x.valid) for x in sized])
    valid = np.array([np.ones(x.size) if x.valid is None else x.valid for x in sized], bool)
    return Shown(torch.from_numpy(images), torch.from_numpy(valid)[:, None])
