"""Scoring the held-out images as training goes."""

import logging

import torch

from ponoms.basics.errors import PonomsError
from ponoms.data.dataset import Dataset
from ponoms.evaluation.scores import Scores
from ponoms.inference.network import Network
from ponoms.planning.completion import model_spec
from ponoms.runs.scores import StoredScores
from ponoms.settings.metrics import metric_names, needs_pairs
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import Model

log = logging.getLogger(__name__)


class HeldOutScorer:
    def __init__(self, config: TrainConfig, data: Dataset, device: torch.device) -> None:
        from ponoms.evaluation.scoring import Scorer  # slow to import
        from ponoms.evaluation.test_sets import Selection, TestSet

        assert config.data is not None
        self._of_input: Scores | None = None
        spec, self.device = model_spec(config, data), device
        # There is no --paired in training, so asking for such a score says it.
        paired = (needs_pairs(config.score) and data.held_out.names_match()) or None
        selection = Selection(spec.training_scale, paired=paired, degrade=config.degrade)
        test_set = TestSet.of(data.held_out, config.data, spec, selection)
        self.scorer = Scorer(test_set, metric_names(config.score), spec.styled, config, device)

    def __call__(self, model: Model) -> StoredScores | None:
        from ponoms.evaluation.outputs import InputAsOutput, ModelOutputs

        network = Network(model, False, self.device)
        outputs = ModelOutputs(network, self.scorer.test_set, own_size=True)
        try:
            scores = self.scorer.score(outputs)
            self._of_input = self._of_input or self.scorer.score(
                InputAsOutput(outputs.source, outputs.target)
            )
        except PonomsError as error:  # no reason to stop training
            log.warning("Step %d goes unscored: %s", model.spec.step, error)
            return None
        return self.scorer.stored(scores, model.spec.step, self._of_input)
