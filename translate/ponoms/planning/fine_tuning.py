"""Deciding what follows from a starting model: --init."""

from typing import Any

from ponoms.basics.errors import Message, Phrase, PonomsError, setting
from ponoms.data.first_look import FirstLook
from ponoms.data.survey import Survey
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.table import METHODS
from ponoms.planning.by_trial import trial_scores
from ponoms.planning.draft import AS_GIVEN, Decision, Draft
from ponoms.runs.starting_model import DENOISER, run_with_discriminators
from ponoms.weights.model_file import ModelSpec

WARM_UP_STEPS = 50
MOST_BANDS_DENOISED = 4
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
    """Regression starts from the shipped denoiser if that clearly improves a trial. For pairs of up
    to four input bands, the denoiser is put before the light generator, which then sees both
    images. With `--degrade` on grey images, the restorer begins with its weights, unless a
    generator or its size is named."""
    config, treatment = draft.config, draft.treatment
    if config.method != "regression" or config.init or treatment.input.labels:
        return None
    if "denoise_first" in draft.given:
        return Decision(
            "the shipped denoiser" if config.denoise_first else "none", AS_GIVEN, "denoise_first"
        )
    if config.generator == "light" and treatment.input.channels <= MOST_BANDS_DENOISED:
        flag, sets = "denoise_first", dict[str, Any](denoise_first=True)
    elif _can_take_its_weights(draft):
        flag, sets = "generator", {"init": DENOISER, "lr": draft.given.get("lr", RESTORER_RATE)}
    else:
        return None
    raw, denoised = draft.trial(), draft.trial(denoised=True)
    if not (raw and denoised):
        return None
    if config.loss_weights.get("fitted_l2"):
        raw, denoised = raw.with_each_files_gain(), denoised.with_each_files_gain()
    why = trial_scores(denoised, "after the shipped denoiser", raw, "without")
    if denoised.clearly_beats(raw):
        return Decision("the shipped denoiser", why, flag, sets)
    return Decision("none", why, flag)


def _can_take_its_weights(draft: Draft) -> bool:
    is_open = not draft.given.keys() & {"generator", "width", "blocks"}
    is_open = is_open and draft.treatment.input.takes_any_image  # colour learns faster afresh
    how = draft.treatment.degradation
    return bool(how and how.enlargement <= 2 and is_open and draft.config.generator == "restorer")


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
    first = {"denoise_first": arch.denoises_first} if arch.generator == "light" else {}
    return arch.model_dump(include=names) | first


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
