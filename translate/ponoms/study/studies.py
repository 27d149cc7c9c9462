"""Running a study: every variant with every seed, going on from wherever it had got to."""

import logging
from pathlib import Path
from typing import Any

from ponoms.basics.devices import choose_device, is_out_of_memory
from ponoms.basics.errors import Phrase, PonomsError, setting
from ponoms.runs.claims import STUDY_FILE, claimed, require_unused
from ponoms.settings.toml_file import read_toml, write_toml
from ponoms.study.backbones import SMALLEST_SIZES
from ponoms.study.config import StudyConfig
from ponoms.study.feeding import Feeder
from ponoms.study.labelled import load_labelled, set_name
from ponoms.study.results import Histories, summary, write_results
from ponoms.study.trial import Trial

log = logging.getLogger(__name__)

# These add or drop trials, or move the work, without changing any trial.
FREE_TO_CHANGE = {"norms", "pono", "batch_size", "seeds", "seed", "device"}


def run_study(config: StudyConfig, folder: Path) -> None:
    source = _source(config)
    config = config.model_copy(update={"data": source})
    variants, device = config.variants(), choose_device(config.device)
    _require_same_study(config, folder)
    smallest = SMALLEST_SIZES.get(config.arch, 32)
    if config.size is not None and config.size < smallest:
        raise PonomsError(Phrase("{arch} needs {size} or more.", arch=config.arch, size=smallest))
    data = load_labelled(source, config.per_class, config.size, smallest)
    if max(variant.batch_size for variant in variants) > len(data.train):
        raise PonomsError(Phrase("{batch_size} is above the {} training images.", len(data.train)))
    log.info(
        "%d classes; %d training and %d validation images (%s) at %d px. Device: %s.",
        data.classes,
        len(data.train),
        len(data.test),
        data.domain,
        data.size,
        device,
    )

    feeder = Feeder(data, config.flips, device)
    histories: Histories = {}
    with claimed(folder):
        write_toml(folder / STUDY_FILE, config)
        # Seed by seed, so that a study cut short has every variant.
        for seed in range(config.seed, config.seed + config.seeds):
            for variant in variants:
                try:
                    history = Trial(config, variant, seed, feeder).run(
                        folder / f"{variant}-seed{seed}.safetensors"
                    )
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                    raise PonomsError(
                        "Out of memory.", Phrase("Lower {batch_size} or {size}.")
                    ) from error
                histories.setdefault(variant, {})[seed] = history
                write_results(folder, config, histories)
    log.info("%s\nWrote results.csv and curves.png in %s.", summary(histories), folder)


def resume_study(folder: Path, changes: dict[str, Any]) -> None:
    if fixed := sorted(changes.keys() - {"device"}):
        raise PonomsError(Phrase("A study cannot change {} as it resumes.", setting(fixed[0])))
    run_study(_stored(folder).model_copy(update=changes), folder)


def _source(config: StudyConfig) -> Path:
    if config.data is None:
        raise PonomsError("Name the DATA: class folders, or cifar10, cifar100 or svhn.")
    return config.data if set_name(config.data) else config.data.absolute()


def _stored(folder: Path) -> StudyConfig:
    try:
        return StudyConfig.model_validate(read_toml(folder / STUDY_FILE))
    except ValueError as error:
        raise PonomsError(f"{folder / STUDY_FILE} is not valid; undo any edit to it.") from error


def _require_same_study(config: StudyConfig, folder: Path) -> None:
    if not (folder / STUDY_FILE).exists():
        require_unused(folder)
        return
    stored = _stored(folder)
    for name, value in stored.model_copy(update={"data": _source(stored)}):
        if name not in FREE_TO_CHANGE and value != getattr(config, name):
            other = f"DATA {value}" if name == "data" else setting(name, value)
            raise PonomsError(
                Phrase("{} holds a study with {}.", folder, other), Phrase("Choose another {out}.")
            )
