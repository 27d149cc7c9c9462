"""From the user's settings to a complete config, and from that to a model's description."""

from collections.abc import Iterator

from ponoms.basics.errors import Phrase, PonomsError, Text, setting
from ponoms.data.dataset import Dataset
from ponoms.data.domain import Domain
from ponoms.methods.table import METHODS
from ponoms.networks.dino import PATCH
from ponoms.networks.generators import GENERATORS
from ponoms.networks.restorer import stride_for
from ponoms.settings.choices import Sides, directed
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec

OF_THE_WEIGHTS = {"levels", "adds_input", "filter_size", "is_bounded"}
ONLY_FOR_PAIRS = {"max_shift": 0, "normalise": "fixed", "ignore_label": None, "slices": 1}


def complete(config: TrainConfig) -> TrainConfig:
    """Fill in what the method and the recipe decide, and refuse what does not go together."""
    assert config.method is not None
    method, named = METHODS[config.method], setting("method", config.method)
    full = config.with_defaults(method.defaults(config))
    arch = method.architecture(full)
    owner = named if method.generator else setting("generator", arch.generator)
    _refuse(named, method.conflicts(full))
    _refuse(owner, GENERATORS[arch.generator].conflicts(arch, full.size))
    can_denoise_first = full.generator == "light" and (full.method == "regression" or full.init)
    if full.denoise_first and not can_denoise_first:
        raise PonomsError(Phrase("{denoise_first} needs regression with the light generator."))
    for name, value in ONLY_FOR_PAIRS.items() if method.sides is not Sides.PAIRS else ():
        if getattr(full, name) not in (None, value):
            raise PonomsError(Phrase("{} has no pairs, which {} needs.", named, setting(name)))
    weights = method.default_weights(full)
    if unknown := full.loss_weights.keys() - weights.keys():
        raise PonomsError(
            f"{config.method} has no term {min(unknown)!r} with these settings; "
            f"it has {', '.join(weights)}."
        ).about(setting("loss_weights"))
    dino_size = min(max(round(full.size / PATCH), 5) * PATCH, 224)
    full = full.with_defaults({"loss_weights": weights, "dino_size": dino_size})
    unused = method.unused_settings(full)
    return config.with_defaults({k: v for k, v in full.given().items() if k not in unused})


def spelt_out(config: TrainConfig, target: Domain) -> TrainConfig:
    """State just the settings that the method uses, so that no later default alters the run."""
    assert config.method is not None
    method = METHODS[config.method]
    idle = method.idle_terms(config, target)
    weights = {name: weight for name, weight in config.loss_weights.items() if name not in idle}
    used = config.model_dump(exclude_none=True, exclude=method.unused_settings(config))
    return TrainConfig.checked(used | {"loss_weights": weights})


def _refuse(subject: Text, conflicts: Iterator[Phrase]) -> None:
    if problem := next(conflicts, None):
        raise PonomsError(Phrase("{} {}.", subject, problem))


def model_spec(config: TrainConfig, data: Dataset, earlier: ModelSpec | None = None) -> ModelSpec:
    """Describe a run's model. Weights from an `earlier` one bring what no setting says of them."""
    assert config.method is not None
    method = METHODS[config.method]
    arch, against = method.architecture(config), set(config.trained_against)
    if earlier is not None:
        arch = arch.model_copy(update=earlier.architecture.model_dump(include=OF_THE_WEIGHTS))
        against.update(earlier.trained_against)
    enlargement = (data.treatment.degradation or data.treatment).enlargement
    if arch.generator == "restorer":
        if data.b.labels:
            raise PonomsError(Phrase("{generator} cannot make label maps.", generator="restorer"))
        stride = earlier.architecture.stride if earlier else stride_for(enlargement)
        arch = arch.model_copy(
            update={"stride": stride, "filter_size": int(not data.a.is_relative)}
        )
    _refuse(f"This {arch.generator}", GENERATORS[arch.generator].conflicts(arch, config.size))
    return ModelSpec(
        method=config.method,
        architecture=arch,
        a=data.a,
        b=data.b,
        names=directed(config.names, config.direction) if config.names else data.names,
        paired=method.sides is Sides.PAIRS,
        two_way=method.two_way,
        direction=config.direction,
        size=config.size,
        crop=config.crop,
        own_statistics=config.norm in ("batch", "syncbatch") and config.batch_size == 1,
        trained_against=tuple(sorted(against)),
        predicts=method.prediction(data.b),
        enlargement=enlargement,
        max_shift=config.max_shift or 0,
        interval=earlier.interval if earlier and config.has_no_targets else None,
    )
