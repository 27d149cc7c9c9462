"""One model, or one folder of outputs, scored beside doing nothing."""

import logging
from collections.abc import Iterator
from pathlib import Path

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.data.builtin import data_folder
from ponoms.data.discovery import find_layout
from ponoms.data.named_sides import NamedSides
from ponoms.data.splits import Layout
from ponoms.evaluation import summary
from ponoms.evaluation.baselines import Baselines
from ponoms.evaluation.examples import Example, Examples, in_order
from ponoms.evaluation.finding_test_sets import find_test_set
from ponoms.evaluation.lone_table import LoneTable, audit_notes, audit_of
from ponoms.evaluation.noise_check import NoiseCheck
from ponoms.evaluation.outputs import FolderOutputs, ModelOutputs, Outputs
from ponoms.evaluation.scoring import Scorer
from ponoms.evaluation.tables import as_csv
from ponoms.evaluation.test_sets import Selection, TestSet
from ponoms.inference.network import Network
from ponoms.networks.architecture import Architecture
from ponoms.planning.plan import treatment_of
from ponoms.runs.models import SavedModel
from ponoms.settings.metrics import METRICS, flattered, metric_names
from ponoms.settings.scoring import EvaluationSettings
from ponoms.weights.model_file import ModelSpec

log = logging.getLogger(__name__)

SHOWN = 3  # of the worst images, and of the typical ones


def assess(
    saved: SavedModel | None, data: Path, settings: EvaluationSettings
) -> "Assessment | NoiseCheck":
    """With `settings.outputs`, a model gives only the footing: sides, ranges and split."""
    if (settings.a is None) != (settings.b is None):
        raise PonomsError(Phrase("{a} and {b} go together."))
    sides = NamedSides((settings.a,), settings.b) if settings.a and settings.b else None
    spec = saved.model.spec if saved else _spec_from_data(data, sides, settings)
    spec = spec.model_copy(update={"direction": settings.direction or spec.direction})
    makers = [saved.run] if saved and saved.run else []
    test_set = find_test_set(data, spec, Selection.of(settings, settings.resize), makers, sides)
    outputs: Outputs
    if settings.outputs is not None:
        spec = test_set.spec.model_copy(update={"trained_against": (), "picked": None})
        source, target = (spec.b, spec.a) if settings.reverse else (spec.a, spec.b)
        outputs = FolderOutputs(settings.outputs, test_set, source, target)
    else:
        assert saved is not None
        network = Network(saved.model, settings.reverse, choose_device(settings.device))
        own_size = settings.own_size or settings.resize is not None
        outputs = ModelOutputs(network, test_set, settings.style == "fixed", own_size)
    if not test_set.has_no_references:
        return Assessment(spec, test_set, outputs, settings)
    if settings.metrics:
        raise PonomsError(Phrase("{} has no references, which {metrics} needs.", test_set.name))
    return NoiseCheck(test_set, outputs)


class Assessment:
    def __init__(
        self, spec: ModelSpec, test_set: TestSet, outputs: Outputs, settings: EvaluationSettings
    ) -> None:
        self.spec, self.test_set, self.outputs, self.settings = spec, test_set, outputs, settings
        device = choose_device(settings.device)
        asked = metric_names(settings.metrics)
        self.scorer = Scorer(self.test_set, asked, self.outputs.styled, settings, device)
        self.scores = self.scorer.score(self.outputs, audits=True)
        self.baselines = Baselines(self.scorer, self.outputs)
        self.shown = Examples(test_set, self.scores.rows, {"Output": outputs})
        self.subject = "This folder of outputs" if settings.outputs else "The model"

    def values(self) -> dict[str, float]:
        found = dict(self.scores.values)
        for name in self.scores.names:
            found |= {f"{name}_{k}": v for k, v in self.baselines.of(name).items() if v is not None}
        found |= self.scores.coverage.values() if self.scores.coverage else {}
        found |= audit.values() if (audit := audit_of(self.scores, self.baselines)) else {}
        return found | ({"picked": 1} if self.spec.picked else {})

    def table(self) -> list[list[str]]:
        title = "outputs" if self.settings.outputs else "model"
        table = LoneTable(title, [self.scores], self.baselines, {*self.spec.trained_against})
        return [table.head(), *table.cells()]

    def notes(self) -> Iterator[Text]:
        """The first says what was scored."""
        spec, settings, rows = self.spec, self.settings, self.scores.rows
        sample = summary.sample_note(len(rows), self.test_set.name, settings.resize)
        yield f"{sample} {self.test_set.extent(rows)}"
        if any(map(self._flattered, self.scores.names)):
            yield summary.FLATTERED
        first = self.test_set.case(rows[0], self.outputs.source, self.outputs.target)
        if first and isinstance(self.outputs, ModelOutputs):
            size = self.outputs.pipeline.plan(first.image).working_size
            if size != first.image.header.size:
                yield summary.scale_note(min(size))
        yield from summary.pair_notes(self.test_set)
        if first and first.image.header.grid.volume and self.test_set.paired:
            yield "Each volume is scored as a whole, within its foreground."
        yield from audit_notes(spec, self.scores, self.baselines, self.test_set)
        if spec.audit and not settings.outputs:
            yield f"Audit at the end of its run: {spec.audit}"
        if self.outputs.styled:
            yield summary.style_note(settings.style == "fixed")
        if spec.picked:
            yield summary.picked_note(spec.step, spec.picked.score)
        yield from summary.unavailable_notes(self.scorer.metrics.unavailable)

    def warn(self) -> None:
        for warning in (
            *summary.sample_warnings(len(self.scores.rows), self.scores.names),
            *self.baselines.warnings(self.subject, [self.scores]),
        ):
            log.warning("%s", warning)

    def per_image_csv(self) -> str:
        names = [name for name in self.scores.names if name in self.scores.per_image]
        columns = {name: self.scores.per_image[name] for name in names or [self.scorer.guide]}
        for kind, found in self.baselines.scores.items():
            columns |= {f"{n}_{kind}": found[n].per_image[n] for n in names if n in found}
        labels = [self.test_set.split.a[row].label for row in self.scores.rows]
        rows = zip(labels, *(values.tolist() for values in columns.values()), strict=True)
        return as_csv(["image", *columns], rows)

    def examples(self) -> list[Example]:
        """The worst and the typical ones, with their maps."""
        name = self.scorer.guide
        values = self.scores.per_image[name]
        shown = self.shown
        worst = in_order(values)[: min(SHOWN, len(values) // 2)]
        typical = [index for index in shown.typical(values, SHOWN) if index not in worst]
        kinds = {"worst" if self.test_set.paired else "most changed": worst, "typical": typical}
        return [
            shown.example(i, f" ({kind}): {METRICS[name].title.lower()} {values[i]:.2f}", True)
            for kind, indices in kinds.items()
            for i in indices
        ]

    def _flattered(self, name: str) -> bool:
        return flattered(name, self.spec.trained_against)


def _spec_from_data(
    data: Path, sides: NamedSides | None, settings: EvaluationSettings
) -> ModelSpec:
    """The ranges that a model trained on it would have."""
    layout, direction = find_layout(data_folder(data), sides), settings.direction or "AtoB"
    found, paired = treatment_of(Layout(layout.train or layout.held_out, None), data, direction)
    return ModelSpec(
        method="",
        architecture=Architecture(),
        a=found.input,
        b=found.target,
        paired=paired,
        enlargement=found.enlargement,
        direction=direction,
        crop="native",
    )
