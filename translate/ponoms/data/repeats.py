"""Pairing each shot of a field with the mean of its other shots."""

from dataclasses import replace
from functools import cache

import numpy as np

from ponoms.data.inventory import Inventory, UnusableData
from ponoms.data.samples import Sample
from ponoms.data.splits import Split
from ponoms.data.structure import brightness_of, gain_and_offset


def with_repeats(inventory: Inventory, fields: tuple[tuple[str, ...], ...]) -> Inventory:
    """Keep the samples that have repeats. A field's shots count as copies, so none is parted."""
    field_of = {label: shots for shots in fields for label in shots}

    @cache
    def brightness(sample: Sample) -> tuple[float, float]:
        raster = inventory.cache.raster(sample, inventory.readings[0])
        return brightness_of(np.where(raster.full_mask, raster.pixels[..., 0], 0))

    def paired(split: Split) -> Split:
        by_label, inputs, targets = {sample.label: sample for sample in split.a}, [], []
        for label, sample in by_label.items():
            others = [by_label[x] for x in field_of.get(label, ()) if x != label and x in by_label]
            if others:
                inputs.append(sample)
                shots = ((x, *gain_and_offset(brightness(x), brightness(sample))) for x in others)
                targets.append(replace(sample, repeats=tuple(shots)))
        return replace(split, a=inputs, b=targets)

    train, offered = paired(inventory.train), paired(inventory.offered)
    if not train.a:
        raise UnusableData(f"No repeated shots are left in {train.place}.")
    hashes = {sample: f"field {field_of[sample.label][0]}" for sample in train.a + offered.a}
    return replace(inventory, train=train, offered=offered, hashes=hashes)
