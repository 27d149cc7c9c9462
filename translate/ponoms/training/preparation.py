"""Finding and checking the data, choosing the method for it, and saying what was found."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ponoms.basics.errors import Message, Phrase, PonomsError
from ponoms.data.builtin import data_folder
from ponoms.data.cache import ImageCache
from ponoms.data.dataset import Dataset, survey
from ponoms.data.discovery import Layout, find_layout
from ponoms.data.domain import Domain
from ponoms.data.pairing import shows_same_scenes
from ponoms.data.samples import planes_of
from ponoms.data.splits import Division, Split, divide
from ponoms.data.statistics import SideOptions
from ponoms.methods.table import METHODS
from ponoms.runs.run import Run, named_sides
from ponoms.runs.state import Progress
from ponoms.settings.choices import MethodName
from ponoms.settings.training import TrainConfig
from ponoms.training.completion import complete
from ponoms.training.fine_tuning import with_settings_of_init

log = logging.getLogger(__name__)

SIDE_FOLDERS = ("a", "b", "val_a", "val_b")
CROPS_IN_LARGE = 3  # along the longer side of an image, for a region of it to be held out
LARGE = 512


def prepare(config: TrainConfig) -> tuple[TrainConfig, Dataset]:
    """For a new run: its complete config, and its data."""
    config = _with_sides_in_data(config)
    root, crop_given = _root(config), "crop" in config.given()
    layout = find_layout(root, named_sides(config), config.joined)
    train = layout.training_split(root)
    if config.init is not None:
        config = with_settings_of_init(config, train)
    unpaired: MethodName = "cut" if config.recipe == "quick" else "cyclegan"
    chosen: MethodName = config.method or ("pix2pix" if train.looks_paired() else unpaired)
    _say_method(chosen, train, config)
    config = with_absolute_paths(complete(config, chosen))
    options = _side_options(config)
    if not crop_given and any(planes_of(x, options[0].reading)[0].large_size for x in train.a[:5]):
        log.info("These are slides or large maps, so they are cropped at their own scale.")
        config = config.changed(crop="native")
    data = _surveyed(config, layout, options, divide)
    if (
        data.division.origin == "trained on"
        and data.smallest_length >= CROPS_IN_LARGE * config.size
    ):
        if not crop_given and config.crop == "resize" and data.smallest_length >= LARGE:
            log.info("There are only a few large images, so they are cropped at their own scale.")
            config = config.changed(crop="native")
            data = data.from_cache(ImageCache.for_training(config.size, config.crop))
        if config.crop == "native":
            data = replace(data, division=data.division.in_regions())
    _say_data(data, config)
    return config, data


def prepare_again(run: Run, saves: list[Progress]) -> Dataset:
    """The data as it is now, with the split, bands and ranges that the run began with."""
    config = run.config
    root, direction, options = _root(config), config.direction, _side_options(config)
    if not root.is_dir():
        raise PonomsError(f"{root} is not a folder.", Phrase("If the data has moved, give {data}."))
    layout = find_layout(root, named_sides(config), joined=True)

    def as_stored(train: Split, offered: Split) -> Division:
        held_out = run.held_out(layout)
        if found := held_out.divide(train.directed(direction), offered.directed(direction)):
            return found.directed(direction)
        log.warning("None of the run's held-out images are in %s, so others are held out.", root)
        return divide(train, offered)

    data = _surveyed(config, layout, options, as_stored)
    if any(saved.data_fingerprint != data.fingerprint for saved in saves):
        log.warning("The training files have changed since the last save; using them as they are.")
    if saves:
        spec = saves[0].spec
        data = replace(
            data, a=_kept(spec.a, data.a, options[0]), b=_kept(spec.b, data.b, options[1])
        )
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
        return SideOptions(
            name,
            settings[f"range_{side}"],
            labels=None if config.labels == "auto" else config.labels in (side, "both"),
            bands=bands and tuple(map(int, bands.split(","))),
            stack=config.stack == "bands",
            level=config.level,
        )

    source, target = config.direction.split("to")
    return of(source), of(target)


def _surveyed(
    config: TrainConfig,
    layout: Layout,
    options: tuple[SideOptions, SideOptions],
    divided: Callable[[Split, Split], Division],
) -> Dataset:
    assert config.method is not None
    cache = ImageCache.for_training(config.size, config.crop)
    cache.drop_old_entries()
    train = layout.training_split(_root(config)).directed(config.direction)
    held_out = layout.held_out and layout.held_out.directed(config.direction)
    return survey(train, held_out, cache, METHODS[config.method].paired, options, divided)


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


def _say_method(method: MethodName, train: Split, config: TrainConfig) -> None:
    found = "joined A|B images in" if train.joined else "two sides,"
    why = "" if config.method else " (chosen for this layout; {method} changes it)"
    log.info(Phrase("Found {} {}. Method: {}" + why + ".", found, train.place, method))
    if train.joined or not train.names_match(affixes=True):
        return
    if METHODS[method].paired and shows_same_scenes(train) is False:
        remedy = Phrase("If they are only numbered alike, use {method} or cyclegan.", method="cut")
        log.warning(Message("Files of the same name do not seem to show the same scene.", remedy))
    elif not METHODS[method].paired and not config.method and shows_same_scenes(train):
        note = (
            "Files of the same name seem to show the same scene, so {method} will do much better."
        )
        log.warning(Phrase(note, method="pix2pix"))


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
    if config.labels == "auto" and (data.a.labels or data.b.labels):
        log.info(
            Phrase("Label maps get no values in between; {labels} turns that off.", labels="none")
        )
    if data.has_no_data:
        log.info("Pixels that are no-data count for no range, loss or score.")
    if any(source.plane for source in data.train.a + data.train.b):
        note = "Each plane of a stack is a sample; {stack} makes them its bands instead."
        log.info(Phrase(note, stack="bands"))
    judged = [data.b] if data.paired else [data.a, data.b]
    if config.trained_against and any(domain.channels not in (1, 3) for domain in judged):
        log.info(
            "The pretrained networks take three channels, so they see the bands averaged in "
            "three groups. All other losses see every band."
        )
