"""Finding the model that a run starts from: --init."""

from functools import cache

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.domain import Domain
from ponoms.networks.architecture import Generator
from ponoms.runs.locate import SHIPPED
from ponoms.runs.models import SavedModel, find_models, read_model
from ponoms.runs.run import Run
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import MODEL_FILE

DENOISER = SHIPPED / "denoise"  # by its path, since a user's run may well have that name


@cache
def shipped_denoiser() -> Generator:
    return read_model(DENOISER / "none" / MODEL_FILE).generator()


def starting_model(config: TrainConfig) -> SavedModel:
    """Find the model with the run's shortcut, and of the run's seed if there is a choice."""
    assert config.init is not None
    found = find_models(config.init)
    siblings = next((s for s in found if s.place.name == f"seed-{config.seed}"), found[0])
    if "shortcut" not in config.model_fields_set:
        return siblings.at_equal_steps()[-1]
    for saved in siblings.at_equal_steps():
        if saved.shortcut == config.shortcut:
            return saved
    others = " and ".join(saved.shortcut for saved in siblings.models)
    cause = "{init} has no model with {shortcut}, only with {}."
    raise PonomsError(
        Phrase(cause, others, init=config.init, shortcut=config.shortcut),
        Phrase("For {twin}, name the folder that holds both twins."),
    )


def run_with_discriminators(start: SavedModel, method: str, a: Domain, b: Domain) -> Run | None:
    """Find the run whose discriminators judged this model, at the same task."""
    run, spec = start.run if start.is_final else None, start.model.spec
    is_same_task = (spec.method, spec.a.channels, spec.b.channels) == (
        method,
        a.channels,
        b.channels,
    )
    return run if run and run.state_file.exists() and is_same_task else None
