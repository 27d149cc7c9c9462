"""Scoring the held-out images as training goes. No save is ever picked by its score."""

import torch

from ponoms.data.survey import Dataset
from ponoms.evaluation.summary import StoredScores
from ponoms.evaluation.test_sets import TestSet
from ponoms.inference.network import Network
from ponoms.settings.metrics import metric_names
from ponoms.settings.training import TrainConfig
from ponoms.training.plan import model_spec
from ponoms.weights.model_file import Model


class HeldOutScorer:
    def __init__(self, config: TrainConfig, data: Dataset, device: torch.device) -> None:
        from ponoms.evaluation.scoring import Scorer  # slow to import

        spec, self.device = model_spec(config, data), device
        name = f"{config.data and config.data.name}, {data.held_out.place}"
        test_set = TestSet.of(data.held_out, spec.training_scale, name)
        self.scorer = Scorer(test_set, metric_names(config.score), spec.styled, config, device)

    def __call__(self, model: Model) -> StoredScores:
        scores = self.scorer.score(Network(model, False, self.device))
        return self.scorer.stored(scores, model.spec.step)
