"""Deciding what the targets' values mean, from the results of a trial."""

import numpy as np

from ponoms.basics.errors import Message, Phrase
from ponoms.data.survey import Survey
from ponoms.planning.draft import Decision, Draft

LEAST_GAIN_DECIBELS = 1.0
WEIGHTS_FOR_GAIN = {"l2": 0.1, "fitted_l2": 1.0}
MOST_ROUNDING = 0.01  # of the mean
LEAST_SHARE, LEAST_EXCESS = 0.02, 5  # of a suspect value, and over the next commonest
UNRELATED, RELATED = 0.2, 0.4  # distances between two distributions of inputs


def gain(draft: Draft, survey: Survey) -> Decision | None:
    """Regression takes the targets' brightness as it is. But if a gain and an offset for each pair
    improve a trial by 1 dB, the targets vary in a way that the inputs do not tell. Most of the loss
    then allows for that."""
    config = draft.config
    if "fitted_l2" not in config.loss_weights or draft.treatment.target.labels:
        return None
    if not draft.has_partners or survey.files < 2 or not (fit := draft.trial()):
        return None
    lead = fit.with_each_files_gain().decibels - fit.decibels
    why = f"A gain and an offset for each pair improve a trial by {lead:.1f} dB."
    if lead < LEAST_GAIN_DECIBELS or "fitted_l2" in draft.given.get("loss_weights", {}):
        value = "varies" if config.loss_weights["fitted_l2"] else "as it is"
        return Decision(value, why, "loss_weights")
    weights = WEIGHTS_FOR_GAIN | draft.given.get("loss_weights", {})
    return Decision("varies", why, "loss_weights", {"loss_weights": weights})


def fractions(draft: Draft, survey: Survey) -> Decision | None:
    """Outputs have the targets' number type. Regression gives floats instead if rounding would move
    the means of a trial's crops by 1%, as it does with a few photons a pixel."""
    target = draft.treatment.target
    if (
        draft.config.method != "regression"
        or target.takes_any_image
        or target.labels
        or target.storage
        or "float" in target.dtype
    ):
        return None
    if not (fit := draft.trial()):
        return None
    low, high = (np.reshape(x, (-1, 1)) for x in (target.low, target.high))
    values, counts = (fit.outputs + 1) / 2 * (high - low) + low, fit.mask.sum(2).clip(1)
    moved = ((np.rint(values) - values) * fit.mask).sum(2) / counts
    level = (np.abs(values) * fit.mask).sum((0, 2)) / fit.mask.sum()
    share = float((np.sqrt(np.square(moved).mean(0)) / level.clip(0.01)).max())
    why = f"Rounding would move the means of a trial's crops by {share:.1%}."
    is_fractional = share > MOST_ROUNDING
    value = "float32" if is_fractional else target.dtype
    return Decision(value, why, None, {"target.is_fractional": is_fractional})


def suspect_value(draft: Draft, survey: Survey) -> Decision | None:
    """If one exact value of the targets has no relation to the inputs while the others have one,
    the plan names it. It may stand for "not measured"."""
    target = draft.treatment.target
    if not draft.has_partners or target.channels > 1 or target.ignored is not None:
        return None
    if not (fit := draft.trial()):
        return None
    known = fit.mask[:, 0] > 0
    inputs, targets = fit.inputs.transpose(1, 0, 2)[:, known], fit.targets[:, 0][known]
    found, counts = np.unique(targets, return_counts=True)
    order = np.argsort(-counts)
    stands_out = len(found) > 2 and counts[order[0]] > LEAST_EXCESS * counts[order[1]]
    for index in order if target.labels and len(found) > 2 else order[: int(stands_out)]:
        is_it = targets == found[index]
        value = float(target.decode(found[index].reshape(1, 1, 1)).item())
        if is_it.mean() < LEAST_SHARE or abs(value - round(value)) > 1e-3:
            continue
        others, rest = inputs[:, ~is_it], targets[~is_it]
        is_high = rest > np.median(np.unique(rest))
        others_are_related = _distance(others[:, is_high], others[:, ~is_high]) > RELATED
        if others_are_related and _distance(inputs[:, is_it], others) < UNRELATED:
            why = f"{is_it.mean():.0%} of the targets are {value:.0f}, whatever the inputs show."
            remedy = Phrase(
                "If that means missing, give {ignore_label}.", ignore_label=round(value)
            )
            return Decision(
                f"{value:.0f} counts as data", why, "ignore_label", warnings=(Message(why, remedy),)
            )
    return None


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Give Kolmogorov's distance between two sets of pixels, in the channel where it is largest."""
    from scipy.stats import ks_2samp  # slow to import

    few = (x[:, :: x.shape[1] // 5000 + 1] for x in (first, second))
    return float(ks_2samp(*few, axis=1, method="asymp").statistic.max())
