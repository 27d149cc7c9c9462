"""A decision, and the draft of a plan that decisions fill in one after another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ponoms.basics.errors import Message
from ponoms.data.dataset import Treatment
from ponoms.data.domain import Domain
from ponoms.methods.base import Method
from ponoms.methods.table import METHODS
from ponoms.planning.trials import Fit, Trials
from ponoms.runs.models import SavedModel
from ponoms.settings.choices import Flips, Sides
from ponoms.settings.training import TrainConfig

Role = Literal["input", "target"]
ROLES: tuple[Role, Role] = ("input", "target")
AS_GIVEN = "As given."


class Decision(NamedTuple):
    value: str  # as the table shows it
    evidence: str  # a sentence
    flag: str | None = None  # the setting that overrides it
    sets: Mapping[Any, Any] = {}  # settings, and fields of the `Treatment`, such as input.slices
    warnings: tuple[Message, ...] = ()
    rereads: bool = False  # the files must be read and measured anew


@dataclass(frozen=True)
class Draft:
    config: TrainConfig
    treatment: Treatment = field(default_factory=Treatment)
    given: Mapping[str, Any] = field(default_factory=dict)  # the settings that the user stated
    device: str = "cpu"  # its type
    start: SavedModel | None = None  # for fine-tuning
    trials: Trials | None = None  # once there are pairs to try

    @staticmethod
    def of(config: TrainConfig, device: str = "cpu", start: SavedModel | None = None) -> "Draft":
        """Begin with what the settings say of how each side is read."""
        draft = Draft(config, Treatment(), config.given(), device, start)

        def stated(role: Role) -> Domain:
            bands = draft.stated("bands", role)
            return Domain(
                bands=tuple(map(int, bands.split(","))) if bands else None,
                stack=config.stack == "bands",
                level=config.level,
                axes=config.axes,
                ignored=config.ignore_label if role == "target" else None,
            )

        return replace(draft, treatment=Treatment(input=stated("input"), target=stated("target")))

    @property
    def method(self) -> type[Method]:
        assert self.config.method is not None
        return METHODS[self.config.method]

    @property
    def has_pairs(self) -> bool:
        return self.method.sides is Sides.PAIRS

    @property
    def has_partners(self) -> bool:
        """Whether its pairs are of two files, whose relation has to be found out."""
        return self.has_pairs and not self.config.has_one_side

    def letter(self, role: Role) -> str:
        """Give the side's letter in the data, in lower case."""
        return "a" if (role == "input") == (self.config.direction == "AtoB") else "b"

    def stated(self, name: str, role: Role) -> Any:
        """Give that side's setting, such as `range_a`."""
        return getattr(self.config, f"{name}_{self.letter(role)}")

    def stated_labels(self, role: Role) -> bool | None:
        labels = self.config.labels
        return None if labels == "auto" else labels in (self.letter(role), "both")

    def domain(self, role: Role) -> Domain:
        return self.treatment.input if role == "input" else self.treatment.target

    def choose(self, name: str, value: Any, evidence: str) -> Decision:
        """Decide one setting, unless the user or the starting model has."""
        if name in self.config.given():
            value = getattr(self.config, name)
            evidence = AS_GIVEN if name in self.given else "As in the starting model."
        return Decision(str(value), evidence, name, {name: value})

    def trial(
        self, flips: Flips = "none", neighbours: bool = True, denoised: bool = False, **changes: Any
    ) -> Fit | None:
        """Try the plan as it stands, or with these changes to its treatment."""
        treatment, shift = self.treatment.model_copy(update=changes), self.config.max_shift or 0
        return (
            self.trials.fit(treatment, shift, flips, neighbours, denoised) if self.trials else None
        )

    def after(self, decision: Decision) -> "Draft":
        fields, settings = dict(self.treatment), {}
        for key, value in decision.sets.items():
            name, _, part = key.partition(".")
            if name not in fields:
                settings[name] = value
            else:
                fields[name] = fields[name].changed(**{part: value}) if part else value
        return replace(self, config=self.config.changed(**settings), treatment=Treatment(**fields))
