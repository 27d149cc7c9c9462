"""Making sure that going on with a run loses nothing and relabels nothing."""

import json
import logging
from contextlib import suppress
from pathlib import Path

import torch

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.runs.models import read_model
from ponoms.runs.run import STATE_FILE, Run
from ponoms.runs.state import Progress, fixed_settings
from ponoms.weights.model_file import Model

log = logging.getLogger(__name__)


def checked_progress(run: Run) -> list[Progress]:
    """Read the saves of its seeds and twins, and refuse settings that contradict them."""
    saves = [saved for inner in run.innermost() if (saved := _progress(inner, run))]
    known = {inner.folder for inner in run.innermost()}
    for folder in _folders_with_saves(run.folder):
        if folder not in known:
            raise PonomsError(
                f"{folder} has a save, but is no longer part of the run. Undo the edit to "
                "`twin`, `shortcut`, `seed` or `seeds` in config.toml."
            )
    return saves


def mend_model(run: Run) -> None:
    """Rewrite a lost or damaged model file from the state, which is written before it."""
    state = run.state()
    if state is None:
        return
    expected, step = state.model(), state.progress.spec.step
    with suppress(PonomsError, FileNotFoundError):
        if read_model(run.last_file).spec.step == step:  # earlier weights were better
            expected = read_model(run.best_file)
    try:
        found = read_model(run.model_file)
        if found.spec.step > step or _alike(found, expected):
            return  # a model that is ahead of its state is never given up
    except (PonomsError, FileNotFoundError):
        pass
    expected.save(run.model_file)
    log.warning("%s did not match the saved state, and was rewritten from it.", run.model_file)


def _progress(inner: Run, run: Run) -> Progress | None:
    instead = Phrase(
        "To train on from the model, start a new run with {init}", init=str(inner.folder)
    )
    try:
        saved = inner.progress()
    except PonomsError as error:
        raise PonomsError(error.cause, error.remedy or instead) from error
    if saved is None:
        if inner.model_file.exists():
            raise PonomsError(
                f"{inner.state_file} is missing, so resuming would start at step 0 and overwrite "
                "the model.",
                instead,
            )
        return None
    now = fixed_settings(inner.config)
    for name, before in saved.settings.items():
        if now.get(name) != before:
            raise PonomsError(
                f"`{name}` cannot change part way: {inner.folder} was trained with "
                f"{json.dumps(before)}, not {json.dumps(now.get(name))}. Undo the edit to "
                f"config.toml in {run.folder}."
            )
    return saved


def _folders_with_saves(folder: Path) -> list[Path]:
    """Wherever any layout of seeds and twins would have put one."""
    seeds = [folder, *folder.glob("seed-[0-9]*")]
    places = [seed / twin for seed in seeds for twin in ("", "none", "ms", "dms")]
    return [place for place in places if (place / STATE_FILE).exists()]


def _alike(found: Model, expected: Model) -> bool:
    """Compare two models. Half precision counts as the same."""
    return found.spec.step == expected.spec.step and all(
        key in found.tensors and torch.equal(found.tensors[key].half(), tensor.half())
        for key, tensor in expected.tensors.items()
    )
