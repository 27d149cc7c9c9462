"""Settling the paths in a run's settings, so that it can be resumed from anywhere."""

import os
from pathlib import Path
from typing import Any

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.basics.files import in_home
from ponoms.data.builtin import data_folder
from ponoms.data.named_sides import folder_of, matches_anything
from ponoms.settings.training import TrainConfig

SIDE_FOLDERS = ("b", "val_a", "val_b")


def root_of(config: TrainConfig) -> Path:
    if config.data is None:
        cause = "Name the DATA folder to train on, or `sample`, or give {a} and {b}."
        raise PonomsError(Phrase(cause))
    return data_folder(config.data)


def with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """Make every path absolute, but for the sides within the data. `sample` stays a name."""
    paths = {name: value for name, value in config if isinstance(value, Path)}
    if config.init and (local := in_home(Path(config.init))).exists():
        paths["init"] = local
    kept = {"out", *SIDE_FOLDERS} | ({"data"} if root_of(config) != config.data else set())
    return config.changed(**{name: paths[name].absolute() for name in paths.keys() - kept})


def with_sides_in_data(config: TrainConfig) -> TrainConfig:
    """Make the named sides relative to the data's folder, so that --data can follow a move."""
    if config.a is None:
        return config

    def absolute(path: Path) -> Path:
        is_in_data = config.data and matches_anything(config.data / path)
        return Path(os.path.abspath(config.data / path if config.data and is_in_data else path))  # noqa: PTH100

    inputs = [*map(absolute, config.a)]
    others = {name: absolute(path) for name in SIDE_FOLDERS if (path := vars(config)[name])}
    if (root := config.data) is None:
        places = (*inputs, *others.values())
        root = Path(os.path.commonpath([x.parent if x.exists() else folder_of(x) for x in places]))
        root = root.parent if root.name.lower() in ("train", "training") else root
    root = Path(os.path.abspath(root))  # noqa: PTH100

    def relative(path: Path) -> Path:
        return path.relative_to(root) if path.is_relative_to(root) else path

    sides: dict[str, Any] = {name: relative(path) for name, path in others.items()}
    return config.changed(**sides, a=[*map(relative, inputs)], data=root)
