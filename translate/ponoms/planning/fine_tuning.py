"""Deciding what follows from a starting model: --init."""

from typing import Any

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.first_look import FirstLook
from ponoms.data.survey import Survey
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.table import METHODS
from ponoms.planning.draft import Decision, Draft
from ponoms.runs.starting_model import run_with_discriminators
from ponoms.weights.model_file import ModelSpec

WARM_UP_STEPS = 50


def start(draft: Draft, look: FirstLook) -> Decision | None:
    """A starting model decides the network, and suggests the method, the recipe and the scale."""
    if draft.start is None:
        return None
    config, spec, warnings = draft.config, draft.start.model.spec, []
    decided = _decided_by(spec)
    for name, value in decided.items():
        if (given := config.given().get(name, value)) != value:
            stated, cause = setting(name, given), "{} contradicts {init}, whose {} is {}."
            raise PonomsError(Phrase(cause, stated, name, value, init=config.init), "Drop it.")
    if config.method and draft.method.generator and not spec.styled:
        cause = "{method} cannot start from a {} model."
        raise PonomsError(Phrase(cause, spec.method, method=config.method))
    if spec.direction != config.direction and "direction" not in draft.given:
        cause = "{} was trained with {direction}, but this run takes side A as the input."
        warnings.append(Message(Phrase(cause, config.init, direction=spec.direction)))
    sets = {k: v for k, v in _suggested_by(spec, look).items() if k not in draft.given} | decided
    return Decision(str(draft.start.path), f"It is {spec}.", "init", sets, tuple(warnings))


def warm_up(draft: Draft, survey: Survey) -> Decision | None:
    """In fine-tuning, fresh discriminators give random advice, so they first learn alone."""
    if draft.start is None or not issubclass(draft.method, AdversarialMethod):
        return None
    config, treatment = draft.config, draft.treatment
    run = run_with_discriminators(
        draft.start, str(config.method), treatment.input, treatment.target
    )
    shaping = ["norm", "critic", "critic_taps"] if config.critic else ["norm"]
    if run and all(vars(run.config)[name] == vars(config)[name] for name in shaping):
        return draft.choose("warm_up", 0, "The discriminators come from that run too.")
    return draft.choose("warm_up", WARM_UP_STEPS, "The discriminators start afresh.")


def _decided_by(spec: ModelSpec) -> dict[str, Any]:
    arch = spec.architecture
    names = {"shortcut", "width", "encoder", "generator"}
    # The U-Net has no blocks, and the light generator no norm.
    names |= {"blocks", "norm"} - {{"unet": "blocks", "light": "norm"}.get(arch.generator)}
    if spec.styled:
        return arch.model_dump(include=names - {"generator"}) | {"method": arch.generator}
    return arch.model_dump(include=names)


def _suggested_by(spec: ModelSpec, look: FirstLook) -> dict[str, Any]:
    suggested: dict[str, Any] = {"size": spec.size, "crop": spec.crop}
    if spec.architecture.generator == "light":
        suggested |= {"recipe": "quick", "norm": spec.architecture.norm}
    if spec.paired:
        suits = look.split.joined or (look.names_match and look.same_scenes is not False)
    else:
        suits = not (look.split.joined or look.split.named_as_pairs)
    return suggested | ({"method": spec.method} if spec.method in METHODS and suits else {})
