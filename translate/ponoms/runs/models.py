"""The models in a file, a run or a folder of runs, and which of them are twins."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError
from ponoms.runs.locate import SHIPPED, locate
from ponoms.runs.log import Rows
from ponoms.runs.migrations import Facts, model_facts
from ponoms.runs.run import CHECKPOINTS, LAST_FILE, Run
from ponoms.runs.scores import StoredScores
from ponoms.settings.choices import Shortcut
from ponoms.weights.importing import CHECKPOINT_SUFFIXES, import_model, is_foreign_run
from ponoms.weights.model_file import FORMAT_VERSION, MODEL_FILE, Model

log = logging.getLogger(__name__)

DEEPEST = 3  # a folder of runs, of seeds, of twins
# The first works on any photo.
GALLERY = (
    "photo2monet",
    "denoise",
    "horse2zebra",
    "facades",
    "photo2monet_paper",
    "photo2monet_styles",
)


@dataclass(frozen=True)
class SavedModel:
    path: Path

    @cached_property
    def model(self) -> Model:
        if self.path.is_dir() or self.path.suffix.lower() in CHECKPOINT_SUFFIXES:
            return import_model(self.path)
        return Model.read(self.path, self._migrated)

    def _migrated(self, facts: Facts, version: int) -> Facts:
        run = self.run if version < FORMAT_VERSION else None
        return model_facts(facts, version, run.config if run else None)

    @property
    def shortcut(self) -> Shortcut:
        return self.model.spec.architecture.shortcut

    @property
    def folder(self) -> Path:
        """Where its run would be."""
        is_kept = self.path.parent.name == CHECKPOINTS and self.path.name != MODEL_FILE
        return self.path.parent.parent if is_kept else self.path.parent

    @property
    def is_final(self) -> bool:
        """Whether it is its folder's model or last weights, not a checkpoint or a loose file."""
        return self.path in (self.folder / MODEL_FILE, self.folder / CHECKPOINTS / LAST_FILE)

    @cached_property
    def run(self) -> Run | None:
        """The run that made it."""
        is_of_run = self.is_final or self.folder != self.path.parent
        try:
            return Run.open(self.folder) if is_of_run and Run.is_in(self.folder) else None
        except PonomsError as error:
            log.warning(Phrase("{} Going on without what it says of the model.", error))
            return None

    @property
    def seed(self) -> int | None:
        return self.run.config.seed if self.run else None

    def log(self) -> Rows:
        """Its run's, up to its own step."""
        rows = self.run.log() if self.run else []
        return [row for row in rows if row["step"] <= self.model.spec.step]

    def scores(self, reverse: bool = False) -> StoredScores | None:
        return StoredScores.read(self.folder, self.model.spec, reverse) if self.is_final else None

    def earlier_steps(self) -> list[int]:
        """Those of its run's kept checkpoints, if it is where that run has come to."""
        kept = self.run.kept_steps() if self.run and self.is_final else []
        return [step for step in kept if step < self.model.spec.step]

    def at_step(self, step: int) -> "SavedModel":
        assert self.run is not None
        return SavedModel(self.run.checkpoint_file(step))

    def last(self) -> "SavedModel":
        """The weights that no score has picked, if these are a run's picked model."""
        last = self.folder / CHECKPOINTS / LAST_FILE
        is_picked = self.path.name == MODEL_FILE and last.exists() and self.model.spec.picked
        return SavedModel(last) if is_picked else self

    def best(self) -> "SavedModel":
        """The checkpoint that scored best in its run."""
        if self.run is None or not self.run.best_file.exists():
            raise PonomsError(
                f"{self.path.parent} kept no best checkpoint.", Phrase("Train with {score}.")
            )
        return SavedModel(self.run.best_file)


def read_model(path: Path) -> Model:
    return SavedModel(path).model


@dataclass(frozen=True)
class Siblings:
    """The twin without PONO-MS and then the one with, or a single model."""

    place: Path
    models: list[SavedModel]

    def at_equal_steps(self) -> list[SavedModel]:
        """Give twins' last weights, since each has its own best step."""
        return [saved.last() for saved in self.models] if len(self.models) > 1 else self.models


def find_models(name: str | os.PathLike[str], unsaved: bool = False) -> list[Siblings]:
    """With `unsaved`, also those that a run has yet to write."""
    place = locate(name)
    if not place.is_dir() or is_foreign_run(place):
        return [Siblings(place.parent if place.name == MODEL_FILE else place, [SavedModel(place)])]
    if found := [*_below(place, DEEPEST, unsaved)]:
        return found
    if checkpoints := sorted(place.glob("step-*.safetensors")):
        raise PonomsError(f"{place} holds checkpoints. Name one, such as {checkpoints[-1]}.")
    raise PonomsError(f"{place} holds no {MODEL_FILE}. Has its training reached a save?")


def choose_model(name: str | os.PathLike[str]) -> SavedModel:
    """Of several, the first with PONO-MS."""
    found = find_models(name)
    chosen, count = found[0].models[-1], sum(len(siblings.models) for siblings in found)
    if count > 1:
        log.info("%s holds %d models; using %s.", name, count, chosen.path.parent)
    for doubt in chosen.model.spec.doubts():
        log.warning("%s", doubt)
    return chosen


def shipped_pairs() -> dict[str, Siblings]:
    """The gallery in its order, then whatever else a user has put beside it."""
    found = {siblings.place.name: siblings for siblings in find_models(SHIPPED)}
    return {name: found[name] for name in GALLERY if name in found} | found


def data_name(shipped: str) -> str:
    """Further pairs on a data set are named DATA_KIND."""
    return shipped.partition("_")[0]


def could_be_twins(first: SavedModel, second: SavedModel) -> bool:
    """For models that no run says anything about: one task, without and with PONO-MS."""
    if not (first.path.exists() and second.path.exists()):
        return False
    specs = first.model.spec, second.model.spec
    tasks = {(spec.a.channels, spec.b.channels, spec.two_way, spec.styled) for spec in specs}
    return len(tasks) == 1 and first.shortcut == "none" != second.shortcut


def with_twins_joined(found: list[Siblings]) -> list[Siblings]:
    """Each place once. Single models in folders side by side that are named for their shortcuts
    become twins: so the shipped ones are, which have no run."""
    places = {siblings.place: siblings for siblings in found}
    for without in [siblings for siblings in places.values() if siblings.place.name == "none"]:
        home = without.place.parent
        with_ = places.get(home / "ms") or places.get(home / "dms")
        models = [*without.models, *with_.models] if with_ else []
        if with_ and len(models) == 2 and could_be_twins(*models):
            places[without.place] = Siblings(home, models)
            del places[with_.place]
    return [*{siblings.place: siblings for siblings in places.values()}.values()]


def _below(folder: Path, depth: int, unsaved: bool) -> Iterator[Siblings]:
    if (folder / MODEL_FILE).is_file():
        yield Siblings(folder, [SavedModel(folder / MODEL_FILE)])
    elif of_run := _of_run(folder, unsaved):
        yield from of_run
    elif depth:
        inner = [path for path in sorted(folder.glob("*")) if path.is_dir()]
        yield from with_twins_joined(
            [x for path in inner for x in _below(path, depth - 1, unsaved)]
        )


def _of_run(folder: Path, unsaved: bool) -> list[Siblings]:
    """Nothing unless its config can be read: a slip in an edit must not put models out of use."""
    found = []
    with suppress(PonomsError):
        for seed in Run.open(folder).seeds():
            files = [x.model_file for x in seed.twins() if unsaved or x.model_file.is_file()]
            found += [Siblings(seed.folder, [*map(SavedModel, files)])] if files else []
    return found
