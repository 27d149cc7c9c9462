"""Deciding how inputs relate to their targets, and which pixels count."""

import numpy as np

from ponoms.data.survey import Survey
from ponoms.planning.draft import Decision, Draft

FEWEST_MOVED = 0.25  # as a share of the pairs whose shift could be measured


def volumes(draft: Draft, survey: Survey) -> Decision | None:
    """Of volumes, one crop and one slice in twenty may be empty."""
    if not survey.is_volumes:
        return None
    why = "The inputs have a place in a patient."
    return Decision("few empty crops", why, None, {"seeks_foreground": True})


def contrast(draft: Draft, survey: Survey) -> Decision | None:
    """Where each volume is scaled by its own percentiles, training varies its gain and gamma."""
    if not (survey.is_volumes and draft.treatment.input.normalise == "file"):
        return None
    why = "Percentiles take out a scan's gain, but not how its tissues compare."
    return Decision("varied in training", why, "normalise", {"varies_contrast": True})


def no_data(draft: Draft, survey: Survey) -> Decision | None:
    """Pixels that a file declares as no-data count for no range, loss or score. Nor does the part
    of an input that its target does not cover, once that is brought onto the input's grid."""
    count = sum(image.data_share < 1 for image in survey.input + survey.target)
    if not (count or survey.regridded):
        return None
    why = f"{count} images have such pixels."
    if survey.regridded:
        why += f" {survey.regridded} targets were brought onto their inputs' grids."
    return Decision("counts for no range, loss or score", why, "ignore_label")


def max_shift(draft: Draft, survey: Survey) -> Decision | None:
    """If a quarter of the pairs are out of line by over a pixel, the loss finds each crop's shift.
    Shifts are measured by the edges of up to 32 pairs."""
    if not draft.has_partners:
        return None
    shifts, tried = [x for x in survey.shifts if x is not None], len(survey.shifts)
    counted = f"as measured in {len(shifts)} of {tried} pairs"
    if sum(shift > 1 for shift in shifts) >= max(FEWEST_MOVED * len(shifts), tried / 8, 1):
        allowed = min(int(np.quantile(shifts, 0.9, method="higher")) + 1, draft.config.size // 4)
        why = f"Partners are out of line by about {round(np.median(shifts))} px, {counted}."
        return draft.choose("max_shift", allowed, why)
    if 2 * len(shifts) >= tried:
        return draft.choose("max_shift", 0, f"Partners are in line, {counted}.")
    return draft.choose("max_shift", 0, "Partners share too few edges to tell if they are in line.")
