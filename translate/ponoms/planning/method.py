"""Deciding what is trained: the recipe, the method, the crops, the network and the loss."""

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.first_look import FirstLook, SideLook
from ponoms.data.survey import Survey
from ponoms.media.image import Header
from ponoms.media.raster import scaled_size
from ponoms.media.registry import format_named
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.table import METHODS
from ponoms.planning.completion import complete
from ponoms.planning.draft import AS_GIVEN, Decision, Draft
from ponoms.planning.held_out import FEWEST_TO_DIVIDE
from ponoms.planning.labels import looks_like_labels
from ponoms.settings.choices import Sides
from ponoms.settings.training import LENGTHS

LARGE = 512  # a mere few images of that length are scenes to crop from


def are_pairs(look: FirstLook) -> bool:
    """Go by the layout, or else by the content: unpaired sets are often numbered alike."""
    return look.split.joined or look.split.named_as_pairs or look.same_scenes is True


def layout(draft: Draft, look: FirstLook) -> Decision:
    """The two sides are found by the names of folders or files, or as halves of joined images."""
    split = look.split
    if split.has_same_files:
        raise PonomsError(f"{split.place} hold the same files, so a model would learn to copy.")
    if split.is_one_set:
        return Decision(f"one set of images in {split.place}", AS_GIVEN)
    if split.joined:
        why = AS_GIVEN if draft.config.joined else "By their shape, a seam, or halves that agree."
        return Decision(f"joined A|B images in {split.place}", why, "joined")
    return Decision(split.place, AS_GIVEN if draft.config.a else "By their names.", "a")


def recipe(draft: Draft, look: FirstLook) -> Decision:
    """The recipe is `fast` with a GPU, and `quick` without one, where `fast` would take days."""
    if draft.device == "cpu":
        return draft.choose("recipe", "quick", "There is no GPU, so fast would take days.")
    return draft.choose("recipe", "fast", "There is a GPU.")


def method(draft: Draft, look: FirstLook) -> Decision:
    """Pairs get regression, but joined images, label-map inputs and the `paper` recipe get pix2pix.
    Unpaired data gets CUT with the `quick` recipe, and otherwise CycleGAN. Files count as pairs if
    their folders are named as inputs and targets, or if namesakes show the same edges."""
    recipe = draft.config.recipe
    if look.split.is_one_set:
        decision = draft.choose("method", "regression", "It draws only what the input supports.")
        if METHODS[decision.value].sides is not Sides.PAIRS:
            cause = "{degrade} makes pairs, which {method} does not use."
            raise PonomsError(Phrase(cause, method=decision.value))
        return decision
    if not are_pairs(look):
        name = "cut" if recipe == "quick" else "cyclegan"
        why = "Namesakes show other scenes" if look.names_match else "The files' names do not pair"
        decision = draft.choose("method", name, f"{why}, so the data is unpaired.")
    elif look.split.joined or _has_label_inputs(draft, look) or recipe == "paper":
        why = "For joined images, label maps or the paper's recipe. It invents texture."
        decision = draft.choose("method", "pix2pix", why)
    else:
        why = "The files are pairs. It draws only what the input supports."
        decision = draft.choose("method", "regression", why)
    if "method" not in draft.given and look.split.named_as_pairs and not look.names_match:
        raise PonomsError(*look.split.mismatch())
    if METHODS[decision.value].sides is Sides.PAIRS and look.same_scenes is False:
        remedy = Phrase("If they are only numbered alike, use {method} or cyclegan.", method="cut")
        doubt = Message("Files of the same name do not seem to show the same scene.", remedy)
        return decision._replace(warnings=(doubt,))
    return decision


def crop(draft: Draft, look: FirstLook) -> Decision:
    """Ordinary photos are resized under an adversarial method, since their scale is an accident of
    framing. All else is cropped at its own scale. Ordinary photos have 8 bits, colour, an everyday
    format and no pixel size."""
    if not _are_photos(draft, look):
        return draft.choose(
            "crop", "native", "These are no ordinary photos, so their scale counts."
        )
    if not issubclass(draft.method, AdversarialMethod):
        return draft.choose("crop", "native", "A faithful model keeps even a photo's scale.")
    return draft.choose("crop", "resize", "These are ordinary photos, with no scale of their own.")


def flips(draft: Draft, look: FirstLook) -> Decision:
    """Crops are mirrored left to right. Regression also turns them, unless they are photos."""
    if _are_photos(draft, look):
        return draft.choose("flips", "horizontal", "Photos have an up, but no left or right.")
    value = draft.method.defaults(draft.config).get("flips", "horizontal")
    return draft.choose("flips", value, "By the recipe; it takes the task to be the same mirrored.")


def network(draft: Draft, look: FirstLook) -> Decision:
    """The network, its crop size and its optimiser follow from the method and the recipe."""
    config = complete(draft.config)
    arch = draft.method.architecture(config)
    value = f"{arch.generator} of width {arch.width}, on crops of {config.size} px"
    why = "By the recipe, where not given."
    if (side := config.resized_side) and look.input.headers:
        size = look.input.headers[0].size
        why += " Images are first resized, as from {1}×{0} to {3}×{2}.".format(
            *size, *scaled_size(size, side)
        )
    return Decision(value, why, "generator", config.given())


def precision(draft: Draft, survey: Survey) -> Decision:
    """Steps run in bfloat16 where the device has it, unless the data has more than 8 bits."""
    if draft.treatment.input.suits_low_precision and draft.treatment.target.suits_low_precision:
        is_relative = draft.treatment.input.is_relative
        why = (
            "Only differences are rounded."
            if is_relative
            else "The data has 8 bits, which bfloat16 holds."
        )
        decision = draft.choose("bf16", True, why)
    else:
        decision = draft.choose("bf16", False, "The data has more bits than bfloat16.")
    return decision._replace(value="bfloat16 allowed" if decision.sets["bf16"] else "float32")


def loss(draft: Draft, survey: Survey) -> Decision:
    """The loss has the terms of the method and the recipe that suit the targets."""
    config, treatment = draft.config, draft.treatment
    idle = draft.method.idle_terms(config, treatment.target)
    terms = [name for name, weight in config.loss_weights.items() if weight and name not in idle]
    judged = [treatment.target] if draft.has_pairs else [treatment.input, treatment.target]
    why = "By the method and the recipe."
    if config.trained_against and any(domain.channels not in (1, 3) for domain in judged):
        why += " Pretrained networks see the bands averaged in three groups."
    return Decision(", ".join(terms), why, "loss_weights")


def length(draft: Draft, survey: Survey | None = None) -> Decision:
    """The length is the recipe's. Giving one changes nothing else."""
    unit = next(name for name in LENGTHS if getattr(draft.config, name))
    why = AS_GIVEN if unit in draft.given else "By the recipe."
    return Decision(f"{getattr(draft.config, unit):.9g} {unit}", why, unit)


def _has_label_inputs(draft: Draft, look: FirstLook) -> bool:
    stated = draft.stated_labels("input")
    return looks_like_labels(look.input.facts) if stated is None else stated


def _are_photos(draft: Draft, look: FirstLook) -> bool:
    """A photo's partner may be grey only as a label map, or as the half of a joined image."""
    headers = look.input.headers + look.target.headers
    coloured = [_is_coloured(look.input), _is_coloured(look.target)]
    one_will_do = look.split.joined or _has_label_inputs(draft, look)
    shortest = min((max(header.size) for header in headers), default=0)
    is_scenes = len(look.split.a) < FEWEST_TO_DIVIDE and shortest >= LARGE
    looked_at = len(headers) + look.input.scenes + look.target.scenes
    are_plain = 2 * sum(map(_is_plain, headers)) > looked_at
    return (any(coloured) if one_will_do else all(coloured)) and are_plain and not is_scenes


def _is_coloured(side: SideLook) -> bool:
    return 2 * sum(x.bands == 3 and not x.grey for x in side.facts) > len(side.facts) + side.scenes


def _is_plain(header: Header) -> bool:
    is_measured = header.grid.metres_per_pixel or header.grid.position
    is_photo_format = format_named(header.format).is_photo_format
    return is_photo_format and header.dtype == "uint8" and not is_measured
