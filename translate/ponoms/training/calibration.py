"""Scaling a model's predicted error on held-out crops, so that its intervals hold 90% of them."""

from dataclasses import replace

import numpy as np
import torch

from ponoms.data.batches import Batches
from ponoms.data.dataset import Dataset
from ponoms.data.foreground import foreground
from ponoms.layers.alignment import best_corners, windows_at
from ponoms.networks.predictions import COVERAGE, image_and_log_scale
from ponoms.weights.model_file import Interval, Model

MOST_PIXELS = 2**21
CROPS_OF_EACH = 16  # at most, for each held-out image
EXPONENTS = (1, 0.9, 0.8, 0.7, 0.6, 0.5)  # below these, the widths would say little of the place
CLEARLY_NARROWER = 0.9


@torch.no_grad()
def calibrated_interval(model: Model, data: Dataset, device: torch.device) -> Interval | None:
    spec, generator, samples = model.spec, model.generator().to(device), []
    # Larger than in training if they can be, since a whole image has little border.
    size = spec.size * (2 if min(data.usual_size) >= 2 * (spec.size + spec.max_shift) else 1)
    held_out = replace(data, division=replace(data.division, train=data.held_out))
    batches = Batches(held_out, size, "none", 0, pin=False, margin=spec.max_shift)
    for position in range(min(MOST_PIXELS // size**2 + 1, CROPS_OF_EACH * len(data.held_out.a))):
        source, target, mask = batches.take(position, 1)
        output, log_scale = image_and_log_scale(generator(source.to(device)).cpu())
        target = windows_at(target, best_corners(output, target), size, size)
        written = spec.b.encode(spec.b.decode(output[0].numpy()))  # rounded as in a file
        both = np.stack([np.abs(written - target[0].numpy()), log_scale[0].exp().numpy()])
        known = np.ones((size, size), bool) if mask is None else mask[0, 0].numpy() > 0
        if data.treatment.seeks_foreground:
            known &= foreground((source[0].numpy(), spec.a), (target[0].numpy(), spec.b))
        samples.append(both[:, :, known].reshape(2, -1))
    errors, scales = np.hstack(samples)
    if not errors.size or not np.isfinite(errors + scales).all():
        return None
    return fitted_interval(errors, scales).model_copy(update={"images": data.held_out.fingerprint})


def fitted_interval(errors: np.ndarray, scales: np.ndarray) -> Interval:
    """Fit the interval that follows the scale most closely and is still clearly narrower than a
    constant one, or else the narrowest."""
    constant, widths = np.quantile(errors, COVERAGE), {}
    for exponent in EXPONENTS:
        shape = scales**exponent
        interval = Interval(factor=float(np.quantile(errors / shape, COVERAGE)), exponent=exponent)
        widths[interval] = interval.factor * shape.mean()
        if widths[interval] < CLEARLY_NARROWER * constant:
            return interval
    return min(widths, key=widths.__getitem__)
