"""Deciding how one set of images gives both the inputs and the targets."""

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.first_look import FirstLook
from ponoms.data.survey import Survey
from ponoms.networks.restorer import Restorer, stride_for
from ponoms.planning.draft import AS_GIVEN, Decision, Draft
from ponoms.planning.finding_repeats import find_repeats
from ponoms.settings.degradation import Degradation

# Partners are the same pixels, so none of these can be in question.
FOR_ONE_SET = {"max_shift": 0, "normalise": "fixed", "slices": 1, "labels": "none"}


def degradation(draft: Draft, look: FirstLook) -> Decision | None:
    """With `--degrade`, each input is made afresh from its target. Regression then takes the
    restorer, except to bring back colour, which needs the light generator's knowledge of things."""
    config = draft.config
    if config.degrade is None:
        return None
    how = Degradation.parsed(config.degrade)
    sets = _for_one_set(draft) | {"degradation": how}
    is_open = "generator" not in config.given() and "encoder" not in draft.given
    if is_open and config.method == "regression" and config.recipe != "paper" and not how.grey:
        size = draft.method.defaults(config.changed(generator="restorer"))["size"]
        multiple = Restorer.multiple_for(stride_for(how.enlargement))
        sets |= {"generator": "restorer", "size": draft.given.get("size", size - size % multiple)}
    return Decision(f"the targets after {how}", AS_GIVEN, "degrade", sets)


def bands(draft: Draft, look: FirstLook) -> Decision | None:
    """`denoise` takes each band by itself, and a colour photo as its brightness and two colour
    differences."""
    if draft.config.method != "denoise":
        return None
    if draft.config.bands_a or draft.config.bands_b:
        raise PonomsError(Phrase("{method} takes all bands; drop {bands_a}.", method="denoise"))
    sets = {"in_bands": True, "names": draft.config.names or ("noisy", "denoised")}
    why = "So the model takes any number of bands."
    return Decision("each is a sample", why, None, _for_one_set(draft) | sets)


def repeats(draft: Draft, survey: Survey) -> Decision | None:
    """Images are repeats of one field if their difference neither follows their details nor is
    correlated over four pixels. They may differ in brightness, as after bleaching. Slices along a
    stated Z never are. If half of the images have repeats, each of those is trained against the
    mean of its others, and the rest are not used. Otherwise the model adapts to single images."""
    if not draft.treatment.in_bands or draft.treatment.fields or draft.trials is None:
        return None
    if draft.config.repeats is False:
        return Decision("none", AS_GIVEN, "repeats")
    inventory = draft.trials.data.inventory
    fields = find_repeats(inventory)
    found, count = sum(map(len, fields)), len(inventory.train.a + inventory.offered.a)
    why = f"{found} of {count} images differ from another by noise alone."
    if draft.config.repeats and not fields:
        raise PonomsError(why, Phrase("Drop {repeats}.", repeats=True))
    if not draft.config.repeats and 2 * found < count:
        return Decision("none", why, "repeats", {"repeats": False})
    labels = tuple(tuple(sample.label for sample in shots) for shots in fields)
    treatment = {"repeats": True, "fields": labels}
    return Decision(f"{len(fields)} fields", why, "repeats", treatment, rereads=True)


def grey(draft: Draft, survey: Survey) -> Decision | None:
    """`--degrade grey` gives the model one band: the brightness of a colour image."""
    how, target = draft.treatment.degradation, draft.treatment.target
    if not (how and how.grey):
        return None
    if not (target.channels == 3 and target.colour):
        cause = "{degrade} needs colour images, and these are {}."
        raise PonomsError(Phrase(cause, target.kind_text, degrade="grey"))
    input = target.changed(channels=1, low=(min(target.low),), high=(max(target.high),), names=())
    return Decision("inputs are grey", AS_GIVEN, "degrade", {"input": input})


def units(draft: Draft, survey: Survey) -> Decision | None:
    """A restorer that is trained on one set of images keeps the units of any input. If it takes
    one band, it takes any file, band by band."""
    config, treatment = draft.config, draft.treatment
    is_alike = treatment.input.channels == treatment.target.channels
    if not (config.has_one_side and config.generator == "restorer" and is_alike):
        return None
    sets = {"input.is_relative": True, "target.is_relative": True}
    return Decision("as the input's", "The restorer follows any gain and offset.", None, sets)


def _for_one_set(draft: Draft) -> dict[str, object]:
    for name, value in FOR_ONE_SET.items():
        if draft.given.get(name, value) not in (value, "auto"):
            cause = Phrase("{} takes no {" + name + "}.", draft.config.reason_for_one_side)
            raise PonomsError(cause)
    return {**FOR_ONE_SET}
