"""The best Gaussian blur of the input, with a gain and an offset, fitted on training pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ponoms.evaluation.outputs import Outputs, Prediction
from ponoms.evaluation.test_sets import Case, TestSet

SIGMAS = (0, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 6, 8)
SIDE = 256  # of the middle of each pair, on which it is fitted


class BlurredInput(Outputs):
    def __init__(self, like: Outputs, cases: list[Case]) -> None:
        super().__init__(like.source, like.target)
        fits = {sigma: _least_squares(cases, sigma) for sigma in SIGMAS}
        self.sigma = min(fits, key=lambda sigma: fits[sigma][0])
        self.weights = fits[self.sigma][1]

    @staticmethod
    def fitted(like: Outputs, training: TestSet) -> "BlurredInput | None":
        found = (training.case(n, like.source, like.target) for n in range(len(training.split.a)))
        cases = [_middle(case) for case in found if case is not None]
        if not cases:
            return None
        blur = BlurredInput(like, cases)
        if training.max_shift:  # or it would blur to hide the shifts
            blur = BlurredInput(like, [training.aligned(x, next(blur.of(x)).image) for x in cases])
        return blur

    def of(self, case: Case) -> Iterator[Prediction]:
        image = np.tensordot(self.weights.T, _blurred(case, self.sigma), 1).clip(-1, 1)
        yield Prediction((image * case.full_mask).astype(np.float32))


def _blurred(case: Case, sigma: float) -> np.ndarray:
    """With a last channel of ones, for the offset."""
    blurred = ndimage.gaussian_filter(case.input, sigma, axes=(1, 2))
    return np.concatenate([blurred, np.ones_like(blurred[:1])])


def _least_squares(cases: list[Case], sigma: float) -> tuple[float, np.ndarray]:
    """The squared error, and the weights as inputs × outputs."""
    inputs = np.hstack([_blurred(x, sigma)[:, x.full_mask][:, ::3] for x in cases]).T.astype(float)
    targets = np.hstack([x.target[:, x.full_mask][:, ::3] for x in cases if x.target is not None]).T
    weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ targets)[0]
    return float(np.square(inputs @ weights - targets).sum()), weights


def _middle(case: Case) -> Case:
    rows, columns = (slice(max(n - SIDE, 0) // 2, (n + SIDE) // 2) for n in case.size)
    assert case.target is not None
    source, target = (image[:, rows, columns].copy() for image in (case.input, case.target))
    return replace(case, input=source, target=target, mask=case.full_mask[rows, columns])
