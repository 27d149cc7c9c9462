"""One output against its held-out target, by the definitions of `ponoms evaluate`."""

import numpy as np

from ponoms.data.domain import Domain
from ponoms.evaluation.pixel_scores import label_score, pixel_score
from ponoms.inference.network import Network
from ponoms.layers.alignment import moved_to_fit
from ponoms.media.raster import Raster
from ponoms.networks.colour import array_with_bands
from ponoms.weights.model_file import ModelSpec


def image_scores(output: Raster, target: Raster, network: Network) -> dict[str, float]:
    """Over all pixels with data."""
    domain = _footing(network.target, target)
    return _scores(domain.encode(output.pixels), output, target, domain, network.spec)


def input_scores(input: Raster, target: Raster, network: Network) -> dict[str, float]:
    """Likewise, for doing nothing."""
    source, domain = (_footing(x, target) for x in (network.source, network.target))
    values = source.without_neighbours(source.encode(input.pixels))
    same = array_with_bands(values, domain.channels)
    return _scores(same, input, target, domain, network.spec)


def _footing(domain: Domain, target: Raster) -> Domain:
    return domain.changed(channels=target.channels) if domain.takes_any_image else domain


def _scores(
    ours: np.ndarray, of: Raster, target: Raster, domain: Domain, spec: ModelSpec
) -> dict[str, float]:
    mask = of.full_mask & target.full_mask
    ours, theirs = ours * mask, domain.encode(target.pixels, mask)
    if spec.max_shift:
        theirs, mask = moved_to_fit(theirs, mask, ours, spec.max_shift, spec.size)
    if not mask.any():
        return {}
    if domain.labels:
        return {x: label_score(x, ours, theirs, mask, domain) for x in ("accuracy", "iou")}
    return {x: pixel_score(x, ours, theirs, mask) for x in ("psnr", "ssim", "pearson")}
