"""Deciding the scale at which images are trained on."""

import numpy as np

from ponoms.data.survey import Survey
from ponoms.media.grid import is_far, pixel_text
from ponoms.planning.draft import Decision, Draft, Role


def pixel_size(draft: Draft, survey: Survey, role: Role) -> Decision | None:
    """A side's pixel size is the median one of its files, along each axis. Files that are over 1.4
    times off are brought to it, as they are in `translate`. Targets follow their inputs."""
    facts, domain = survey.side(role), draft.domain(role)
    sizes = np.array([image.pixel_size for image in facts if image.pixel_size])
    if 2 * len(sizes) <= len(facts) or domain.is_rescaled or draft.treatment.in_bands:
        return None
    down, across = usual = np.quantile(sizes, 0.5, 0, method="lower")
    sets: dict[str, object] = {
        f"{role}.metres_per_pixel": float(across),
        f"{role}.pixel_aspect": float(down / across),
    }
    value = pixel_text(down, across)
    others = sum(any(map(is_far, size / usual)) for size in sizes)
    if not others or draft.config.crop != "native" or (role == "target" and draft.has_pairs):
        return Decision(value, "As most of its files state.", None, sets)
    why = f"{others} of its {len(facts)} images have another, and are brought to this one."
    return Decision(value, why, None, sets | {f"{role}.is_rescaled": True}, rereads=True)
