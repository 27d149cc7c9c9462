"""Running a model over a test set and scoring its outputs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ponoms.basics.devices import tf32
from ponoms.basics.errors import PonomsError
from ponoms.basics.progress import progress_bar
from ponoms.data.domain import Domain
from ponoms.data.layouts import Source
from ponoms.data.picture import resize
from ponoms.evaluation.distances import (
    pixel_score,
)
from ponoms.evaluation.metric_choice import choose_metrics
from ponoms.evaluation.scores import FEWEST_FOR_SETS, SET_DISTANCES, Scores
from ponoms.evaluation.test_sets import TestSet
from ponoms.inference.network import Network
from ponoms.networks.styles import random_styles
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import METRICS, WeightFiles

STYLES_FOR_DIVERSITY = 4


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
        self._real_features: dict[tuple[Source, Domain], dict[str, Tensor]] = {}

    @torch.no_grad()
    @tf32(False)
    def score(self, network: Network) -> Scores:
        split, paired = self.test_set.split, self.test_set.paired
        rows, per_image, fakes, reals = [], defaultdict(list), [], []
        with progress_bar(len(split.a), "Scoring", "image", leave=False) as bar:
            for row, source in enumerate(split.a):
                bar.update()
                pixels = self.test_set.read(source, network.source)
                target = self.test_set.read(split.b[row], network.target) if paired else pixels
                if pixels is None or target is None:
                    continue
                outputs = self.outputs(network, pixels, target, row)
                output = next(outputs)
                others = {"input": self._tensor(resize(pixels, *target.shape[:2]), network.source)}
                if paired:
                    others["target"] = self._tensor(target, network.target)
                for name, value in self._image_scores(output, others, outputs):
                    per_image[name].append(value)
                rows.append(row)
                fakes.append(self._features(output))
        compares_sets = any(fakes)
        if compares_sets:
            sources = [split.b[row] for row in rows] if paired else split.b
            reals = [real for x in sources if (real := self._features_of_real(x, network.target))]
        if not rows or (compares_sets and min(len(fakes), len(reals)) < FEWEST_FOR_SETS):
            raise PonomsError(f"Too few images of {self.test_set.name} can be scored.")
        features = {
            name: (torch.cat([x[name] for x in fakes]), torch.cat([x[name] for x in reals]))
            for name in fakes[0]
        }
        return Scores(
            self.metrics.names, rows, {k: np.array(v) for k, v in per_image.items()}, features
        )

    def stored(self, scores: Scores, step: int) -> StoredScores:
        name, resize = self.test_set.name, self.test_set.resize
        return StoredScores(scores.values(), step, name, len(scores.rows), resize)

    def outputs(
        self, network: Network, pixels: np.ndarray, like: np.ndarray, seed: int
    ) -> Iterator[Tensor]:
        """Outputs as a file would hold them, each in a new random style where there are styles."""
        for style in random_styles(network.generator, seed):
            (output,) = network.run([pixels], network.source, network.target.depth, style)
            yield self._tensor(resize(output, *like.shape[:2]), network.target)

    def _image_scores(
        self, output: Tensor, others: dict[str, Tensor], more: Iterator[Tensor]
    ) -> Iterator[tuple[str, float]]:
        styles = [output]
        for name in self.metrics.names:
            kind, network = METRICS[name].kind, METRICS[name].network
            if kind == "diversity":
                styles += [next(more) for _ in range(STYLES_FOR_DIVERSITY - len(styles))]
                yield name, self._diversity(str(network), styles)
            elif name == "lpips":
                yield name, float(self.metrics.networks["lpips"](output, others[kind]))
            elif kind in others:
                yield name, pixel_score(name, output, others[kind])

    def _diversity(self, name: str, styles: list[Tensor]) -> float:
        network = self.metrics.networks[name]
        if name == "lpips":
            distances = [network(*pair) for pair in combinations(styles, 2)]
        else:
            features = [network(style) for style in styles]
            distances = [1 - functional.cosine_similarity(*p) for p in combinations(features, 2)]
        return float(torch.cat(distances).mean())

    def _features(self, image: Tensor) -> dict[str, Tensor]:
        used = {
            METRICS[name].network
            for name in self.metrics.names
            if METRICS[name].kind in SET_DISTANCES
        }
        return {
            name: net(image).cpu() for name, net in self.metrics.networks.items() if name in used
        }

    def _features_of_real(self, source: Source, domain: Domain) -> dict[str, Tensor]:
        if (source, domain) not in self._real_features:
            pixels = self.test_set.read(source, domain)
            found = {} if pixels is None else self._features(self._tensor(pixels, domain))
            self._real_features[source, domain] = found
        return self._real_features[source, domain]

    def _tensor(self, pixels: np.ndarray, domain: Domain) -> Tensor:
        return torch.from_numpy(domain.encode(pixels))[None].to(self.device)
