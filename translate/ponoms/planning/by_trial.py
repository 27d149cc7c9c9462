"""The decisions that a trial makes, since no threshold can tell."""

import numpy as np

from ponoms.data.domain import Domain
from ponoms.data.foreground import AIR_IN_CT
from ponoms.data.survey import Survey
from ponoms.planning.draft import Decision, Draft
from ponoms.planning.trials import Fit
from ponoms.settings.choices import Flips

NO_TRIAL = "There is too little data for a trial."
MOST_COST_FOR_MR = 1.0  # dB
SAME_QUANTITY = 0.5  # the correlation of inputs and outputs, from which they show the same
FEWER_FLIPS: dict[Flips, Flips] = {"all": "horizontal", "horizontal": "none"}


def normalise(draft: Draft, survey: Survey) -> Decision | None:
    """All paired inputs share one range, so that their brightness counts as signal. Each is scaled
    by its own percentiles if that is clearly better in a trial. MR has no unit, and a few scans
    cannot show how much the next one differs, so for MR it is enough that this is not 1 dB worse.
    Inputs count as MR if their files say so, or if they are volumes with no unit whose targets show
    something else than they do."""
    if not draft.has_partners:
        return None
    input, value, why = draft.treatment.input, "fixed", "The inputs' brightness counts as signal."
    is_open = not (draft.config.normalise or draft.stated("range", "input") or input.labels)
    fixed = draft.trial() if is_open else None
    if fixed and (own := draft.trial(input=input.changed(normalise="file"))):
        is_better = survey.files > 1 and own.clearly_beats(fixed)
        why = trial_scores(own, "with each file's own range", fixed, "with one for all")
        if _is_mr(input, survey, fixed) and own.decibels > fixed.decibels - MOST_COST_FOR_MR:
            is_better, why = True, f"The inputs are taken for MR. {why}"
        value = "file" if is_better else "fixed"
    decision = draft.choose("normalise", value, why)
    return decision._replace(sets={**decision.sets, "input.normalise": decision.value})


def neighbours(draft: Draft, survey: Survey) -> Decision | None:
    """Neighbouring slices are kept only if they are clearly better in a trial."""
    if draft.treatment.input.slices == 1 or "slices" in draft.given:
        return None
    several, one = draft.trial(), draft.trial(neighbours=False)
    if not (several and one):
        return None
    why = trial_scores(several, "with neighbouring slices", one, "without")
    if several.clearly_beats(one):
        return Decision(str(draft.config.slices), why, "slices")
    sets = {"slices": 1, "input.slices": 1, "input.slice_distance": None}
    return Decision("1", why, "slices", sets, rereads=True)


def mosaic(draft: Draft, survey: Survey) -> Decision | None:
    """Crops start at any pixel. They keep to even ones if a filter for each place in a 2×2 cell is
    clearly better in a trial, as for a camera's raw Bayer data."""
    if not draft.has_partners or draft.config.crop != "native":
        return None
    plain, by_phase = draft.trial(), draft.trial(is_mosaic=True)
    if not (plain and by_phase):
        return Decision("any", NO_TRIAL)
    why = trial_scores(by_phase, "as a 2×2 mosaic", plain, "as a plain image")
    is_mosaic = by_phase.clearly_beats(plain)
    return Decision("even" if is_mosaic else "any", why, None, {"is_mosaic": is_mosaic})


def flips(draft: Draft, survey: Survey) -> Decision | None:
    """Pairs get fewer flips if leaving them out is clearly better in a trial, as under light from
    one side or in DIC."""
    if not draft.has_partners or "flips" in draft.given or not (unflipped := draft.trial()):
        return None
    value = draft.config.flips
    flipped = first = draft.trial(flips=value)
    while flipped and value != "none" and unflipped.clearly_beats(flipped):
        value = FEWER_FLIPS[value]
        flipped = draft.trial(flips=value)
    why = trial_scores(
        first or unflipped, f"with {draft.config.flips} flips", unflipped, "with none"
    )
    return Decision(value, why, "flips", {"flips": value})


def _is_mr(input: Domain, survey: Survey, fit: Fit) -> bool:
    if input.scan is not None:
        return input.scan.modality == "MR"
    if not survey.is_volumes or input.unit or min(input.low) <= AIR_IN_CT / 2:
        return False
    known = fit.mask[:, 0] > 0
    ours, theirs = (x[:, x.shape[1] // 2][known] for x in (fit.inputs, fit.outputs))
    return bool(np.cov(ours, theirs)[0, 1] < SAME_QUANTITY * ours.std() * theirs.std())


def trial_scores(first: Fit, of_first: str, second: Fit, of_second: str) -> str:
    return (
        f"A trial gives {first.decibels:.1f} dB {of_first}, and {second.decibels:.1f} {of_second}."
    )
