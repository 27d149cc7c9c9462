"""One output against its held-out target, by the definitions of `ponoms evaluate`."""

from ponoms.evaluation.pixel_scores import label_score, pixel_score
from ponoms.inference.network import Network
from ponoms.layers.alignment import moved_to_fit
from ponoms.media.raster import Raster


def image_scores(output: Raster, target: Raster, network: Network) -> dict[str, float]:
    """Over all pixels with data."""
    domain, spec, mask = network.target, network.spec, output.full_mask & target.full_mask
    ours, theirs = (domain.encode(x.pixels, mask) for x in (output, target))
    if spec.max_shift:
        theirs, mask = moved_to_fit(theirs, mask, ours, spec.max_shift, spec.size)
    if not mask.any():
        return {}
    if domain.labels:
        return {x: label_score(x, ours, theirs, mask, domain) for x in ("accuracy", "iou")}
    return {x: pixel_score(x, ours, theirs, mask) for x in ("psnr", "ssim", "pearson")}
