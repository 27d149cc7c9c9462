"""The end of a paired run: auditing its model on held-out crops, and calibrating its intervals."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ponoms.data.crops import Crop, crops_of
from ponoms.data.dataset import Dataset
from ponoms.evaluation.audit import Auditor
from ponoms.evaluation.blur import Blur, Pair
from ponoms.evaluation.calibration import fitted_interval
from ponoms.evaluation.removal import Removal
from ponoms.layers.alignment import moved_to_fit
from ponoms.networks.generators import run_any_size
from ponoms.weights.model_file import Model, ModelSpec

log = logging.getLogger(__name__)

SIDE = 256  # larger than most crops in training, since a whole image has little border
MOST_PIXELS, MOST_CROPS = 2**22, 256
CROPS_FOR_BLUR = 16


def audited_pixels(data: Dataset) -> int:
    held_out = data.inventory.facts_of(data.held_out.a)
    return min(sum(image.height * image.width for image in held_out), MOST_PIXELS)


def audited(
    model: Model, place: Path, data: Dataset, has_no_targets: bool, device: torch.device
) -> Model:
    """Give the model with its audit and calibration, and log them under the name of its place."""
    if not model.spec.paired or model.spec.b.labels:
        return model
    if has_no_targets:
        removal = final_removal(model, data, device)
        log.info("%s, checked without references: %s", place, removal)
        for doubt in removal.doubts():
            log.warning("%s: %s", place, doubt)
        return model
    model = model.noting(**final_facts(model, data, device))
    if audit := model.spec.audit:
        images = "held-out" if audit.is_held_out else "training"
        log.info("%s, audited on %s images: %s", place, images, audit)
        for doubt in model.spec.doubts():
            log.warning("%s: %s", place, doubt)
    return model


@torch.no_grad()
def final_facts(model: Model, data: Dataset, device: torch.device) -> dict[str, Any]:
    """Give the `audit` and the `interval` of the model's description."""
    spec, generator = model.spec, model.generator().to(device)
    is_held_out = data.division.origin != "trained on"
    count = min(MOST_PIXELS // min(SIDE, *data.usual_size) ** 2, MOST_CROPS)
    crops = [*crops_of(data, data.held_out, SIDE, count)]
    auditor, blur = Auditor(spec.b, max(len(crops), 1)), _best_blur(spec, data)
    squares, errors_and_scales = np.zeros(2), dict[str, list[np.ndarray]]()
    for crop in crops:
        values = run_any_size(generator, torch.from_numpy(crop.source)[None].to(device)).cpu()
        written = spec.b.as_written(spec.image_of(values)[0].numpy())
        _, target, mask = _aligned(spec, crop, written)
        auditor.add(written, target, mask)
        squares[0] += np.square(written - target)[:, mask].sum()
        if blur:
            blurred = blur(spec.a.without_neighbours(crop.source))
            _, wanted, known = _aligned(spec, crop, blurred)
            squares[1] += np.square(blurred - wanted)[:, known].sum()
        if spec.has_uncertainty:
            scale = spec.log_scale_of(values)[0].exp().numpy()
            both = np.stack([np.abs(written - target), scale])[:, :, mask].reshape(2, -1)
            errors_and_scales.setdefault(crop.name, []).append(both)
    if not np.isfinite(squares).all():
        return {}
    lead = float(10 * np.log10((squares[1] + 1e-12) / (squares[0] + 1e-12))) if blur else None
    audit = auditor.audit(lead)
    facts: dict[str, Any] = {
        "audit": audit and audit.model_copy(update={"is_held_out": is_held_out})
    }
    if errors_and_scales and is_held_out:
        images = [np.hstack(parts) for parts in errors_and_scales.values()]
        # The crops of a single image are all that can show how the error varies.
        units = images if len(images) > 1 else next(iter(errors_and_scales.values()))
        about = {
            "images": data.held_out.fingerprint,
            "has_noisy_targets": auditor.has_noisy_targets,
        }
        facts["interval"] = fitted_interval(units).model_copy(update=about)
    return facts


@torch.no_grad()
def final_removal(model: Model, data: Dataset, device: torch.device) -> Removal:
    """Check a denoiser that has no targets."""
    generator, removals = model.generator().to(device), []
    for crop in crops_of(data, data.held_out, SIDE, CROPS_FOR_BLUR):
        values = run_any_size(generator, torch.from_numpy(crop.source)[None].to(device)).cpu()
        output = model.spec.image_of(values)[0].numpy()
        removals.append(Removal.of(crop.source, output, crop.mask, model.spec.b))
    return Removal.mean_of(removals)


def _best_blur(spec: ModelSpec, data: Dataset) -> Blur | None:
    crops = [*crops_of(data, data.train, SIDE, CROPS_FOR_BLUR)]
    pairs = [Pair(spec.a.without_neighbours(x.source), x.wanted, x.mask) for x in crops]
    blur = Blur.fitted(pairs) if pairs else None
    if blur and spec.max_shift:  # or it would blur to hide the shifts
        moved = (_aligned(spec, crop, blur(x.input)) for crop, x in zip(crops, pairs, strict=True))
        return Blur.fitted([*moved])
    return blur


def _aligned(spec: ModelSpec, crop: Crop, output: np.ndarray) -> Pair:
    target, mask = crop.wanted, crop.mask
    if spec.max_shift:
        target, mask = moved_to_fit(target, mask, output, spec.max_shift, spec.size)
    return Pair(spec.a.without_neighbours(crop.source), target, mask)
