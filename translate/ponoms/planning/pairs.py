"""Deciding how inputs relate to their targets, and which pixels count."""

import numpy as np

from ponoms.data.foreground import AIR_IN_CT
from ponoms.data.statistics import ImageFacts
from ponoms.data.survey import Survey
from ponoms.planning.draft import Decision, Draft

FEWEST_PAIRS, FEWEST_TO_CORRELATE = 3, 8
LEAST_VARIATION = 0.15  # of the inputs' contrast, or of their black as a share of it
MOST_EXPLAINED = 0.2  # the share of the targets' variance in level that may pass for none
FEWEST_MOVED = 0.25  # as a share of the pairs whose shift could be measured


def normalise(draft: Draft, survey: Survey) -> Decision | None:
    """Each paired input is scaled by its own percentiles if the inputs are volumes with no unit, as
    in MR, or if their brightness varies from file to file and says nothing of the targets'."""
    if not draft.has_pairs:
        return None
    input = draft.treatment.input
    is_open = not (draft.stated("range", "input") or input.labels)
    is_ct = min(input.low) <= AIR_IN_CT / 2
    if is_open and survey.is_volumes and not (is_ct or input.unit):
        why = "These scans state no unit, as in MR, so each is scaled by its own percentiles."
        decision = draft.choose("normalise", "file", why)
    elif is_open and _level_is_accidental(survey.files):
        why = "The inputs' brightness varies, and says nothing of the targets'."
        decision = draft.choose("normalise", "file", why)
    else:
        decision = draft.choose("normalise", "fixed", "The inputs' brightness counts as signal.")
    return decision._replace(sets={**decision.sets, "input": input.changed(**decision.sets)})


def volumes(draft: Draft, survey: Survey) -> Decision | None:
    """Of volumes, one crop and one slice in twenty may be empty. Where each is scaled by its own
    percentiles, training also varies its gain and gamma."""
    if not survey.is_volumes:
        return None
    varies = draft.treatment.input.normalise == "file"
    value = "few empty crops" + (", varied contrast" if varies else "")
    sets = {"seeks_foreground": True, "varies_contrast": varies}
    return Decision(value, "The inputs have a place in a patient.", None, sets)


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
    if not draft.has_pairs:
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


def _level_is_accidental(pairs: list[tuple[ImageFacts, ImageFacts]]) -> bool:
    """Tell if the inputs' black or contrast varies, and says nothing of the targets'. With too few
    files to tell, it is taken for signal."""
    if len(pairs) < FEWEST_PAIRS:
        return False
    ours, theirs = (_levels(side) for side in zip(*pairs, strict=True))
    varying = ours[:, ours.std(0) > LEAST_VARIATION]
    telling = theirs[:, theirs.std(0) > LEAST_VARIATION / 3]
    if not varying.size or (telling.size and len(pairs) < FEWEST_TO_CORRELATE):
        return False
    return all(np.corrcoef(x, y)[0, 1] ** 2 < MOST_EXPLAINED for x in varying.T for y in telling.T)


def _levels(files: tuple[ImageFacts, ...]) -> np.ndarray:
    """Give files × black and contrast, both in units of the usual contrast."""
    low, high = np.array([[min(x.percentiles[0]), max(x.percentiles[1])] for x in files]).T
    contrast = np.maximum(high - low, 1e-3 * (high - low).max() + 1e-30)
    return np.stack([low / np.median(contrast), np.log(contrast)], 1)
