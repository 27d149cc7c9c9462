"""Deciding which sides are label maps."""

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.first_look import FirstLook
from ponoms.data.statistics import MOST_LABELS, ImageFacts, usual_bands
from ponoms.data.survey import Survey
from ponoms.planning.draft import AS_GIVEN, Decision, Draft, Role

MOST_GUESSED_LABELS = 32
UNLABELLED = (255, 65535)


def class_codes(draft: Draft, look: FirstLook) -> Decision | None:
    """Targets that all have one palette are read as class codes, if they look like label maps."""
    side, domain, stated = look.target, draft.treatment.target, draft.stated_labels("target")
    if not draft.has_partners or side.palette is None or stated is False or domain.bands:
        return None
    if not (stated or not side.as_codes or looks_like_labels(side.as_codes)):
        return Decision("colours", "The targets' palette has the colours of pictures.", "labels")
    sets = {"target": domain.changed(palette=side.palette)}
    return Decision("class codes", "The targets are label maps with one palette.", "labels", sets)


def labels(draft: Draft, survey: Survey, role: Role) -> Decision | None:
    """A side with up to 32 values, which lie in patches, is a label map. It gets no values in
    between."""
    domain, name = draft.domain(role), draft.letter(role).upper()
    facts = [image for image in survey.side(role) if image.dtype == domain.dtype]
    stated, found = draft.stated_labels(role), _values_in(facts, domain.channels)
    is_sure = stated or domain.palette is not None
    if is_sure and (found is None or len(found) > MOST_LABELS):
        raise PonomsError(
            f"Side {name} has over {MOST_LABELS} distinct values, so it is no label map.",
            "JPEG and smooth resizing blur one; use its lossless files.",
        )
    if found is None or stated is False or not (is_sure or looks_like_labels(facts)):
        return None
    values, warnings = tuple(sorted(found)), []
    is_grey = domain.channels == 1 and len(values) > 2
    if is_grey and values[-1][0] in UNLABELLED and values[-2][0] < MOST_LABELS:
        last = int(values[-1][0])
        remedy = Phrase("If it means unlabelled, give {ignore_label}.", ignore_label=last)
        warnings.append(
            Message(f"Side {name} has the label {last}, which counts as a class.", remedy)
        )
    why = AS_GIVEN if stated else "It has few values, which lie in patches."
    sets = {role: domain.changed(labels=values)}
    return Decision(f"{len(values)} labels", why, "labels", sets, tuple(warnings))


def looks_like_labels(facts: list[ImageFacts]) -> bool:
    found = _values_in(facts, usual_bands(facts).channels) or ()
    is_flat = 2 * sum(image.flat for image in facts) > len(facts)
    return is_flat and 2 <= len(found) <= MOST_GUESSED_LABELS


def _values_in(facts: list[ImageFacts], channels: int) -> set[tuple[float, ...]] | None:
    """Collect the distinct pixels of all images; None if any image has many."""
    if any(image.values is None for image in facts):
        return None
    pixels = (pixel for image in facts for pixel in image.values or ())
    return {tuple(pixel if len(pixel) == channels else pixel[:1] * channels) for pixel in pixels}
