"""Checking that outputs keep their targets' values, in a way that the targets' noise does not bias.

Each block of pixels is split into two interleaved halves. Their noise is nearly independent, so one
half can say how bright the block is, and the other be compared with the output.
"""

import numpy as np

from ponoms.data.domain import Domain
from ponoms.weights.audit import Audit, Finding

BLOCK, CELL = 8, 2  # pixels a side
BRIGHTEST, FEWEST_BRIGHT = 0.01, 8  # as a share of the blocks, and as a count
MOST_BLOCKS = 2**20  # of all images together
GRAINIER = 2  # how many times as grainy as the outputs noisy targets are


class Auditor:
    def __init__(self, target: Domain, images: int) -> None:
        self.target, self.most = target, MOST_BLOCKS // images + 1
        self._means: list[np.ndarray] = []  # output and target × halves × channels × blocks
        self._grain = np.zeros(2)

    def add(self, output: np.ndarray, target: np.ndarray, mask: np.ndarray) -> None:
        """Take channels × height × width, as the network gives them."""
        both = np.stack([output, target])
        neighbours = mask[:, 1:] & mask[:, :-1]
        self._grain += np.square(np.diff(both)[:, :, neighbours]).sum((1, 2))
        rows, columns = (np.arange(length) for length in mask.shape)
        is_second = (rows[:, None] // CELL + columns // CELL) % 2 == 1

        def sums(values: np.ndarray) -> np.ndarray:
            down = np.add.reduceat(values, rows[::BLOCK], -2)
            return np.add.reduceat(down, columns[::BLOCK], -1).reshape(*values.shape[:-2], -1)

        halves = np.stack([mask & ~is_second, mask & is_second]).astype(np.float32)[:, None]
        counts = sums(halves)
        means = (sums(both[:, None] * halves) / counts.clip(1))[..., (counts > 0).all((0, 1))]
        self._means.append(means[..., :: means.shape[-1] // self.most + 1])

    @property
    def has_noisy_targets(self) -> bool:
        return bool(self._grain[1] > GRAINIER**2 * self._grain[0])

    def audit(self, lead_over_blur: float | None) -> Audit | None:
        """Give each finding for the channel in which it is worst. None for too few pixels."""
        means = np.concatenate(self._means, -1).astype(float) if self._means else np.zeros((0,))
        if means.shape[-1] < FEWEST_BRIGHT:
            return None
        low, high = (np.reshape(x, (-1, 1)) for x in (self.target.low, self.target.high))
        # Above zero, or above the bottom of a range that goes below it, as CT's does.
        outputs, targets = (means + 1) / 2 * (high - low) + low.clip(0)
        varying = np.flatnonzero(np.ptp(targets, (0, 2)) > 0)
        if not varying.size:
            return None
        of_channels = [_findings(outputs[:, n], targets[:, n]) for n in varying]
        ratio, slope, bright = (
            max(found, key=lambda x: abs(x.value - 1)) for found in zip(*of_channels, strict=True)
        )
        return Audit(means=ratio, slope=slope, brightest=bright, lead_over_blur=lead_over_blur)


def _findings(output: np.ndarray, target: np.ndarray) -> tuple[Finding, Finding, Finding]:
    """Compare halves × blocks of one channel."""
    other, count = target[::-1], target.shape[1]
    deviation = other - other.mean()
    signal = max(float(np.mean(deviation * target)), 1e-3 * target.var())
    slope = float(np.mean(deviation * output)) / signal
    rest = (output - slope * target).mean(0)
    slope_error = rest.std() * other.std() / signal / count**0.5
    bright = other >= np.sort(other, None)[-2 * max(round(BRIGHTEST * count), FEWEST_BRIGHT // 2)]
    return (
        _ratio(output.mean(0), target.mean(0)),
        Finding(value=slope, error=float(slope_error)),
        _ratio(output[bright], target[bright]),
    )


def _ratio(output: np.ndarray, target: np.ndarray) -> Finding:
    level = max(float(target.mean()), 1e-30)
    error = (output - target).std() / len(target) ** 0.5 / level
    return Finding(value=float(output.mean()) / level, error=float(error))
