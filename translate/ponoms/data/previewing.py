"""Choosing the held-out crops that previews show."""

from itertools import product
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from ponoms.data.domain import Domain
from ponoms.data.survey import Dataset
from ponoms.media.picture import Picture, at_least, centre_crop

MOST_WINDOWS_A_SIDE = 12


def preview_images(data: Dataset, size: int, count: int) -> tuple[Tensor, Tensor]:
    """A fixed choice of each side; of native images, the crops that show most."""
    held_out, domains = data.held_out, (data.a, data.b)
    files = min(count, len(held_out.a), len(held_out.b))
    rows: list[tuple[np.ndarray, np.ndarray]] = []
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
        rows += [
            (_encoded(x, data.a, size), _encoded(y, data.b, size))
            for x, y in zip(*crops, strict=False)
        ]
    of_a, of_b = (torch.from_numpy(np.stack(side)) for side in zip(*rows, strict=True))
    return of_a, of_b


def _fullest(picture: Picture, guide: Picture, size: int) -> list[Picture]:
    """Crops that do not overlap, by how much the guide varies in them."""

    def starts(length: int) -> list[int]:
        count = min(max(length // size, 1), MOST_WINDOWS_A_SIDE)
        return [max((2 * n + 1) * length // (2 * count) - size // 2, 0) for n in range(count)]

    def content(window: tuple[slice, slice]) -> float:
        share = 1.0 if guide.valid is None else float(guide.valid[window].mean())
        return share * float(guide.pixels[window][::2, ::2].std((0, 1), np.float64).mean())

    corners = product(*map(starts, picture.size))
    windows = [np.s_[top : top + size, left : left + size] for top, left in corners]
    return [picture.mapped(itemgetter(w)) for w in sorted(windows, key=content, reverse=True)]


def _encoded(picture: Picture, domain: Domain, size: int) -> np.ndarray:
    picture = picture.mapped(lambda values: at_least(values, size))
    return domain.encode(picture.pixels, picture.valid)
