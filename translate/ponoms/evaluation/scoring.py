"""Running a model over a test set and scoring its outputs."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ponoms.basics.devices import tf32
from ponoms.basics.errors import PonomsError
from ponoms.basics.progress import progress_bar
from ponoms.data.cache import read_source
from ponoms.data.domain import Domain
from ponoms.data.layouts import Source
from ponoms.data.picture import resize, resize_shorter_side
from ponoms.evaluation.distances import (
    SMALLEST_SIDE,
    frechet_distance,
    kernel_distance,
    pixel_score,
)
from ponoms.evaluation.features import NETWORKS
from ponoms.evaluation.summary import StoredScores
from ponoms.evaluation.test_sets import TestSet
from ponoms.inference.network import Network
from ponoms.networks.pretrained import WeightsUnavailable
from ponoms.settings.metrics import METRICS, WeightFiles

log = logging.getLogger(__name__)

SET_DISTANCES = {"frechet": frechet_distance, "kernel": kernel_distance}
FEWEST_FOR_SETS = 2
STYLES_FOR_DIVERSITY = 4


@dataclass(frozen=True)
class Scores:
    names: list[str]
    rows: list[int]  # which of the test set's inputs were scored
    per_image: dict[str, np.ndarray]
    features: dict[str, tuple[Tensor, Tensor]]  # of the outputs and of the real images

    def value(self, name: str, without: tuple[int, int] | None = None) -> float:
        """`without=(i, n)` leaves out every nth image from the ith on."""

        def kept(count: int) -> np.ndarray:
            rows = np.arange(count)
            return rows[rows % without[1] != without[0]] if without else rows

        metric = METRICS[name]
        if metric.kind not in SET_DISTANCES:
            return float(self.per_image[name][kept(len(self.rows))].mean())
        fake, real = self.features[str(metric.network)]
        return SET_DISTANCES[metric.kind](fake[kept(len(fake))], real[kept(len(real))])

    def values(self) -> dict[str, float]:
        return {name: self.value(name) for name in self.names}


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
        self.networks: dict[str, nn.Module] = {}
        self.unavailable: dict[str, str] = {}
        self.names = []
        self._real_features: dict[tuple[Source, Domain], dict[str, Tensor]] = {}
        self._left_out: set[str] = set()
        missing: dict[str, str] = {}
        for name in asked or METRICS:
            if misfit := self._misfit(name, styled, by_name=asked is not None):
                if asked:
                    raise PonomsError(f"--metrics {name} {misfit}.")
                continue
            network = METRICS[name].network
            if network and network not in self.networks and network not in missing:
                try:
                    self.networks[network] = NETWORKS[network](files).to(device).eval()
                except WeightsUnavailable as error:
                    if asked:
                        raise PonomsError(f"{name} is unavailable. {error}.") from error
                    missing[network] = f"{error}."
            if network in missing:
                self.unavailable[name] = missing[network]
            else:
                self.names.append(name)

    @torch.no_grad()
    @tf32(False)
    def score(self, network: Network) -> Scores:
        split, paired = self.test_set.split, self.test_set.paired
        rows, per_image, fakes, reals = [], defaultdict(list), [], []
        with progress_bar(len(split.a), "Scoring", "image", leave=False) as bar:
            for row, source in enumerate(split.a):
                bar.update()
                pixels = self.read(source, network.source)
                target = self.read(split.b[row], network.target) if paired else pixels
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
        return Scores(self.names, rows, {k: np.array(v) for k, v in per_image.items()}, features)

    def stored(self, scores: Scores, step: int) -> StoredScores:
        name, resize = self.test_set.name, self.test_set.resize
        return StoredScores(scores.values(), step, name, len(scores.rows), resize)

    def read(self, source: Source, domain: Domain) -> np.ndarray | None:
        try:
            pixels = resize_shorter_side(read_source(source), self.test_set.resize)
            domain.check_bands(pixels.shape[2])
            if min(pixels.shape[:2]) < SMALLEST_SIDE:
                raise PonomsError(f"under {SMALLEST_SIDE} px, it is too small to score")
        except PonomsError as error:
            message = f"Left out {source.path}: {getattr(error, 'cause', error)}"
            if message not in self._left_out:
                self._left_out.add(message)
                log.warning("%s", message)
            return None
        return pixels

    def outputs(
        self, network: Network, pixels: np.ndarray, like: np.ndarray, seed: int
    ) -> Iterator[Tensor]:
        """Outputs as a file would hold them, each in a new random style where there are styles."""
        numbers, random = network.generator.style_size, torch.Generator().manual_seed(seed)
        while True:
            style = torch.randn(1, numbers, generator=random) if numbers else None
            (output,) = network.run([pixels], network.source, network.target.depth, style)
            yield self._tensor(resize(output, *like.shape[:2]), network.target)

    def _misfit(self, name: str, styled: bool, by_name: bool) -> str | None:
        kind, split = METRICS[name].kind, self.test_set.split
        if kind == "target" and not self.test_set.paired:
            return "needs pairs: joined images, or files with matching names"
        if kind == "input" and self.test_set.paired and not by_name:
            return "is for unpaired data"
        if kind == "diversity" and not styled:
            return "needs a model with styles: munit or drit"
        if kind in SET_DISTANCES and min(len(split.a), len(split.b)) < FEWEST_FOR_SETS:
            return f"needs at least {FEWEST_FOR_SETS} images on each side"
        return None

    def _image_scores(
        self, output: Tensor, others: dict[str, Tensor], more: Iterator[Tensor]
    ) -> Iterator[tuple[str, float]]:
        styles = [output]
        for name in self.names:
            kind, network = METRICS[name].kind, METRICS[name].network
            if kind == "diversity":
                styles += [next(more) for _ in range(STYLES_FOR_DIVERSITY - len(styles))]
                yield name, self._diversity(str(network), styles)
            elif name == "lpips":
                yield name, float(self.networks["lpips"](output, others[kind]))
            elif kind in others:
                yield name, pixel_score(name, output, others[kind])

    def _diversity(self, name: str, styles: list[Tensor]) -> float:
        network = self.networks[name]
        if name == "lpips":
            distances = [network(*pair) for pair in combinations(styles, 2)]
        else:
            features = [network(style) for style in styles]
            distances = [1 - functional.cosine_similarity(*p) for p in combinations(features, 2)]
        return float(torch.cat(distances).mean())

    def _features(self, image: Tensor) -> dict[str, Tensor]:
        used = {METRICS[name].network for name in self.names if METRICS[name].kind in SET_DISTANCES}
        return {name: net(image).cpu() for name, net in self.networks.items() if name in used}

    def _features_of_real(self, source: Source, domain: Domain) -> dict[str, Tensor]:
        if (source, domain) not in self._real_features:
            pixels = self.read(source, domain)
            found = {} if pixels is None else self._features(self._tensor(pixels, domain))
            self._real_features[source, domain] = found
        return self._real_features[source, domain]

    def _tensor(self, pixels: np.ndarray, domain: Domain) -> Tensor:
        return torch.from_numpy(domain.encode(pixels))[None].to(self.device)
