"""Running a model over a test set and scoring its outputs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ponoms.basics.devices import tf32
from ponoms.basics.errors import PonomsError
from ponoms.basics.progress import progress_bar
from ponoms.data.domain import Domain
from ponoms.data.splits import Source
from ponoms.evaluation.distances import (
    pixel_score,
)
from ponoms.evaluation.metric_choice import choose_metrics
from ponoms.evaluation.scores import FEWEST_FOR_SETS, SET_DISTANCES, Scores
from ponoms.evaluation.test_sets import TestSet
from ponoms.inference.network import Network
from ponoms.media.picture import Picture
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
                picture = self.test_set.read(source, network.source)
                target = self.test_set.read(split.b[row], network.target) if paired else picture
                if picture is None or target is None:
                    continue
                sized = picture.resized(*target.size, network.source.labels is not None)
                masks = [x.valid for x in (sized, target) if x.valid is not None]
                valid = np.all(masks, 0) if masks else None
                if valid is not None and not valid.any():
                    continue
                sized, target = replace(sized, valid=valid), replace(target, valid=valid)
                outputs = self.outputs(network, picture, target, row)
                output = next(outputs)
                others = {"input": self._tensor(sized, network.source)}
                if paired:
                    others["target"] = self._tensor(target, network.target)
                    reals.append(self._real(split.b[row], network.target, others["target"]))
                for name, value in self._image_scores(output, others, outputs, valid):
                    per_image[name].append(value)
                rows.append(row)
                fakes.append(self._features(output))
        compares_sets = any(fakes)
        if compares_sets and not paired:
            reals = [real for source in split.b if (real := self._real(source, network.target))]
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
        self, network: Network, picture: Picture, like: Picture, seed: int
    ) -> Iterator[Tensor]:
        """Outputs as a file would hold them, each in a new random style where there are styles."""
        source, target = network.source.of(picture.pixels), network.target
        for style in random_styles(network.generator, seed):
            (pixels,) = network.run([picture], source, target, style)
            output = Picture(pixels).resized(*like.size, target.labels is not None)
            yield self._tensor(replace(output, valid=like.valid), target)

    def _image_scores(
        self,
        output: Tensor,
        others: dict[str, Tensor],
        more: Iterator[Tensor],
        valid: np.ndarray | None,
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
                yield name, pixel_score(name, output, others[kind], valid)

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

    def _real(
        self, source: Source, domain: Domain, image: Tensor | None = None
    ) -> dict[str, Tensor]:
        """The features of a real image, worked out once for all models."""
        if (source, domain) not in self._real_features:
            if image is None and (picture := self.test_set.read(source, domain)):
                image = self._tensor(picture, domain)
            self._real_features[source, domain] = {} if image is None else self._features(image)
        return self._real_features[source, domain]

    def _tensor(self, picture: Picture, domain: Domain) -> Tensor:
        return torch.from_numpy(domain.encode(picture.pixels, picture.valid))[None].to(self.device)
