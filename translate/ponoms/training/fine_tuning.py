"""Starting a run from a trained model: --init."""

import logging
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.basics.files import in_home
from ponoms.data.domain import Domain
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.splits import Split
from ponoms.methods.adversarial import AdversarialMethod
from ponoms.methods.base import Method
from ponoms.methods.table import METHODS
from ponoms.networks.rebanding import band_mixer, load_with_other_bands
from ponoms.runs.models import SavedModel, find_models
from ponoms.runs.run import Run
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec
from ponoms.weights.tensor_file import under

log = logging.getLogger(__name__)

WARM_UP_STEPS = 50


def with_settings_of_init(config: TrainConfig, train: Split) -> TrainConfig:
    """The model decides the architecture, and suggests the method, the recipe and the scale."""
    assert config.init is not None
    start = starting_model(config)
    spec, given = start.model.spec, config.given()
    decided = _decided_by(spec)
    for name, value in decided.items():
        if given.get(name, value) != value:
            stated, cause = setting(name, given[name]), "{} contradicts {init}, whose {} is {}."
            raise PonomsError(Phrase(cause, stated, name, value, init=config.init), "Drop it.")
    if config.method and METHODS[config.method].generator and not spec.styled:
        cause = "{method} cannot start from a {} model."
        raise PonomsError(Phrase(cause, spec.method, method=config.method))
    if spec.direction != config.direction and "direction" not in given:
        cause = "{} was trained with {direction}, but this run takes side A as the input."
        log.warning(Phrase(cause, config.init, direction=spec.direction))
    local = in_home(Path(config.init))
    place = str(local.absolute()) if local.exists() else config.init
    config = config.with_defaults(_suggested_by(spec, train)).changed(**decided, init=place)
    for inner in Run(Path(), config).innermost():  # each twin needs its namesake
        starting_model(inner.config)
    log.info("Starting from %s: %s.", start.path, spec)
    return config


def starting_model(config: TrainConfig) -> SavedModel:
    """The one with the run's shortcut, and of the run's seed if there is a choice."""
    assert config.init is not None
    found = find_models(config.init)
    siblings = next((s for s in found if s.place.name == f"seed-{config.seed}"), found[0])
    if "shortcut" not in config.model_fields_set:
        return siblings.models[-1]
    for saved in siblings.models:
        if saved.shortcut == config.shortcut:
            return saved
    others = " and ".join(saved.shortcut for saved in siblings.models)
    cause = "{init} has no model with {shortcut}, only with {}."
    raise PonomsError(
        Phrase(cause, others, init=config.init, shortcut=config.shortcut),
        Phrase("For {twin}, name the folder that holds both twins."),
    )


def warm_up_steps(config: TrainConfig, spec: ModelSpec) -> int:
    """Fresh discriminators give random advice, so the generators wait for them."""
    if not issubclass(METHODS[spec.method], AdversarialMethod):
        return 0
    run = _run_with_discriminators(starting_model(config), spec)
    shaping = ["norm", "critic", "critic_taps"] if config.critic else ["norm"]
    if run and all(vars(run.config)[name] == vars(config)[name] for name in shaping):
        log.info("The discriminators come from that run too.")
        return 0
    log.info("The discriminators start afresh, so they learn alone for the first steps.")
    return WARM_UP_STEPS


@torch.no_grad()
def load_start(method: Method, spec: ModelSpec, start: SavedModel) -> None:
    for way, generator in method.generators.items():
        reverse = way == "b_to_a"
        # A generator that adds to its input begins as the identity: a better way back than a
        # copy of the way there.
        if start.model.spec.two_way or not (reverse and spec.architecture.adds_input):
            back = reverse and start.model.spec.two_way
            old, new = start.model.domains(back)[1], spec.a if reverse else spec.b
            last = _output_mixer(start.model.spec, old, spec, new)
            load_with_other_bands(generator, start.model.of_way(back), last)
    run = _run_with_discriminators(start, spec)
    if run is not None and (state := run.state()) is not None:
        for name, network in method.judging_networks().items():
            _load_if_it_fits(network, under(f"method.{name}.", state.tensors))


def _output_mixer(before: ModelSpec, old: Domain, after: ModelSpec, new: Domain) -> Tensor:
    """New × old channels. Images and errors carry over; classes start afresh."""
    mixer = torch.zeros(after.predicted_channels(new), before.predicted_channels(old))
    if "classes" not in (before.predicts, after.predicts):
        bands = band_mixer(old.channels, new.channels)
        mixer += torch.block_diag(bands, bands)[: mixer.shape[0], : mixer.shape[1]]
    return mixer


def _decided_by(spec: ModelSpec) -> dict[str, Any]:
    arch = spec.architecture
    names = {"shortcut", "width", "encoder", "generator"}
    # The U-Net has no blocks, and the light generator no norm.
    names |= {"blocks", "norm"} - {{"unet": "blocks", "light": "norm"}.get(arch.generator)}
    if spec.styled:
        return arch.model_dump(include=names - {"generator"}) | {"method": arch.generator}
    return arch.model_dump(include=names)


def _suggested_by(spec: ModelSpec, train: Split) -> dict[str, Any]:
    suggested: dict[str, Any] = {"size": spec.size, "crop": spec.crop}
    if spec.architecture.generator == "light":
        suggested |= {"recipe": "quick", "norm": spec.architecture.norm}
    if spec.paired:
        named = train.names_match(affixes=True)
        suits = train.joined or (named and shows_same_scenes(train) is not False)
    else:
        suits = not train.looks_paired()
    return suggested | ({"method": spec.method} if spec.method in METHODS and suits else {})


def _run_with_discriminators(start: SavedModel, spec: ModelSpec) -> Run | None:
    """The run whose discriminators last judged this very model, at the same task."""
    run = start.run if start.is_last else None
    if run is None or not run.state_file.exists():
        return None
    tasks = {(s.method, s.a.channels, s.b.channels) for s in (start.model.spec, spec)}
    return run if len(tasks) == 1 else None


def _load_if_it_fits(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    if {k: t.shape for k, t in network.state_dict().items()} == {
        k: t.shape for k, t in tensors.items()
    }:
        network.load_state_dict(tensors)
