"""Deciding each side's bands, number type and range."""

import math
from collections import Counter

import numpy as np

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.domain import Domain, Storage
from ponoms.data.statistics import BULK, ImageFacts, fences, usual_bands
from ponoms.data.survey import Survey
from ponoms.data.value_range import SHORT_REACH
from ponoms.media.image import Calibration, Scan
from ponoms.media.raster import full_scale
from ponoms.planning.draft import AS_GIVEN, Decision, Draft, Role

LONGEST_TAIL = 20  # how many times the span of the bulk the rest may take
MOST_UNLIKE = 4  # the ratio of two number types' values, as read, beyond which one is misread
Doubt = tuple[str, str]  # a problem, and a remedy with a place for the flag of the range


def kind(draft: Draft, survey: Survey, role: Role) -> Decision:
    """A side has the bands of most of its files, and the widest number type that many have. Grey
    and RGB files together are RGB. A band that is marked as alpha is not used."""
    facts, domain, flag = survey.side(role), draft.domain(role), f"bands_{draft.letter(role)}"
    bands, counts = usual_bands(facts), Counter(image.dtype for image in facts)
    common = [dtype for dtype in sorted(counts) if 4 * counts[dtype] >= max(counts.values())]
    domain = domain.changed(
        channels=bands.channels,
        colour=bands.colour,
        dtype=max(common, key=lambda name: np.dtype(name).itemsize),
        storage=_storage(facts, bands.channels),
        scan=Counter(x.scan and Scan(*x.scan) for x in facts).most_common(1)[0][0],
        file_bands=facts[0].file_bands if domain.bands else None,
        has_planes=any(image.planes > 1 for image in facts),
    )
    why, warnings = "As most of its files have.", []
    if having := [image for image in facts if image.alpha]:
        why = f"The last band of {len(having)} images is marked as alpha, and not used."
        if all(image.alpha == "never opaque" for image in having):
            every = ",".join(str(band + 1) for band in range((having[0].file_bands or 0) + 1))
            remedy = Phrase("If it is data, give {}.", setting(flag, every))
            warnings.append(Message(f"{why} None of its pixels is opaque.", remedy))
    return Decision(domain.kind_text, why, flag, {role: domain}, tuple(warnings))


def value_range(draft: Draft, survey: Survey, role: Role) -> Decision:
    """The range of a side is what the network sees as -1 to 1. It is only a scale, and clips
    nothing. Each band has its own extremes, less any hot pixels. The bands share the number type's
    full scale if each covers a third of it. A paired input's rare bright values go in by their
    logarithm."""
    domain, letter = draft.domain(role), draft.letter(role)
    facts = [image for image in survey.side(role) if image.dtype == domain.dtype]
    doubts: list[Doubt] = []
    if stated := draft.stated("range", role):
        (low, high), why = np.array(stated)[:, None], AS_GIVEN
    else:
        low, high, doubts = _extremes(facts, domain)
        why = f"Its values go from {low.min():g} to {high.max():g}."
        if not domain.labels and (bulk := _bulk_under_tail(facts)) is not None:
            ends = (
                f"{BULK}% of its values under {bulk.min():.3g}, and the rest up to {high.max():.3g}"
            )
            # No network has to give such a tail back.
            if role == "input" and draft.has_pairs and _bulk_under_tail(survey.target) is None:
                why = f"It has {ends}. Those go in by their logarithm."
                high, domain = np.minimum(bulk[: len(high)], high), domain.changed(has_tail=True)
            else:
                doubts.append(
                    (f"has {ends}. Those count as its signal", "If the bulk is, give {}.")
                )
        low, high = _widened(low, high, domain)
    if domain.slices > 1:
        low, high = low.min(keepdims=True), high.max(keepdims=True)
    domain = domain.changed(low=(*map(float, low),), high=(*map(float, high),))
    if (role == "input" or not stated) and _has_values_beyond(facts, domain):
        domain = domain.changed(has_tail=True)
    name, flag = f"Side {letter.upper()}", f"range_{letter}"
    doubts = [] if draft.config.has_one_side else doubts  # its range is only a scale
    warnings = [Message(f"{name} {x}.", Phrase(remedy, setting(flag))) for x, remedy in doubts]
    if types := _mixed_types(survey.side(role), domain, name):
        warnings.append(Message(f"{name} has {types}. All are read as {domain}."))
    return Decision(domain.range_text, why, flag, {role: domain}, tuple(warnings))


def _storage(facts: list[ImageFacts], channels: int) -> Storage | None:
    """Find how values are stored. Unlike calibrations share only their values, or their unit."""
    stored = [image.storage for image in facts if image.storage]
    if len(stored) < len(facts):
        return None
    dtype, scale, offset, unit = stored[0]
    if all(other == stored[0] for other in stored):
        return Storage(dtype, Calibration(tuple(scale[:channels]), tuple(offset[:channels]), unit))
    if unit and all(other[-1] == unit for other in stored):
        return Storage("float32", Calibration((1.0,) * channels, (0.0,) * channels, unit))
    return None


def _bulk_under_tail(facts: list[ImageFacts]) -> np.ndarray | None:
    """Give for each band the top of the bulk if a bright tail would flatten that, else infinity."""
    alike = [x for x in facts if (x.dtype, x.bands) == (facts[0].dtype, facts[0].bands)]
    low, high = np.min([x.low for x in alike], 0), np.max([x.high for x in alike], 0)
    bulk = np.quantile([x.bulk for x in alike], 0.9, 0, method="higher")
    is_flattened = (low < bulk) & (LONGEST_TAIL * (bulk - low) < high - low)
    has_tail = is_flattened.any() and facts[0].dtype != "uint8"
    return np.where(is_flattened, bulk, np.inf) if has_tail else None


def _mixed_types(facts: list[ImageFacts], domain: Domain, name: str) -> str | None:
    """Name a side's number types if it has several. They must come out about equally bright."""
    peaks, counts = [], Counter(image.dtype for image in facts)
    if len(counts) == 1:
        return None
    for dtype in counts:
        peak = np.median([max(image.high) for image in facts if image.dtype == dtype])
        own = domain.of(np.full((1, 1, domain.channels), peak).astype(dtype))
        peaks.append((peak - min(own.low)) / (max(own.high) - min(own.low)))
    types = " and ".join(f"{count} images of {dtype}" for dtype, count in counts.items())
    if max(peaks) > MOST_UNLIKE * min(peaks):
        raise PonomsError(
            f"{name} has {types}, whose values cannot be in the same units.",
            "Save them all in one number type and scale.",
        )
    return types


def _widened(low: np.ndarray, high: np.ndarray, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
    """Widen the bands' extremes to the type's full scale, or to one range for all colours."""
    (black, white), least, most = full_scale(domain.dtype), low.min(), high.max()
    is_flat = high <= low
    if is_flat.all():
        return np.array([black]), np.array([white])
    narrowest = (most - least) if domain.labels else (high - low)[~is_flat].min()
    if black <= least and most <= white and narrowest > (white - black) / 3:
        return np.array([black]), np.array([white])
    if domain.channels == 3 and domain.colour and narrowest > (most - least) / 3:
        return np.array([least]), np.array([most])
    return np.where(is_flat, least, low), np.where(is_flat, most, high)


def _has_values_beyond(facts: list[ImageFacts], domain: Domain) -> bool:
    """Tell if any image has values well beyond the range, as hot pixels are."""
    low, high = min(domain.low), max(domain.high)
    margin = (SHORT_REACH - 1) * (high - low) / 2
    values = (
        x for image in facts for x in (*image.low, *image.high, *(x[1] for x in image.spikes))
    )
    return any(
        not low - margin <= value <= high + margin for value in values if math.isfinite(value)
    )


def _extremes(
    facts: list[ImageFacts], domain: Domain
) -> tuple[np.ndarray, np.ndarray, list[Doubt]]:
    """Find each band's extremes. Spikes count if they are near the rest, or are sparse signal."""
    if domain.labels:
        return np.min(domain.labels, 0), np.max(domain.labels, 0), []

    def per_band(values: list[float]) -> list[float]:
        return values if len(values) == domain.channels else values[:1] * domain.channels

    low = np.min([per_band(image.low) for image in facts], 0)
    high = np.max([per_band(image.high) for image in facts], 0)
    left_out, doubts = [], []
    for band in range(domain.channels):
        below, above = fences(low[band], high[band])
        spikes = [[(v, place) for b, v, place in f.spikes if b == band] for f in facts]
        far = [[(v, place) for v, place in found if not below <= v <= above] for found in spikes]
        if below < above and not _is_signal(far):
            left_out += [value for found in far for value, _ in found]
            spikes = [[(v, place) for v, place in found if below <= v <= above] for found in spikes]
        elif below < above and (peaks := [abs(value) for found in far for value, _ in found]):
            problem = f"has scattered pixels of up to {max(peaks):g}, far beyond the rest"
            problem += f" ({low[band]:g} to {high[band]:g}). They count as signal"
            doubts.append((problem, "If they are noise, leave them out of it with {}."))
        kept = [low[band], high[band], *(value for found in spikes for value, _ in found)]
        low[band], high[band] = min(kept), max(kept)
    if left_out:
        problem = f"has {len(left_out)} isolated pixels ({min(left_out):g} to {max(left_out):g})"
        problem += " that were left out of the range, as defects"
        doubts.append((problem, "{} overrides that."))
    return low, high, doubts


def _is_signal(far: list[list[tuple[float, int]]]) -> bool:
    """Look for spots in several files, or single pixels in many. Defects stay in their places."""
    patterns = {frozenset(place for _, place in found) for found in far if found}
    spots = sum(len(places) >= 4 for places in patterns)
    return spots >= 2 or len(patterns) >= max(3, len(far) / 3)
