"""A pair of twins, as the page uses it."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PIL import ImageColor

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.network import Network
from ponoms.inference.shared_encoder import sharing_encoder
from ponoms.inference.translator import Translator
from ponoms.settings.choices import Names, directed
from ponoms.web.budget import MemoryBudget
from ponoms.weights.model_file import ModelSpec

PaintColours = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Pair:
    """The twin without PONO-MS, then the one with. A single model is a pair of one."""

    twins: list[Translator]
    names: Names  # of what it takes and makes
    palette: PaintColours  # a painting starts in the first colour, and the brush in the second
    key: object = field(default_factory=object)  # tells it from the pairs of other saves
    _idle: dict[bool, list[list[Network]]] = field(default_factory=dict)

    @property
    def spec(self) -> ModelSpec:
        return self.twins[-1].model.spec

    @property
    def is_as_published(self) -> bool:
        is_resnet = self.spec.architecture.generator == "resnet"
        return len(self.twins) == 2 and is_resnet and self.spec.method in ("pix2pix", "cyclegan")

    def way(self, reverse: bool) -> Names:
        return self.names[::-1] if reverse else self.names

    def domains(self, reverse: bool) -> tuple[Domain, Domain]:
        return self.twins[-1].model.domains(reverse)

    @contextmanager
    def lent_networks(
        self, reverse: bool, check: Callable[..., None], budget: MemoryBudget
    ) -> Iterator[list[Network]]:
        """For one thread. `check` runs before each layer, and stops the work by raising."""
        idle = self._idle.setdefault(reverse, [])
        try:
            networks = idle.pop()
        except IndexError:
            networks = [Network(twin.model, reverse, twin.device) for twin in self.twins]
        for network in networks:
            network.claim = partial(budget.claimed, check)
        with sharing_encoder(networks), ExitStack() as hooks:
            for layer in (x for network in networks for x in network.generator.modules()):
                hooks.enter_context(layer.register_forward_pre_hook(check))
            yield networks
        idle.append(networks)

    def drop_idle_networks(self) -> None:
        self._idle.clear()


def side_names(spec: ModelSpec, given: Names | None) -> Names:
    """`given` is in the data's order."""
    if given:
        return directed(given, spec.direction)
    return spec.way() if spec.names or spec.two_way else ("input", "output")


def read_palette(folder: Path) -> PaintColours:
    file = folder / "palette.json"
    example = 'It holds labels and their colours, as in {"wall": "#0030ff", "door": "red"}.'
    try:
        named = json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise PonomsError(f"{file} is not JSON: {error}.", example) from error
    if not isinstance(named, dict):
        raise PonomsError(f"{file} has no labels.", example)
    palette: PaintColours = {}
    for label, colour in named.items():
        try:
            palette[label] = ImageColor.getrgb(str(colour))[:3]
        except ValueError as error:
            raise PonomsError(
                f"{file}: {label!r} has {colour!r}, which is no colour.", example
            ) from error
    return palette
