"""The entries of the page's list. Each follows its run's newest save."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import torch

from ponoms.basics.errors import PonomsError
from ponoms.inference.translator import Translator
from ponoms.runs.locate import SHIPPED
from ponoms.runs.models import (
    GALLERY,
    SavedModel,
    Siblings,
    could_be_twins,
    data_name,
    find_models,
    shipped_pairs,
    with_twins_joined,
)
from ponoms.runs.run import Run
from ponoms.settings.choices import Names
from ponoms.web.pairs import Pair, read_palette, side_names


@dataclass
class Offer:
    folder: Path  # may hold examples and a palette
    files: list[Path]  # which a run may have yet to write
    device: torch.device
    names: Names | None = None  # of the data's sides, if the user gave them
    _loaded: tuple[list[int], Pair] | None = None
    _loading: threading.Lock = field(default_factory=threading.Lock)

    def stamp(self) -> list[int]:
        """Changes with every save, and is empty before the first."""
        return [file.stat().st_mtime_ns for file in self.files if file.exists()]

    def pair(self) -> Pair:
        with self._loading:
            stamp = self.stamp()
            if stamp and (self._loaded is None or self._loaded[0] != stamp):
                saved = [SavedModel(file) for file in self.files if file.exists()]
                saved = Siblings(self.folder, saved).at_equal_steps()
                twins = [Translator(x.model, self.device, x) for x in saved]
                names = side_names(saved[-1].model.spec, self.names)
                self._loaded = stamp, Pair(twins, names, read_palette(self.folder))
            if self._loaded is None:
                raise PonomsError("This run has not saved a model yet.")
            return self._loaded[1]

    def rest(self) -> None:
        if self._loaded:
            self._loaded[1].drop_idle_networks()

    def examples_folder(self, reverse: bool) -> Path:
        """Shipped pairs on the same data share theirs."""
        is_shipped = self.folder.parent == SHIPPED and self.folder.name in GALLERY
        home = SHIPPED / data_name(self.folder.name) if is_shipped else self.folder
        return home / ("examples_reverse" if reverse else "examples")

    def runs(self) -> list[Run]:
        """One for each twin, as far as they come from runs."""
        return [run for file in self.files if (run := SavedModel(file).run)]


def find_offers(
    places: list[str], device: torch.device, names: Names | None = None
) -> dict[str, Offer]:
    """The runs and models in the given places, then the shipped ones."""

    def offer(siblings: Siblings, sides: Names | None) -> Offer:
        made = Offer(siblings.place, [saved.path for saved in siblings.models], device, sides)
        read_palette(siblings.place)  # a bad file stops the start, rather than a visitor's request
        for saved in siblings.models:
            if siblings.place.parent != SHIPPED and saved.path.exists():
                _ = saved.model
        return made

    given = _named([siblings for place in places for siblings in find_models(place, unsaved=True)])
    lone = [siblings.models[0] for siblings in given.values() if len(siblings.models) == 1]
    if len(places) == len(lone) == len(given) == 2:  # two runs, one with and one without
        for order in (lone, lone[::-1]):
            if could_be_twins(*order):
                given = {" and ".join(given): Siblings(lone[0].path.parent, order)}
    offers = {name: offer(siblings, names) for name, siblings in given.items()}
    for name, shipped in shipped_pairs().items():
        if all(siblings.place != shipped.place for siblings in given.values()):
            offers[f"{name} (shipped)" if name in given else name] = offer(shipped, None)
    return offers


def _named(found: list[Siblings]) -> dict[str, Siblings]:
    named: dict[str, Siblings] = {}
    for siblings in with_twins_joined(found):
        # The last parts of the path alone, since visitors need not see this machine's folders.
        parts = siblings.place.absolute().parts
        name = "/".join(parts[-2:]) if parts[-1].startswith("seed-") else parts[-1]
        while name in named:
            name += "′"
        named[name] = siblings
    return named
