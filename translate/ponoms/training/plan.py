"""From the user's settings and data to a complete config, a data set and a model description."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.cache import ImageCache
from ponoms.data.layouts import Split, find_layout
from ponoms.data.sample import data_folder
from ponoms.data.survey import Dataset, survey, training_split
from ponoms.methods.table import METHODS
from ponoms.networks.dino import PATCH
from ponoms.networks.generators import GENERATORS
from ponoms.settings.choices import MethodName
from ponoms.settings.metrics import WeightFiles
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    """A folder of a run, with the config that it holds."""

    folder: Path
    config: TrainConfig

    def seeds(self) -> list["Member"]:
        if self.config.seeds == 1:
            return [self]
        numbers = range(self.config.seed, self.config.seed + self.config.seeds)
        return [
            Member(self.folder / f"seed-{seed}", self.config.changed(seed=seed, seeds=1))
            for seed in numbers
        ]

    def twins(self) -> list["Member"]:
        if not self.config.twin:
            return [self]
        return [
            Member(self.folder / shortcut, self.config.changed(shortcut=shortcut, twin=False))
            for shortcut in ("none", self.config.shortcut)
        ]

    def family(self) -> Iterator["Member"]:
        """This folder and all below it, parents first."""
        yield self
        children = self.seeds() if self.config.seeds > 1 else self.twins()
        for child in children:
            if child is not self:
                yield from child.family()


def complete(config: TrainConfig, method_name: MethodName) -> TrainConfig:
    """Fill in what the method and the recipe decide, and refuse what does not go together."""
    method = METHODS[method_name]
    if config.recipe not in method.recipes:
        raise PonomsError(f"--method {method_name} takes --recipe {' or '.join(method.recipes)}.")
    config = config.with_defaults(method.defaults(config) | {"method": method_name})
    arch = method.architecture(config)
    owner = f"--method {method_name}" if method.generator else f"--generator {arch.generator}"
    _refuse(f"--method {method_name}", method.misfits(config))
    _refuse(owner, GENERATORS[arch.generator].misfits(arch, config.size))
    weights = method.default_weights(config)
    if unknown := config.loss_weights.keys() - weights.keys():
        raise PonomsError(
            f"--loss-weights: {method_name} has no term {min(unknown)!r} with these settings; "
            f"it has {', '.join(weights)}."
        )
    dino_size = min(max(round(config.size / PATCH), 5) * PATCH, 224)
    return config.with_defaults({"loss_weights": weights, "dino_size": dino_size})


def _refuse(subject: str, misfits: Iterator[str]) -> None:
    if problem := next(misfits, None):
        raise PonomsError(f"{subject} {problem}.")


def prepare(config: TrainConfig) -> tuple[TrainConfig, Dataset]:
    """Find and check the data, saying what was found."""
    if config.data is None:
        raise PonomsError("Name the DATA folder to train on, or `sample`.")
    root = data_folder(config.data)
    layout = find_layout(root)
    train = training_split(layout, root)
    unpaired: MethodName = "cut" if config.recipe == "quick" else "cyclegan"
    chosen: MethodName = config.method or ("pix2pix" if train.joined else unpaired)
    _say_method(chosen, train, config)
    paths = {
        name: getattr(config, name)
        for name in (*WeightFiles.model_fields, "resnet18_weights", "vgg_weights")
    }
    paths["data"] = root if root == config.data else None  # `sample` stays a name
    config = complete(config, chosen).changed(**{k: v.absolute() for k, v in paths.items() if v})

    cache = ImageCache.for_training(config.size, config.crop)
    cache.drop_old_entries()
    ranges = (config.range_a, config.range_b)
    data = survey(
        train.directed(config.direction),
        layout.held_out and layout.held_out.directed(config.direction),
        cache,
        METHODS[chosen].paired,
        ranges if config.direction == "AtoB" else ranges[::-1],
    )
    _say_data(data, config)
    return config, data


def model_spec(config: TrainConfig, data: Dataset) -> ModelSpec:
    assert config.method is not None
    method = METHODS[config.method]
    return ModelSpec(
        method=config.method,
        architecture=method.architecture(config),
        a=data.a,
        b=data.b,
        paired=method.paired,
        two_way=method.two_way,
        direction=config.direction,
        size=config.size,
        crop=config.crop,
        own_statistics=config.norm in ("batch", "syncbatch") and config.batch_size == 1,
        trained_against=config.trained_against,
    )


def _say_method(method: MethodName, train: Split, config: TrainConfig) -> None:
    found = "joined A|B images in" if train.joined else "separate folders"
    why = "" if config.method else " (chosen for this layout; --method changes it)"
    log.info("Found %s %s. Method: %s%s.", found, train.place, method, why)
    if not config.method and not train.joined and train.names_match():
        log.warning(
            "File names match between the two folders. If partners show the same scene, "
            "--method pix2pix will do much better."
        )


def _say_data(data: Dataset, config: TrainConfig) -> None:
    def count(split: Split) -> str:
        return f"{len(split.a)} pairs" if data.paired else f"{len(split.a)} + {len(split.b)} images"

    source, target = config.direction.split("to")
    log.info(
        "Training on %s; held out: %s from %s.",
        count(data.train),
        count(data.held_out),
        data.held_out.place,
    )
    log.info("Input: %s (%s). Output: %s (%s).", source, data.a, target, data.b)
    judged = [data.b] if data.paired else [data.a, data.b]
    if config.trained_against and any(domain.channels not in (1, 3) for domain in judged):
        log.info(
            "The pretrained networks take three channels, so they see the bands averaged in "
            "three groups. All other losses see every band."
        )
