"""Scoring outputs on a test set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ponoms.basics.devices import tf32
from ponoms.basics.errors import PonomsError
from ponoms.basics.progress import progress_bar
from ponoms.data.domain import Domain
from ponoms.evaluation.audit import Auditor
from ponoms.evaluation.coverage import Coverage
from ponoms.evaluation.metric_choice import choose_metrics
from ponoms.evaluation.outputs import Outputs
from ponoms.evaluation.pixel_scores import (
    POOLED,
    label_score,
    pixel_score,
    pixel_sums,
    pooled_correlation,
    pooled_psnr,
    unit_scale,
)
from ponoms.evaluation.protocol import as_published
from ponoms.evaluation.scores import FEWEST_FOR_SETS, SET_KINDS, Scores
from ponoms.evaluation.test_sets import Case, TestSet
from ponoms.runs.log import OF_INPUT
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import METRICS, WeightFiles

STYLES_FOR_DIVERSITY = 4

Features = dict[str, Tensor]


class Scorer:
    """Loads the networks once, for any number of models."""

    def __init__(
        self,
        test_set: TestSet,
        asked: list[str] | None,
        styled: bool,
        files: WeightFiles,
        device: torch.device,
    ) -> None:
        self.test_set, self.device = test_set, device
        self.metrics = choose_metrics(test_set, asked, styled, files, device)
        # Judging a model and choosing its typical images take this one, asked for or not.
        of_pairs = "iou" if test_set.has_labels else "pearson"
        self.guide = of_pairs if test_set.paired else "structure"
        self._real_features: dict[tuple[int, Domain], Features] = {}
        self._last: tuple[np.ndarray, Features] | None = None

    def score(self, outputs: Outputs, audits: bool = False) -> Scores:
        return self.score_together([outputs], audits)[0]

    @torch.no_grad()
    @tf32(False)
    def score_together(self, several: Sequence[Outputs], audits: bool = False) -> list[Scores]:
        """Take each image through all in turn, so that it is read once and twins can share work."""
        tallies = [Tally(self, outputs, audits) for outputs in several]
        for row in self._rows():
            case_for = cache(partial(self.test_set.case, row))
            for tally in tallies:
                if case := case_for(tally.outputs.source, tally.outputs.target):
                    tally.add(case)
        return [tally.scores() for tally in tallies]

    def cases(self, outputs: Outputs) -> Iterator[Case]:
        cases = (self.test_set.case(row, outputs.source, outputs.target) for row in self._rows())
        return filter(None, cases)

    def _rows(self) -> Iterator[int]:
        count = len(self.test_set.split.a)
        with progress_bar(count, "Scoring", "image", leave=False) as bar:
            for row in range(count):
                yield row
                bar.update()

    def stored(self, scores: Scores, step: int, of_input: Scores) -> StoredScores:
        of, nothing = self.test_set, of_input.values.items()
        values = scores.values | {name + OF_INPUT: value for name, value in nothing}
        return StoredScores(values, step, of.name, len(scores.rows), of.resize, of.direction)

    def image_scores(
        self,
        names: list[str],
        case: Case,
        output: np.ndarray,
        more: Iterator[np.ndarray],
        target: Domain,
    ) -> Iterator[tuple[str, float]]:
        styles: list[Tensor] = []
        for name in names:
            metric = METRICS[name]
            other = {"input": case.input, "target": case.target}.get(metric.kind)
            if metric.kind == "diversity":
                styles = styles or [*map(self._tensor, islice(more, STYLES_FOR_DIVERSITY - 1))]
                yield name, self._diversity(str(metric.network), [self._tensor(output), *styles])
            elif other is not None and metric.network:
                network = self.metrics.networks[metric.network]
                yield name, float(network(*map(self._tensor, (output, other))))
            elif other is not None and metric.needs_labels:
                yield name, label_score(name, output, other, case.full_mask, target)
            elif other is not None and name not in POOLED:
                yield name, pixel_score(name, output, other, case.mask)

    def _diversity(self, name: str, styles: list[Tensor]) -> float:
        network = self.metrics.networks[name]
        if name == "lpips":
            distances = [network(*pair) for pair in combinations(styles, 2)]
        else:
            features = [network(style) for style in styles]
            distances = [1 - functional.cosine_similarity(*p) for p in combinations(features, 2)]
        return float(torch.cat(distances).mean())

    def features(self, image: np.ndarray) -> Features:
        """The last image's are remembered, since a constant baseline gives it again and again."""
        if self._last is None or not np.array_equal(self._last[0], image):
            used = {METRICS[n].network for n in self.metrics.names if METRICS[n].kind in SET_KINDS}
            networks = {name: net for name, net in self.metrics.networks.items() if name in used}
            self._last = image, {n: net(self._tensor(image)).cpu() for n, net in networks.items()}
        return self._last[1]

    def real(self, row: int, domain: Domain, image: np.ndarray | None = None) -> Features:
        """The features of a real image, worked out once for all models."""
        if (row, domain) not in self._real_features:
            if image is None and (real := self.test_set.read(self.test_set.split.b[row], domain)):
                image = domain.encode(domain.raster_of(real).pixels, real.raster.mask)
            self._real_features[row, domain] = {} if image is None else self.features(image)
        return self._real_features[row, domain]

    def _tensor(self, image: np.ndarray) -> Tensor:
        return torch.from_numpy(image)[None].to(self.device)


class Tally:
    """One model's scores, as its images come."""

    def __init__(self, scorer: Scorer, outputs: Outputs, audits: bool) -> None:
        self.scorer, self.outputs, self.test_set = scorer, outputs, scorer.test_set
        names, count = scorer.metrics.names, len(self.test_set.split.a)
        self.names = [x for x in names if outputs.styled or METRICS[x].kind != "diversity"]
        self.rows: list[int] = []
        self.per_image: dict[str, list[float]] = defaultdict(list)
        self.fakes: list[Features] = []
        self.reals: list[Features] = []
        self.stacks: dict[object, list[int]] = {}
        self.sums: list[np.ndarray] = []
        self.coverage = Coverage(outputs.target, count)
        test_set = self.test_set
        has_values = test_set.paired and not (test_set.has_labels or test_set.protocol)
        self.auditor = Auditor(outputs.target, count) if audits and has_values else None

    def add(self, case: Case) -> None:
        scorer, test_set, target = self.scorer, self.test_set, self.outputs.target
        styles = self.outputs.of(case)
        output, widths = next(styles)
        fitted, more = test_set.aligned(case, output), (style.image for style in styles)
        if test_set.protocol:
            times, widths = test_set.spec.enlargement, None
            fitted, output = as_published(fitted, output, target, times)
        wanted = [*{*self.names, scorer.guide}]
        for name, value in scorer.image_scores(wanted, fitted, output, more, target):
            self.per_image[name].append(value)
        if fitted.target is not None:
            ours, theirs = (x[:, fitted.full_mask] for x in (output, fitted.target))
            self.sums.append(pixel_sums(unit_scale(ours), unit_scale(theirs)))
            if self.auditor:
                self.auditor.add(output, fitted.target, fitted.full_mask.astype(bool))
            if widths is not None:
                self.coverage.add(ours, widths[:, fitted.full_mask], theirs)
        stack = replace(test_set.split.a[case.row], plane=None)
        self.stacks.setdefault(stack, []).append(len(self.rows))
        self.rows.append(case.row)
        self.fakes.append(scorer.features(output))
        self.reals += [scorer.real(case.row, target, case.target)] if test_set.paired else []

    def scores(self) -> Scores:
        rows, fakes, reals, paired = self.rows, self.fakes, self.reals, self.test_set.paired
        compares_sets = any(fakes)
        if compares_sets and not paired:
            others = range(len(self.test_set.split.b))
            reals = [x for row in others if (x := self.scorer.real(row, self.outputs.target))]
        if not rows or (compares_sets and min(len(fakes), len(reals)) < FEWEST_FOR_SETS):
            raise PonomsError(f"Too few images of {self.test_set.name} can be scored.")
        features = {
            name: (torch.cat([x[name] for x in fakes]), torch.cat([x[name] for x in reals]))
            for name in fakes[0]
        }
        values = {name: np.array(found) for name, found in self.per_image.items()}
        stacks = np.zeros(len(rows), int)
        for number, members in enumerate(self.stacks.values()):
            stacks[members] = number
            if paired:
                _pool(values, members, np.array([self.sums[x] for x in members]), len(rows))
        coverage, numbers = self.coverage if self.coverage.samples else None, stacks.tolist()
        return Scores(self.names, rows, values, features, paired, numbers, coverage, self.auditor)


def _pool(values: dict[str, np.ndarray], members: list[int], sums: np.ndarray, count: int) -> None:
    """Gives each plane of a stack the score of the whole, in which every pixel counts alike."""
    for name in POOLED:
        values.setdefault(name, np.zeros(count))[members] = pooled_psnr(name, sums.sum(0))
    if len(members) == 1:
        return
    for name in values.keys() & {"l1", "ssim", "accuracy"}:
        values[name][members] = np.average(values[name][members], weights=sums[:, 0, 2, 2])
    if "pearson" in values:
        values["pearson"][members] = pooled_correlation(sums.sum(0))
