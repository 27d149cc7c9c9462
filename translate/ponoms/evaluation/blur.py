"""The best Gaussian blur of the input, with a gain and an offset, fitted on training pairs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ponoms.evaluation.outputs import Outputs, Prediction
from ponoms.evaluation.test_sets import Case, TestSet

SIGMAS = (0, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 6, 8)
SIDE = 256  # of the middle of each pair, on which it is fitted


class Pair(NamedTuple):
    input: np.ndarray
    target: np.ndarray
    mask: np.ndarray


class Blur(NamedTuple):
    sigma: float
    weights: np.ndarray  # inputs and the offset × outputs

    @staticmethod
    def fitted(pairs: list[Pair]) -> "Blur":
        """Widen it until that has failed to help twice in a row."""
        targets = np.hstack([x.target[:, x.mask][:, ::3] for x in pairs]).T
        errors, blurs = [], []
        for sigma in SIGMAS:
            blurred = [_blurred(x.input, sigma)[:, x.mask][:, ::3] for x in pairs]
            inputs = np.hstack(blurred).T.astype(float)
            weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ targets)[0]
            errors.append(np.square(inputs @ weights - targets).sum())
            blurs.append(Blur(sigma, weights))
            if np.argmin(errors) < len(errors) - 2:
                break
        return blurs[np.argmin(errors)]

    def __call__(self, input: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights.T, _blurred(input, self.sigma), 1).astype(np.float32)


class BlurredInput(Outputs):
    def __init__(self, like: Outputs, cases: list[Case]) -> None:
        super().__init__(like.source, like.target)
        self.blur = Blur.fitted(
            [Pair(x.input, x.target, x.full_mask) for x in cases if x.target is not None]
        )

    @staticmethod
    def fitted(like: Outputs, training: TestSet) -> "BlurredInput | None":
        found = (training.case(n, like.source, like.target) for n in range(len(training.split.a)))
        cases = [_middle_of(case) for case in found if case is not None]
        if not cases:
            return None
        blur = BlurredInput(like, cases)
        if training.max_shift:  # or it would blur to hide the shifts
            blur = BlurredInput(like, [training.aligned(x, next(blur.of(x)).image) for x in cases])
        return blur

    def of(self, case: Case) -> Iterator[Prediction]:
        yield Prediction(self.target.as_written(self.blur(case.input)) * case.full_mask)


def _blurred(input: np.ndarray, sigma: float) -> np.ndarray:
    """Blur it, and add a last channel of ones for the offset."""
    blurred = ndimage.gaussian_filter(input, sigma, axes=(1, 2))
    return np.concatenate([blurred, np.ones_like(blurred[:1])])


def _middle_of(case: Case) -> Case:
    rows, columns = (slice(max(n - SIDE, 0) // 2, (n + SIDE) // 2) for n in case.size)
    assert case.target is not None
    source, target = (image[:, rows, columns].copy() for image in (case.input, case.target))
    return replace(case, input=source, target=target, mask=case.full_mask[rows, columns])
