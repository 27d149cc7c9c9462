"""Scoring arms on the same images."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import get_args

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.evaluation import summary
from ponoms.evaluation.arms import Arm, find_arms
from ponoms.evaluation.baselines import Baselines
from ponoms.evaluation.examples import Examples
from ponoms.evaluation.finding_test_sets import find_test_set, held_out_set
from ponoms.evaluation.learning_curves import ByStep, LearningCurves, thinned_steps
from ponoms.evaluation.lone_table import LoneTable, audit_notes
from ponoms.evaluation.outputs import ModelOutputs
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.scoring import Scorer
from ponoms.evaluation.tables import PrintedTable, as_csv
from ponoms.evaluation.test_sets import Selection, TestSet
from ponoms.evaluation.verdicts import Table
from ponoms.inference.network import Network
from ponoms.inference.shared_encoder import sharing_encoder
from ponoms.runs.models import SavedModel
from ponoms.settings.choices import Direction
from ponoms.settings.metrics import METRICS, flattered, metric_names
from ponoms.settings.scoring import ComparisonSettings

log = logging.getLogger(__name__)

MANY_SCORES = "Each 95% interval stands alone: of twenty, one is expected to miss by chance."


class Comparison:
    """Of each arm with the first. A single arm is compared with doing nothing."""

    def __init__(
        self, arms: list[Arm], settings: ComparisonSettings, test_set: TestSet | None = None
    ) -> None:
        self.arms, self.settings = arms, settings
        self.models = [saved for arm in self.arms for saved in arm.models]
        self.test_set = test_set or choose_test_set(self.models, settings)
        specs = [x.model.spec for x in self.models]
        if self.test_set.has_no_references:
            raise PonomsError(
                f"{self.test_set.name} has no references, so it cannot rank models.",
                Phrase("Give {data} with references, or with clean images and {degrade}."),
            )
        asked, styled = metric_names(settings.metrics), all(spec.styled for spec in specs)
        self.scorer = Scorer(self.test_set, asked, styled, settings, choose_device(settings.device))
        _require_unpicked_images(arms, self.test_set)
        self.scores = self._scored([arm.models for arm in arms], audits=True)
        self.rows = self.scores[0][0].rows
        if any(scores.rows != self.rows for arm in self.scores for scores in arm):
            raise PonomsError("These models cannot all read the same images, so do not compare.")
        self.baselines = Baselines(self.scorer, self._outputs(self.models[0]))
        self.against = {network for spec in specs for network in spec.trained_against}
        self.tables = [*map(self._table, self.arms[1:], self.scores[1:])] or [
            LoneTable(arms[0].printed, self.scores[0], self.baselines, self.against)
        ]

    @staticmethod
    def of(names: list[str], settings: ComparisonSettings) -> "Comparison":
        return Comparison(find_arms(names, settings.best), settings)

    @cached_property
    def examples(self) -> Examples:
        """Of each arm's first seed."""
        shown = {arm.printed: self._outputs(arm.models[0]) for arm in self.arms}
        return Examples(self.test_set, self.rows, {**shown})

    @cached_property
    def earlier(self) -> list[list[ByStep]]:
        """The scores of kept checkpoints, by arm and seed, at steps that all models have."""
        kept = (set(saved.earlier_steps()) for saved in self.models)
        steps = thinned_steps(set.intersection(*kept))
        found: list[list[ByStep]] = [[{} for _ in arm.models] for arm in self.arms]
        for step in steps:
            log.info("Scoring the checkpoints of step %d, for the curves.", step)
            scored = self._scored([[x.at_step(step) for x in arm.models] for arm in self.arms])
            for by_step, scores in zip(chain(*found), chain(*scored), strict=True):
                by_step[step] = scores.values
        return found

    @cached_property
    def curves(self) -> LearningCurves | None:
        arms = {}
        for arm, earlier, last in zip(self.arms, self.earlier, self.scores, strict=True):
            seeds = zip(arm.models, earlier, last, strict=True)
            arms[arm.printed] = [kept | {x.model.spec.step: end.values} for x, kept, end in seeds]
        return LearningCurves.of(arms)

    def sample(self) -> str:
        sample = summary.sample_note(len(self.rows), self.test_set.name, self.test_set.resize)
        return f"{sample} {self.test_set.extent(self.rows)}"

    def weights(self) -> str:
        if any(saved.model.spec.picked for saved in self.models):
            return "Picked checkpoints: their scores on the images that picked them flatter them."
        if all(saved.is_final for saved in self.models):
            return "The last saved weights; no best-of pick."
        return "The weights that were named."

    def warnings(self) -> list[str]:
        return [
            warning
            for arm, seeds in zip(self.arms, self.scores, strict=True)
            for warning in self.baselines.warnings(arm.subject, seeds)
        ] + [
            f"{arm.subject}: {doubt}"
            for arm in self.arms
            for doubt in next(filter(None, (x.model.spec.doubts() for x in arm.models)), [])
        ]

    def warn(self) -> None:
        for warning in self.warnings():
            log.warning("%s", warning)

    def legend(self) -> str:
        marked = any(flattered(name, self.against) for name in self.scorer.metrics.names)
        return f"{self.baselines.legend}{f' {summary.FLATTERED}' * marked}"

    def audit_notes(self) -> list[str]:
        return [
            f"{arm.printed}: {note}"
            for arm, (scores, *_) in zip(self.arms, self.scores, strict=True)
            for note in audit_notes(arm.models[0].model.spec, scores, self.baselines, self.test_set)
        ]

    def notes(self) -> Iterator[Text]:
        yield self.legend()
        if len(self.arms) > 1:
            yield MANY_SCORES
        yield from summary.sample_warnings(len(self.rows), self.scorer.metrics.names)
        specs = [saved.model.spec for saved in self.models]
        if self.test_set.resize and not self.settings.resize:
            yield Phrase(
                "Images are at the scale of training; {own_size} scores them at their own.",
                own_size=True,
            )
        yield from summary.pair_notes(self.test_set)
        if any(spec.styled for spec in specs):
            yield summary.style_note(self.settings.style == "fixed")
        if len(steps := sorted({spec.step for spec in specs})) > 1:
            yield f"The models trained for different numbers of steps: {steps}."
        if len({(spec.a, spec.b) for spec in specs}) > 1:
            yield "The models' value ranges differ, and each is scored on its own."
        yield from summary.unavailable_notes(self.scorer.metrics.unavailable)

    def records(self) -> list[dict[str, object]]:
        return [record for x in self.tables if isinstance(x, Table) for record in x.records()]

    def csv(self) -> str:
        records = self.records()
        return as_csv([*records[0]], ([*record.values()] for record in records))

    def printed_tables(self) -> list[PrintedTable]:
        hints = [METRICS[name].caption for name in self.scorer.metrics.names]
        notes = [*summary.protocol_notes(self.test_set)]
        sample = f"Scores are means over {len(self.rows)} test images."
        return [
            PrintedTable(
                table.head(readable=True),
                table.cells(readable=True),
                " ".join([table.caption, sample, *notes, self.legend()]),
                table.scope,
                hints,
                table.clear,
            )
            for table in self.tables
        ]

    def store_scores(self) -> None:
        """For the page, if they are of the runs' own held-out images."""
        settings = self.settings
        is_special = settings.degrade or settings.protocol or settings.style != "random"
        if settings.data or settings.split or is_special:
            return
        scored = zip(self.models, chain(*self.scores), chain(*self.earlier), strict=True)
        for saved, scores, earlier in scored:
            if saved.run and saved.is_final and os.access(saved.folder, os.W_OK):
                stored = self.scorer.stored(scores, saved.model.spec.step, self.baselines.input)
                stored = replace(stored, earlier={str(step): x for step, x in earlier.items()})
                stored.write(saved.folder, settings.reverse)

    def _scored(self, arms: list[list[SavedModel]], audits: bool = False) -> list[list[Scores]]:
        """Score the arms seed by seed. Only the first seed is audited."""
        found: list[list[Scores]] = [[] for _ in arms]
        for seed in range(max(map(len, arms))):
            places = [place for place, models in enumerate(arms) if seed < len(models)]
            outputs = [self._outputs(arms[place][seed]) for place in places]
            with sharing_encoder([x.pipeline.network for x in outputs]):
                scores = self.scorer.score_together(outputs, audits and seed == 0)
            for place, of_model in zip(places, scores, strict=True):
                found[place].append(of_model)
        return found

    def _outputs(self, saved: SavedModel) -> ModelOutputs:
        return model_outputs(saved, self.test_set, self.settings)

    def _table(self, arm: Arm, scores: list[Scores]) -> Table | LoneTable:
        table = Table(self.arms[0], arm, self.baselines.titles)
        for name in self.scorer.metrics.names:
            sides = self.scores[0], scores
            table.add(name, flattered(name, self.against), sides, self.baselines.of(name))
        return table


def _require_unpicked_images(arms: list[Arm], test_set: TestSet) -> None:
    specs = (x.model.spec for arm in arms if arm.is_twin for x in arm.models)
    pickers = {spec.picked.images for spec in specs if spec.picked}
    sides = (test_set.split.directed(direction) for direction in get_args(Direction))
    if pickers and any(split.fingerprint in pickers for split in sides):
        raise PonomsError(
            "These images picked the twins' best weights, so they cannot compare them.",
            Phrase("Give {data} with other images, or compare the last weights without {best}."),
        )


def model_outputs(
    saved: SavedModel, test_set: TestSet, settings: ComparisonSettings
) -> ModelOutputs:
    network = Network(saved.model, settings.reverse, choose_device(settings.device))
    own_size = settings.own_size or test_set.resize is not None
    return ModelOutputs(network, test_set, settings.style == "fixed", own_size)


def choose_test_set(models: list[SavedModel], settings: ComparisonSettings) -> TestSet:
    if settings.resize and settings.own_size:
        raise PonomsError(Phrase("{resize} and {own_size} each set the scale; give only one."))
    first, makers = models[0], [saved.run for saved in models if saved.run]
    spec = first.model.spec
    resize = None if settings.own_size else settings.resize or spec.training_scale
    selection = Selection.of(settings, resize)
    if settings.max_shift is None:  # the same for all
        selection = replace(selection, max_shift=max(x.model.spec.max_shift for x in models))
    if settings.data is not None:
        return find_test_set(settings.data, spec, selection, makers)
    if first.run is None:
        raise PonomsError(f"The data of {first.path.parent} is not known.", Phrase("Give {data}."))
    return held_out_set(first.run, makers[1:], spec, selection)
