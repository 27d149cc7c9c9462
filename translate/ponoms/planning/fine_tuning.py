"""Deciding what follows from a starting model: --init."""

from typing import Any

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.first_look import FirstLook
from ponoms.data.survey import Survey
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.table import METHODS
from ponoms.planning.by_trial import trial_scores
from ponoms.planning.draft import Decision, Draft
from ponoms.runs.starting_model import DENOISER, run_with_discriminators
from ponoms.settings.training import LENGTHS, TrainConfig
from ponoms.weights.model_file import ModelSpec

WARM_UP_STEPS = 50
OF_THE_NETWORK = {"generator", "encoder", "width", "blocks", "dropout", "resnet18_weights"}
LEAST_EXPLAINED = 0.75
RESTORER_RATE = 4e-4  # a trained one's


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


def head_start(draft: Draft, survey: Survey) -> Decision | None:
    """Regression starts from the shipped denoiser if that clearly improves a trial, and if the
    denoised inputs explain most of the targets. Pairs need one band on each side for that. Naming
    a generator or its size turns it off."""
    config, treatment = draft.config, draft.treatment
    if config.method != "regression" or config.init or draft.given.keys() & OF_THE_NETWORK:
        return None
    is_grey = treatment.input.channels == treatment.target.channels == 1
    has_labels = treatment.input.labels or treatment.target.labels
    is_plain = not (has_labels or treatment.is_mosaic or config.recipe == "paper")
    enlargement = (treatment.degradation or treatment).enlargement
    if not (is_plain and (is_grey or treatment.input.is_relative) and enlargement <= 2):
        return None
    if config.shortcut == "dms" or not (raw := draft.trial()):
        return None
    denoised = draft.trial(denoised=True)
    assert denoised is not None
    if config.loss_weights.get("fitted_l2"):
        raw, denoised = raw.with_each_files_gain(), denoised.with_each_files_gain()
    why = trial_scores(denoised, "after the shipped denoiser", raw, "without")
    if not (denoised.clearly_beats(raw) and denoised.explained > LEAST_EXPLAINED):
        return Decision("none", why, "init")
    fresh = TrainConfig(recipe=config.recipe, generator="restorer")
    sets = draft.method.defaults(fresh) | {"lr": RESTORER_RATE}
    kept = {*draft.given, *LENGTHS, "flips"}
    sets = {k: v for k, v in sets.items() if k not in kept} | {
        "generator": "restorer",
        "init": DENOISER,
    }
    return Decision("the shipped denoiser, in place of that network", why, "generator", sets)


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
    lacking = {"unet": "blocks", "light": "norm", "restorer": "norm"}.get(arch.generator)
    names |= {"blocks", "norm"} - {lacking}
    if spec.styled:
        return arch.model_dump(include=names - {"generator"}) | {"method": arch.generator}
    return arch.model_dump(include=names)


def _suggested_by(spec: ModelSpec, look: FirstLook) -> dict[str, Any]:
    suggested: dict[str, Any] = {"size": spec.size, "crop": spec.crop}
    if spec.architecture.generator == "light":
        suggested |= {"recipe": "quick", "norm": spec.architecture.norm}
    if spec.architecture.generator == "restorer":
        return suggested | {"lr": RESTORER_RATE, "method": "regression"}
    if spec.paired:
        suits = look.split.joined or (look.names_match and look.same_scenes is not False)
    else:
        suits = not (look.split.joined or look.split.named_as_pairs)
    return suggested | ({"method": spec.method} if spec.method in METHODS and suits else {})
