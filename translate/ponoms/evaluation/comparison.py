"""Scoring arms on the same images."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ponoms.basics.devices import choose_device
from ponoms.basics.errors import Phrase, PonomsError, Text
from ponoms.evaluation import summary
from ponoms.evaluation.arms import find_arms
from ponoms.evaluation.baselines import Baselines
from ponoms.evaluation.examples import Examples
from ponoms.evaluation.finding_test_sets import find_test_set, held_out_set
from ponoms.evaluation.outputs import ModelOutputs
from ponoms.evaluation.scoring import Scorer
from ponoms.evaluation.tables import as_csv, as_latex
from ponoms.evaluation.test_sets import Selection, TestSet
from ponoms.evaluation.verdicts import Table
from ponoms.inference.network import Network
from ponoms.runs.models import SavedModel
from ponoms.settings.metrics import flattered, metric_names
from ponoms.settings.scoring import ComparisonSettings

log = logging.getLogger(__name__)

MANY_SCORES = "Each 95% interval stands alone: of twenty, one is expected to miss by chance."
BASELINES = {
    "input": "input is the score of the input, left as it is",
    "constant": "constant is that of the best image of one colour",
    "blur": "blur is that of the best blur with a gain and an offset, fitted on training pairs",
}


class Comparison:
    def __init__(self, names: list[str], settings: ComparisonSettings) -> None:
        if not names:
            raise PonomsError("Name a twin run, or two or more runs.")
        self.arms, self.settings = find_arms(names, settings.best), settings
        self.models = [saved for arm in self.arms for saved in arm.models]
        self.device, specs = choose_device(settings.device), [x.model.spec for x in self.models]
        self.test_set, styled = self._test_set(), all(spec.styled for spec in specs)
        if self.test_set.has_no_references:
            raise PonomsError(
                f"{self.test_set.name} has no references, so it cannot rank models.",
                Phrase("Give {data} with references, or with clean images and {degrade}."),
            )
        asked = metric_names(settings.metrics)
        self.scorer = Scorer(self.test_set, asked, styled, settings, self.device)
        self.scores = [
            [self.scorer.score(self._outputs(x)) for x in arm.models] for arm in self.arms
        ]
        self.rows = self.scores[0][0].rows
        if any(scores.rows != self.rows for arm in self.scores for scores in arm):
            raise PonomsError("These models cannot all read the same images, so do not compare.")
        self.baselines = Baselines(self.scorer, self._outputs(self.models[0]))
        against = {network for spec in specs for network in spec.trained_against}
        self.tables = [Table(self.arms[0], arm) for arm in self.arms[1:]]
        for table, scores in zip(self.tables, self.scores[1:], strict=True):
            for name in self.scorer.metrics.names:
                sides = self.scores[0], scores
                table.add(name, flattered(name, against), sides, self.baselines.of(name))

    @cached_property
    def examples(self) -> Examples:
        """Of each arm's first seed."""
        shown = {arm.title: self._outputs(arm.models[0]) for arm in self.arms}
        return Examples(self.test_set, self.rows, {**shown})

    def sample(self) -> str:
        sample = summary.sample_note(len(self.rows), self.test_set.name, self.test_set.resize)
        return f"{sample} {self.test_set.extent(self.rows)}"

    def weights(self) -> str:
        if any(saved.model.spec.picked for saved in self.models):
            return "Picked checkpoints: their scores on the images that picked them flatter them."
        if all(saved.is_last for saved in self.models):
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
        columns = "; ".join(BASELINES[kind] for kind in self.baselines.scores)
        marked = any(row.flattered for row in self.tables[0].rows)
        return f"Doing nothing: {columns}.{f' {summary.FLATTERED}' * marked}"

    def notes(self) -> Iterator[Text]:
        yield from (self.legend(), MANY_SCORES)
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
        return [record for table in self.tables for record in table.records()]

    def csv(self) -> str:
        records = self.records()
        return as_csv([*records[0]], ([*record.values()] for record in records))

    def latex(self) -> str:
        captions = (f"{table.caption} {self.sample()} {self.legend()}" for table in self.tables)
        return "\n".join(
            as_latex(table.head, table.cells(readable=True), caption)
            for table, caption in zip(self.tables, captions, strict=True)
        )

    def store_scores(self) -> None:
        """For the page, if they are of the runs' own held-out images."""
        settings = self.settings
        is_special = settings.degrade or settings.protocol or settings.style != "random"
        if settings.data or settings.split or is_special:
            return
        for saved, scores in zip(self.models, (s for arm in self.scores for s in arm), strict=True):
            if saved.run and saved.is_last and os.access(saved.path.parent, os.W_OK):
                stored = self.scorer.stored(scores, saved.model.spec.step)
                stored.write(saved.path.parent, settings.reverse)

    def _outputs(self, saved: SavedModel) -> ModelOutputs:
        network = Network(saved.model, self.settings.reverse, self.device)
        own_size = self.settings.own_size or self.test_set.resize is not None
        return ModelOutputs(network, self.test_set, self.settings.style == "fixed", own_size)

    def _test_set(self) -> TestSet:
        settings, first = self.settings, self.models[0]
        if settings.resize and settings.own_size:
            raise PonomsError(Phrase("{resize} and {own_size} each set the scale; give only one."))
        spec, makers = first.model.spec, [saved.run for saved in self.models if saved.run]
        resize = None if settings.own_size else settings.resize or spec.training_scale
        selection = Selection.of(settings, resize)
        if settings.max_shift is None:  # the same for all
            selection = replace(
                selection, max_shift=max(x.model.spec.max_shift for x in self.models)
            )
        if settings.data is not None:
            return find_test_set(settings.data, spec, selection, makers)
        if first.run is None:
            raise PonomsError(
                f"The data of {first.path.parent} is not known.", Phrase("Give {data}.")
            )
        return held_out_set(first.run, makers[1:], spec, selection)
