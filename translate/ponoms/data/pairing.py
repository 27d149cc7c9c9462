"""Telling from their content whether files of the same name show the same scene."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ponoms.basics.errors import PonomsError
from ponoms.data.grids import on_one_grid
from ponoms.data.reading import Reading
from ponoms.data.samples import Sample, planes_of, read_sample
from ponoms.data.splits import Split
from ponoms.media.raster import resize

PLAIN = Reading()
MOST_COMPARED, SIDE = 24, 64
FEWEST_FOR_A_TEST, FEWEST_TO_DENY = 4, 12
SURE, DOUBTFUL = 4.0, 2.5  # standard errors by which partners are more alike than strangers
PLAIN_LIKENESS = 0.3  # a correlation that needs no test


def shows_same_scenes(split: Split) -> bool | None:
    """Tell if partners' edges agree more than strangers' do; None if there is no telling."""
    edges = _edges_of_partners(split)
    if not edges:
        return None
    a, b = (np.array(side) for side in zip(*edges, strict=True))
    # What all images of a side have, such as an anatomy, makes strangers alike too.
    if len(a) > 1 and _lead(_less_their_mean(a), _less_their_mean(b))[0] > PLAIN_LIKENESS:
        return True
    lead, error = _lead(a, b)
    if lead > PLAIN_LIKENESS or (len(a) >= FEWEST_FOR_A_TEST and lead > SURE * error > 0):
        return True
    return False if len(a) >= FEWEST_TO_DENY and lead <= DOUBTFUL * error else None


def _lead(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Give the lead of partners' likeness over strangers', and its standard error."""
    likeness, own = a @ b.T, np.eye(len(a), dtype=bool)
    strangers = likeness[~own] if len(a) > 1 else np.zeros(1)
    return likeness[own].mean() - strangers.mean(), strangers.std() / len(a) ** 0.5


def _less_their_mean(edges: np.ndarray) -> np.ndarray:
    edges = edges - edges.mean(0)
    return edges / np.maximum(np.linalg.norm(edges, axis=1, keepdims=True), 1e-6)


def _edges_of_partners(split: Split) -> list[tuple[np.ndarray, np.ndarray]]:
    try:
        pairs, _ = split.paired()
    except PonomsError:  # of files that differ only in their suffix
        return []
    firsts = {target: sample for sample, target in zip(pairs.a, pairs.b, strict=True)}
    pairs = replace(pairs, a=[*firsts.values()], b=[*firsts])  # shots of one scene are no strangers
    pairs, found = on_one_grid(pairs.thinned(MOST_COMPARED), (PLAIN, PLAIN), 1), []
    for a, b in zip(pairs.a, pairs.b, strict=True):
        of_a, of_b = planes_of(a, PLAIN), planes_of(b, PLAIN)
        middle = replace(pairs, a=[of_a[len(of_a) // 2]], b=[of_b[len(of_b) // 2]])
        windows = middle.in_windows((PLAIN, PLAIN))
        with suppress(PonomsError, ValueError):  # the inventory names a bad file
            found.append((_edges(windows.a[0]), _edges(windows.b[0])))
    return found


def _edges(sample: Sample) -> np.ndarray:
    """Give the edges' strength, which a negative shares, less its slow changes, with length 1."""
    pixels = read_sample(sample, PLAIN).raster.pixels
    small = np.nan_to_num(
        resize(pixels[..., :8].astype(np.float32), SIDE, SIDE), posinf=0, neginf=0
    )
    strength = np.sqrt(ndimage.gaussian_gradient_magnitude(small, 1, axes=(0, 1)).mean(2))
    detail = (strength - ndimage.gaussian_filter(strength, 4)).ravel()
    return detail / (np.linalg.norm(detail) or 1)
