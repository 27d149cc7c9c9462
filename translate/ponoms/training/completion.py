"""From the user's settings to a complete config, and from that to a model's description."""

from collections.abc import Iterator

from ponoms.basics.errors import Phrase, PonomsError, Text, setting
from ponoms.data.dataset import Dataset
from ponoms.methods.table import METHODS
from ponoms.networks.dino import PATCH
from ponoms.networks.generators import GENERATORS
from ponoms.settings.choices import MethodName, directed
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec


def complete(config: TrainConfig, method_name: MethodName) -> TrainConfig:
    """Fill in what the method and the recipe decide, and refuse what does not go together."""
    method, named = METHODS[method_name], setting("method", method_name)
    config = config.with_defaults(method.defaults(config) | {"method": method_name})
    arch = method.architecture(config)
    owner = named if method.generator else setting("generator", arch.generator)
    _refuse(named, method.conflicts(config))
    _refuse(owner, GENERATORS[arch.generator].conflicts(arch, config.size))
    unpaired = {"max_shift": 0, "normalise": "fixed", "ignore_label": None, "slices": 1}
    for name, value in unpaired.items() if not method.paired else ():
        if getattr(config, name) not in (None, value):
            raise PonomsError(Phrase("{} has no pairs, which {} needs.", named, setting(name)))
    weights = method.default_weights(config)
    if unknown := config.loss_weights.keys() - weights.keys():
        raise PonomsError(
            f"{method_name} has no term {min(unknown)!r} with these settings; "
            f"it has {', '.join(weights)}."
        ).about(setting("loss_weights"))
    dino_size = min(max(round(config.size / PATCH), 5) * PATCH, 224)
    return config.with_defaults({"loss_weights": weights, "dino_size": dino_size})


def _refuse(subject: Text, conflicts: Iterator[Phrase]) -> None:
    if problem := next(conflicts, None):
        raise PonomsError(Phrase("{} {}.", subject, problem))


def model_spec(config: TrainConfig, data: Dataset, earlier: ModelSpec | None = None) -> ModelSpec:
    """Weights that come from an `earlier` model bring what no setting says of them."""
    assert config.method is not None
    method = METHODS[config.method]
    arch, against = method.architecture(config), set(config.trained_against)
    if earlier is not None:
        arch = arch.model_copy(
            update=earlier.architecture.model_dump(include={"levels", "adds_input", "filter_size"})
        )
        against.update(earlier.trained_against)
        _refuse(f"This {arch.generator}", GENERATORS[arch.generator].conflicts(arch, config.size))
    return ModelSpec(
        method=config.method,
        architecture=arch,
        a=data.a,
        b=data.b,
        names=directed(config.names, config.direction) if config.names else data.names,
        paired=method.paired,
        two_way=method.two_way,
        direction=config.direction,
        size=config.size,
        crop=config.crop,
        own_statistics=config.norm in ("batch", "syncbatch") and config.batch_size == 1,
        trained_against=tuple(sorted(against)),
        predicts=method.prediction(data.b),
        enlargement=data.enlargement,
        max_shift=config.max_shift or 0,
    )
