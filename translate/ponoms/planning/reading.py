"""Deciding how each side's files are read."""

from collections import Counter
from itertools import compress, product

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.first_look import FirstLook
from ponoms.media.image import Header
from ponoms.planning.draft import AS_GIVEN, ROLES, Decision, Draft, Role

SLICES = 3


def planes(draft: Draft, look: FirstLook) -> Decision | None:
    """Each plane of a stack is a sample. Where partners have unequal counts of planes, or a volume
    has times that its partner lacks, those are taken for bands."""
    counts = [*zip(look.input.planes, look.target.planes, strict=False)]
    if draft.config.stack:
        return Decision("bands", AS_GIVEN, "stack")
    if all(a[0] == b[0] == 1 for a, b in counts):
        return None
    first, partner = look.input.first, look.target.first
    if first and partner and first.grid.volume:  # slices are matched by their position
        has_times = ["T" in dict(header.axes) for header in (first, partner)]
        as_bands = has_times[0] > has_times[1], has_times[1] > has_times[0]
    else:
        ways = ((x, y) for y, x in product((False, True), repeat=2))
        agreeing = (
            x for x in ways if 2 * sum(a[x[0]] == b[x[1]] for a, b in counts) >= len(counts)
        )
        as_bands = next(agreeing, (False, False))
    if not (draft.has_pairs and any(as_bands)):
        return Decision("each is a sample", "Nothing says that they are bands.", "stack")
    roles = [*compress(ROLES, as_bands)]
    sets = {role: draft.domain(role).changed(stack=True) for role in roles}
    why = "Partners have unequal counts of planes."
    return Decision(f"bands of the {' and the '.join(roles)}", why, "stack", sets)


def slices(draft: Draft, look: FirstLook) -> Decision | None:
    """A paired model sees each slice between its two neighbours, if the inputs have one channel and
    an axis of depth. Neighbours are always taken at the distance that was trained on. In a stack of
    wider spacing, each slice stands in for them."""
    header = _first_header(draft, look, "input")
    if not draft.has_partners or header is None:
        return None
    if (draft.config.slices or 1) > 1 and header.channels > 1:
        raise PonomsError(Phrase("{slices} needs inputs of one channel."))
    if "Z" in dict(header.axes) and header.channels == 1 and not draft.stated_labels("input"):
        decision = draft.choose("slices", SLICES, "The inputs are grey stacks along Z.")
    else:
        decision = draft.choose("slices", 1, "The inputs are no grey stacks along Z.")
    count = decision.sets["slices"]
    spacings = sorted(filter(None, (x.grid.slice_metres for x in look.input.headers)))
    distance = spacings[len(spacings) // 2] if spacings and count > 1 else None
    return decision._replace(
        sets={"slices": count, "input.slices": count, "input.slice_distance": distance}
    )


def channels(draft: Draft, look: FirstLook, role: Role) -> Decision | None:
    """Channels that have names are matched by name. Files named `_0000`, `_0001` and so on are the
    channels of one input, as are those of a repeated `--a`."""
    if draft.treatment.in_bands:
        return None
    header, domain = _first_header(draft, look, role), draft.domain(role)
    stated = header.channel_names if header and domain.slices == 1 else ()
    names = tuple(stated[band - 1] for band in domain.bands or () if band <= len(stated))
    names = names if domain.bands else stated
    if len(set(stated)) < max(len(stated), *(domain.bands or [1])):
        names = ()
    words = (look.split.a if role == "input" else look.split.b)[0].channel_words
    warnings = tuple(
        Message(Phrase("The first {} file: {}", role, note.cause), note.remedy)
        for note in (header.notes.values() if header else ())
    )
    if not (names or words or warnings):
        return None
    why = "Each lies in a file of its own." if words else "As the first file states them."
    sets = {role: domain.changed(names=names, channel_words=words)}
    value = ", ".join(words or names) or "unnamed"
    return Decision(value, why, f"bands_{draft.letter(role)}", sets, warnings)


def enlargement(draft: Draft, look: FirstLook) -> Decision | None:
    """If most targets are a whole multiple larger than their inputs, outputs are too."""
    if not (draft.has_pairs and look.enlargements):
        return None
    ((times, count),) = Counter(look.enlargements).most_common(1)
    if times == 1 or 2 * count <= len(look.enlargements):
        return None
    why = f"So are the targets of {count} of {len(look.enlargements)} pairs."
    return Decision(f"{times} times the input's", why, None, {"enlargement": times})


def _first_header(draft: Draft, look: FirstLook, role: Role) -> Header | None:
    side = look.side(role)
    return side.first_as_bands if draft.domain(role).stack else side.first
