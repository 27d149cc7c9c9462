"""Fixed crops of some pairs, for trials before a run and for its audit afterwards."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import FileError, Phrase
from ponoms.data.dataset import Dataset
from ponoms.data.degrading import fixed_random
from ponoms.data.foreground import foreground
from ponoms.data.splits import Split
from ponoms.media.raster import at_even_start, common_mask, spread_windows

log = logging.getLogger(__name__)

MOST_A_SIDE = 8


class Crop(NamedTuple):
    name: str  # of its file
    source: np.ndarray  # the input, as the network sees it
    wanted: np.ndarray  # the target, as a loss does
    mask: np.ndarray  # the pixels that count


def crops_of(data: Dataset, pairs: Split, side: int, most: int) -> Iterator[Crop]:
    """Spread crops over the pairs. Each starts at an even pixel, to keep a mosaic's phase."""
    readings, random = (data.a.reading, data.b.reading), np.random.default_rng(0)
    pairs = pairs.thinned(most).in_windows(readings).thinned(most)
    for a, b in zip(pairs.a, pairs.b, strict=True):
        try:
            rasters, domain = data.cache.rasters((a, b), readings), data.cache.domain_for(a, data.a)
        except FileError as error:  # it has gone since the run began
            log.warning(Phrase("Left out {}", error))
            continue
        height, width = (min(raster.size[axis] for raster in rasters) for axis in (0, 1))
        windows = spread_windows((height, width), side, MOST_A_SIDE)
        for number in random.permutation(len(windows))[: most // len(pairs.a)]:
            input, target = (raster.window(at_even_start(windows[number])) for raster in rasters)
            source = data.treatment.input_of(input, domain, fixed_random(a, number))
            wanted = data.b.encode_target(target.pixels)
            mask = replace(input, mask=common_mask(input, target)).full_mask.astype(bool)
            if data.treatment.seeks_foreground:
                mask = mask & foreground((source, domain), (wanted, data.b))
            if mask.any():
                yield Crop(a.name, source, wanted, mask)
