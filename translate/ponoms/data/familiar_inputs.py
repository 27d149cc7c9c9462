"""Describing a run's training inputs, so that its model can tell one that is unlike them."""

from dataclasses import replace

from ponoms.data.dataset import Dataset
from ponoms.data.domain import Domain
from ponoms.data.familiarity import familiar_ranges, traits_of
from ponoms.data.samples import Sample
from ponoms.media.raster import spread_windows

MOST_DESCRIBED, FEW_DESCRIBED, SMALLEST_DESCRIBED = 512, 32, 16


def with_familiar_ranges(data: Dataset, two_way: bool) -> Dataset:
    if data.train.is_one_set:  # its files are not what the model will be given
        return data

    def described(domain: Domain, side: list[Sample]) -> Domain:
        traits = []
        for sample in side:
            raster = data.cache.raster(sample, domain.reading)
            # A few images show too little of how much one can vary, so their parts count too.
            parts = spread_windows(raster.size, max(min(raster.size) // 2, 1), 4)
            is_few = len(side) < FEW_DESCRIBED and min(raster.size) >= 2 * SMALLEST_DESCRIBED
            views = [raster, *map(raster.window, parts if is_few else [])]
            traits += [traits_of(view, data.cache.domain_for(sample, domain)) for view in views]
        return domain.changed(familiar=familiar_ranges([*filter(None, traits)]))

    split = data.train.thinned(MOST_DESCRIBED)
    if any(sample.large_size for sample in split.a + split.b):
        split = split.thinned(MOST_DESCRIBED // 32).in_windows((data.a.reading, data.b.reading))
    target = described(data.b, split.b) if two_way else data.b
    sides = {"input": described(data.a, split.a), "target": target}
    return replace(data, treatment=data.treatment.model_copy(update=sides))
