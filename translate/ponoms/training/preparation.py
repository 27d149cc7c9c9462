"""Finding and checking the data, choosing the method for it, and saying what was found."""

import logging
from dataclasses import replace
from pathlib import Path

from ponoms.basics.errors import PonomsError
from ponoms.data.cache import ImageCache
from ponoms.data.division import Division, divide
from ponoms.data.domain import Domain, bands_fit
from ponoms.data.layouts import Split, find_layout
from ponoms.data.sample import data_folder
from ponoms.data.survey import Dataset, survey, training_split
from ponoms.methods.table import METHODS
from ponoms.runs.held_out import HeldOut
from ponoms.runs.state import Progress
from ponoms.settings.choices import MethodName
from ponoms.settings.training import TrainConfig
from ponoms.training.completion import complete
from ponoms.training.fine_tuning import with_settings_of_init

log = logging.getLogger(__name__)


def prepare(config: TrainConfig) -> tuple[TrainConfig, Dataset]:
    """For a new run: its complete config, and its data."""
    root = _root(config)
    train = training_split(find_layout(root), root)
    if config.init is not None:
        config = with_settings_of_init(config, train)
    unpaired: MethodName = "cut" if config.recipe == "quick" else "cyclegan"
    chosen: MethodName = config.method or ("pix2pix" if train.joined else unpaired)
    _say_method(chosen, train, config)
    config = with_absolute_paths(complete(config, chosen))
    data = _surveyed(config, None)
    _say_data(data, config)
    return config, data


def prepare_again(config: TrainConfig, held_out: HeldOut | None, saves: list[Progress]) -> Dataset:
    """The data as it is now, with the split, bands and ranges that the run began with."""
    if config.data is not None and not data_folder(config.data).is_dir():
        raise PonomsError(f"{config.data} is not a folder. If the data has moved, give --data.")
    data = _surveyed(config, held_out)
    if any(saved.data_fingerprint != data.fingerprint for saved in saves):
        log.warning("The training files have changed since the last save; using them as they are.")
        data = data if held_out else replace(data, division=data.division.in_doubt())
    if saves:
        spec, (source, target) = saves[0].spec, config.direction.split("to")
        data = replace(data, a=_kept(spec.a, data.a, source), b=_kept(spec.b, data.b, target))
    _say_data(data, config)
    return data


def with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """So that the run can be resumed from anywhere. `sample` stays a name."""
    paths = {name: value for name, value in config if isinstance(value, Path) and name != "out"}
    if _root(config) != config.data:
        del paths["data"]
    return config.changed(**{name: path.absolute() for name, path in paths.items()})


def _root(config: TrainConfig) -> Path:
    if config.data is None:
        raise PonomsError("Name the DATA folder to train on, or `sample`.")
    return data_folder(config.data)


def _surveyed(config: TrainConfig, stored: HeldOut | None) -> Dataset:
    assert config.method is not None
    root, direction = _root(config), config.direction
    layout = find_layout(root)

    def as_stored(train: Split, offered: Split | None) -> Division:
        if stored is None:
            return divide(train, offered)
        if found := stored.divide(
            train.directed(direction), offered and offered.directed(direction)
        ):
            return found.directed(direction)
        log.warning("None of the run's held-out images are in %s, so others are held out.", root)
        return divide(train, offered)

    cache = ImageCache.for_training(config.size, config.crop)
    cache.drop_old_entries()
    ranges = (config.range_a, config.range_b)
    return survey(
        training_split(layout, root).directed(direction),
        layout.held_out and layout.held_out.directed(direction),
        cache,
        METHODS[config.method].paired,
        ranges if direction == "AtoB" else ranges[::-1],
        as_stored,
    )


def _kept(trained: Domain, found: Domain, side: str) -> Domain:
    if not bands_fit(found.channels, trained.channels):
        raise PonomsError(
            f"Side {side} is now {found}, but the run was trained on {trained}. For other bands, "
            "start a new run with --init."
        )
    if found != trained:
        log.warning("Side %s is now %s, but the run keeps its own range: %s.", side, found, trained)
    return trained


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
