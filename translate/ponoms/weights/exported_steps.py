"""What `translate` does around a generator, as operations that an export can hold."""

from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from ponoms.data.domain import Domain
from ponoms.data.statistics import PERCENTILES, percentiles
from ponoms.media.raster import Raster
from ponoms.networks.generators import run_any_size
from ponoms.networks.predictions import logits
from ponoms.weights.extrapolation import gain_beyond_range
from ponoms.weights.model_file import Model


class Range(nn.Module):
    """A domain's range. As buffers, its limits move to whichever device a viewer chooses."""

    low: Tensor
    high: Tensor

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        for name, limit in (("low", domain.low), ("high", domain.high)):
            self.register_buffer(name, torch.tensor(limit, dtype=torch.float32).view(-1, 1, 1))

    def encode(self, image: Tensor) -> Tensor:
        return (image - self.low) / (self.high - self.low) * 2 - 1

    def decode(self, values: Tensor) -> Tensor:
        return (values + 1) / 2 * (self.high - self.low) + self.low


def by_own_range(images: Tensor, source: Domain) -> Tensor:
    """Map each image's percentiles to -1 and 1, as `Domain.of_file` does."""
    ordered = images.flatten(2).sort().values
    last = torch.ones_like(ordered[0, 0], dtype=torch.int64).sum() - 1
    ranks = last.double() * torch.tensor(PERCENTILES, dtype=torch.float64) / 100
    below, above = (ordered.index_select(2, x.long()) for x in (ranks.floor(), ranks.ceil()))
    low, high = (below + (above - below) * (ranks - ranks.floor()).float()).split(1, 2)
    is_flat = high <= low
    low, high = low.where(~is_flat, ordered[..., :1]), high.where(~is_flat, ordered[..., -1:])
    if source.has_one_range_for_all_bands:
        low, high = low.amin(1, keepdim=True), high.amax(1, keepdim=True)
    span = torch.where(high > low, high - low, 1)
    return (images - low[..., None]) / span[..., None] * 2 - 1


def compressed(values: Tensor, source: Domain) -> Tensor:
    """Shrink what lies beyond the reach, as `Domain.compressed` does."""
    if source.is_relative:
        return values
    beyond = (values.abs() - source.reach).clamp(0.0, 1e6).log1p()
    return values.clamp(-source.reach, source.reach) + values.sign() * beyond


class Prediction(nn.Module):
    """From encoded inputs to the encoded image, or to each label's probability."""

    gain: Tensor | None

    def __init__(self, model: Model, reverse: bool, any_size: bool) -> None:
        super().__init__()
        self.spec, self.generator, self.any_size = model.spec, model.generator(reverse), any_size
        self.source, target = model.domains(reverse)
        self.register_buffer("gain", gain_beyond_range(self.generator, self.source, target))

    def forward(self, encoded: Tensor, *style: Tensor) -> Tensor:
        seen = compressed(encoded, self.source)
        run = partial(run_any_size, self.generator) if self.any_size else self.generator
        values = run(seen, *style)
        # A choice among classes is left to the caller: rounding could tip it, and fail the check.
        if self.spec.predicts == "classes":
            return logits(values).softmax(1)
        image = self.spec.image_of(values)
        if self.gain is None:
            return image
        return image + functional.conv2d(encoded - seen, self.gain[:, :, None, None])


def with_neighbours(volumes: Tensor, slices: int) -> Tensor:
    """Turn N × C × Z × H × W into a batch of planes, each with the slices around it."""
    reach = slices // 2
    padded = torch.cat([volumes[:, :, :1]] * reach + [volumes] + [volumes[:, :, -1:]] * reach, 2)
    shifted = [padded[:, :, n : n - 2 * reach or None] for n in range(slices)]
    return torch.stack(shifted, 2).flatten(1, 2).transpose(1, 2).flatten(0, 1)


def blurred_noise(source: Domain, planes: int, height: int, width: int) -> np.ndarray:
    """Make Z × H × W × bands in the source's units, to test an export without the user's data."""
    shape = (planes, height, width, source.channels // source.slices)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (0, 2, 2, 0))
    low, high = (np.array(limit[:: source.slices]) for limit in (source.low, source.high))
    return (low + (noise / np.abs(noise).max() + 1) / 2 * (high - low)).astype(np.float32)


def encoded_as_in_translate(stack: np.ndarray, source: Domain) -> Tensor:
    """Encode the planes of one file by `Domain` itself, to check the steps above against it."""
    source = source.in_type("float32", same_units=True)
    source = source.of_file("float32", percentiles(Raster(np.concatenate(stack))))
    offsets = np.arange(source.slices) - source.slices // 2
    around = (stack[np.clip(z + offsets, 0, len(stack) - 1)] for z in range(len(stack)))
    planes = (np.moveaxis(x, 0, 3).reshape(*x.shape[1:3], -1) for x in around)
    return torch.from_numpy(np.stack([source.encode(plane) for plane in planes]))
