"""Finding and checking the data, and saying what was found."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.data.builtin import data_folder
from ponoms.data.cache import ImageCache
from ponoms.data.dataset import Dataset, survey
from ponoms.data.discovery import Layout, find_layout
from ponoms.data.domain import Domain
from ponoms.data.first_look import first_look
from ponoms.data.reading import Reading
from ponoms.data.splits import Division, Marks, Split, divide
from ponoms.data.statistics import SideOptions
from ponoms.media.raster import scaled_size
from ponoms.methods.table import METHODS
from ponoms.runs.run import Run, named_sides
from ponoms.runs.state import Progress
from ponoms.settings.training import TrainConfig
from ponoms.training.choosing import (
    choose_max_shift,
    choose_method,
    choose_normalisation,
    default_geometry,
    with_recipe_for_machine,
)
from ponoms.training.completion import complete, model_spec
from ponoms.training.fine_tuning import with_settings_of_init

log = logging.getLogger(__name__)

SIDE_FOLDERS = ("a", "b", "val_a", "val_b")
CROPS_IN_LARGE = 3  # along the longer side of an image, for a region of it to be held out


def prepare(config: TrainConfig) -> tuple[TrainConfig, Dataset]:
    """For a new run: its complete config, and its data."""
    config = _with_sides_in_data(config)
    layout = find_layout(_root(config), named_sides(config), config.joined)
    train = layout.training_split(_root(config))
    if config.init is not None:
        config = with_settings_of_init(config, train)
    config = with_recipe_for_machine(config)
    look = first_look(train.directed(config.direction), _side_options(config))
    method = choose_method(config, train, look)
    config = config.with_defaults(default_geometry(method, look))
    config = with_absolute_paths(complete(config, method))
    data = _surveyed(config, layout, _side_options(config), divide)
    is_few = data.division.origin == "trained on"
    if is_few and config.crop == "native" and data.smallest_length >= CROPS_IN_LARGE * config.size:
        data = replace(data, division=data.division.in_regions())
    if data.paired:
        config = config.changed(normalise=choose_normalisation(config, data), slices=data.a.slices)
    data = _as_trained_on(data, config)
    _say_data(data, config)
    if not model_spec(config, data).suits_low_precision:
        config = config.with_defaults({"bf16": False})
    if data.paired:
        config = config.changed(max_shift=choose_max_shift(config, data))
    return config, data


def prepare_again(run: Run, saves: list[Progress]) -> Dataset:
    """The data as it is now, with the split, bands and ranges that the run began with."""
    config = run.config
    root, direction, options = _root(config), config.direction, _side_options(config)
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder.", Phrase("If the data has moved, give {data}."))
    layout = find_layout(root, named_sides(config), joined=True)

    def as_stored(train: Split, offered: Split, marks: Marks) -> Division:
        held_out = run.held_out(layout)
        if found := held_out.divide(train.directed(direction), offered.directed(direction)):
            return found.directed(direction)
        log.warning("None of the run's held-out images are in %s, so others are held out.", root)
        return divide(train, offered, marks)

    if spec := saves[0].spec if saves else None:
        options = _as_read(options[0], spec.a), _as_read(options[1], spec.b)
    data = _surveyed(config, layout, options, as_stored, spec.enlargement if spec else None)
    if any(saved.data_fingerprint != data.fingerprint for saved in saves):
        log.warning("The training files have changed since the last save; using them as they are.")
    if spec:
        data = replace(
            data, a=_kept(spec.a, data.a, options[0]), b=_kept(spec.b, data.b, options[1])
        )
    else:
        data = _as_trained_on(data, config)
    _say_data(data, config)
    return data


def with_absolute_paths(config: TrainConfig) -> TrainConfig:
    """So that the run can be resumed from anywhere. `sample` stays a name."""
    paths = {name: value for name, value in config if isinstance(value, Path)}
    kept = {"out", *SIDE_FOLDERS} | ({"data"} if _root(config) != config.data else set())
    return config.changed(**{name: paths[name].absolute() for name in paths.keys() - kept})


def _with_sides_in_data(config: TrainConfig) -> TrainConfig:
    """Named folders become relative to the data's, so that --data can follow a move."""
    named = {name: path for name in SIDE_FOLDERS if (path := vars(config)[name])}
    if not named:
        return config
    root = config.data
    folders = {
        name: Path(os.path.abspath(root / path if root and (root / path).exists() else path))  # noqa: PTH100
        for name, path in named.items()
    }
    if root is None:
        root = Path(os.path.commonpath([folder.parent for folder in folders.values()]))
        root = root.parent if root.name.lower() in ("train", "training") else root
    root = Path(os.path.abspath(root))  # noqa: PTH100
    inside = {name: x.relative_to(root) for name, x in folders.items() if x.is_relative_to(root)}
    return config.changed(**folders | inside, data=root)


def _root(config: TrainConfig) -> Path:
    if config.data is None:
        raise PonomsError(
            Phrase("Name the DATA folder to train on, or `sample`, or give {a} and {b}.")
        )
    return data_folder(config.data)


def _side_options(config: TrainConfig) -> tuple[SideOptions, SideOptions]:
    """The input's first."""

    def of(name: str) -> SideOptions:
        side, settings = name.lower(), vars(config)
        bands = settings[f"bands_{side}"]
        chosen = tuple(map(int, bands.split(","))) if bands else None
        reading = Reading(chosen, config.stack == "bands", level=config.level, axes=config.axes)
        return SideOptions(
            name,
            settings[f"range_{side}"],
            labels=None if config.labels == "auto" else config.labels in (side, "both"),
            reading=reading if name == source else reading._replace(ignored=config.ignore_label),
            slices=config.slices,
        )

    source, target = config.direction.split("to")
    return of(source), of(target)


def _surveyed(
    config: TrainConfig,
    layout: Layout,
    options: tuple[SideOptions, SideOptions],
    divided: Callable[[Split, Split, Marks], Division],
    enlargement: int | None = None,
) -> Dataset:
    assert config.method is not None
    cache = ImageCache.for_training(config.size, config.crop)
    train = layout.training_split(_root(config)).directed(config.direction)
    held_out = layout.held_out and layout.held_out.directed(config.direction)
    return survey(
        train, held_out, cache, METHODS[config.method].paired, options, divided, enlargement
    )


def _as_read(side: SideOptions, trained: Domain) -> SideOptions:
    return replace(side, reading=trained.reading._replace(labels=False), palette=trained.palette)


def _kept(trained: Domain, found: Domain, side: SideOptions) -> Domain:
    if not trained.takes(found.channels, found.colour):
        raise PonomsError(
            f"Side {side.name} is now {found}, but the run was trained on {trained}.",
            Phrase("For other bands, start a new run with {init}."),
        )
    if (found.dtype, found.low, found.high) != (trained.dtype, trained.low, trained.high):
        log.warning(
            "Side %s is now %s, but the run keeps its own range: %s.", side.name, found, trained
        )
    return trained


def _as_trained_on(data: Dataset, config: TrainConfig) -> Dataset:
    assert config.method is not None
    source = data.a.model_copy(update={"normalise": config.normalise or "fixed"})
    return replace(data, a=source).with_familiar_inputs(METHODS[config.method].two_way)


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
    if data.enlargement > 1:
        log.info(
            "Targets are %d times as large as their inputs, and outputs will be too.",
            data.enlargement,
        )
    if moved := {sample.path for sample in data.train.b if sample.ground}:
        log.info(
            "%d targets were brought onto their inputs' grids, where they overlap.", len(moved)
        )
    if side := data.cache.shorter_side:
        sizes = (f"{x[1]}×{x[0]}" for x in (data.usual_size, scaled_size(data.usual_size, side)))
        note = "Images are resized, as from {} to {}, and then cropped; {crop} keeps their scale."
        log.info(Phrase(note, *sizes, crop="native"))
    else:
        log.info("Crops of %d px are taken at the images' own scale.", config.size)
    if config.labels == "auto" and (data.a.labels or data.b.labels):
        log.info(
            Phrase("Label maps get no values in between; {labels} turns that off.", labels="none")
        )
    if data.has_no_data:
        log.info("Pixels that are no-data count for no range, loss or score.")
    if not data.is_volumes and any(source.plane for source in data.train.a + data.train.b):
        note = "Each plane of a stack is a sample; {stack} makes them its bands instead."
        log.info(Phrase(note, stack="bands"))
    judged = [data.b] if data.paired else [data.a, data.b]
    if config.trained_against and any(domain.channels not in (1, 3) for domain in judged):
        log.info(
            "The pretrained networks take three channels, so they see the bands averaged in "
            "three groups. All other losses see every band."
        )
