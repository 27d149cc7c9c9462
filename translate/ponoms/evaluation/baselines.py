"""What doing nothing scores, and whether a model does any better."""

from collections.abc import Iterator

import numpy as np

from ponoms.evaluation.blur import BlurredInput
from ponoms.evaluation.outputs import ConstantOutput, InputAsOutput, Outputs
from ponoms.evaluation.pixel_scores import POOLED, WEAKEST_CORRELATION
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.scoring import Scorer
from ponoms.evaluation.summary import number
from ponoms.settings.metrics import METRICS

MOST_SAMPLED = 2**22  # pixels, of all targets together
LEAST_GAIN = 0.05  # as a share of the input's kernel distance
PIXEL_ERRORS = ("l1", "psnr", "ssim")
MEANINGS = {
    "input": "input is the score of the input, left as it is",
    "bicubic": "bicubic is the score of the input, enlarged by bicubic interpolation",
    "constant": "constant is that of the best image of one colour",
    "blur": "blur is that of the best blur with a gain and an offset, fitted on training pairs",
}


class Baselines:
    """The input itself, and for pairs the best image of one colour and the best blur."""

    def __init__(self, scorer: Scorer, like: Outputs) -> None:
        self.input = scorer.score(InputAsOutput(like.source, like.target))
        colours = _central_colours(scorer, like) if scorer.test_set.paired else []
        constants = [scorer.score(ConstantOutput(like, colour)) for colour in colours]
        # For each kind and score, whose it is.
        self.scores: dict[str, dict[str, Scores]] = {
            "input": dict.fromkeys(self.input.names, self.input)
        }
        if constants:
            self.scores["constant"] = {
                name: max(constants, key=lambda scores: _merit(name, scores.values[name]))
                for name in self.input.names
            }
        self.enlarges = scorer.test_set.spec.enlargement > 1
        self.constants, self.sigma = constants, 0.0
        self.blur: Scores | None = None
        training = None if scorer.test_set.has_labels else scorer.test_set.training_pairs()
        if blur := training and BlurredInput.fitted(like, training):
            self.blur, self.sigma = scorer.score(blur), blur.blur.sigma
            self.scores["blur"] = dict.fromkeys(self.blur.names, self.blur)

    @property
    def titles(self) -> list[str]:
        """The input of a model that enlarges is enlarged by bicubic interpolation."""
        return ["bicubic" if kind == "input" and self.enlarges else kind for kind in self.scores]

    @property
    def legend(self) -> str:
        return f"Doing nothing: {'; '.join(MEANINGS[title] for title in self.titles)}."

    def of(self, name: str) -> dict[str, float | None]:
        return {
            kind: found[name].values[name] if name in found else None
            for kind, found in self.scores.items()
        }

    def warnings(self, subject: str, seeds: list[Scores]) -> Iterator[str]:
        """Pixel errors favour blur, so a constant image can tie on them with a good model."""

        def mean(name: str) -> float:
            return float(np.mean([scores.value(name) for scores in seeds]))

        def is_no_better(name: str, gain: float = 0) -> bool:
            theirs = self.input.value(name)
            return _merit(name, mean(name)) <= _merit(name, theirs) + gain * abs(theirs)

        names = self.input.names
        if not self.input.paired:
            lost = [n for n in names if METRICS[n].kind == "kernel" and is_no_better(n, LEAST_GAIN)]
        elif "iou" in self.input.per_image:
            lost = ["iou"] if is_no_better("iou") else []
            if mean("iou") <= (best := max(x.value("iou") for x in self.constants)):
                against = f"iou {number(mean('iou'))} against {number(best)}"
                yield f"{subject} does no better than a constant image: {against}."
        elif np.isnan(self.input.per_image["pearson"]).all():
            lost = []
        else:
            if mean("pearson") < WEAKEST_CORRELATION:
                yield (
                    f"{subject} does no better than a constant image: its correlation with the "
                    f"targets is {mean('pearson'):.2f}, so it does not draw what is in them."
                )
            errors = [name for name in PIXEL_ERRORS if name in names]
            lost = errors if errors != ["l1"] and all(map(is_no_better, errors)) else []
            lost += ["pearson"] if is_no_better("pearson") else []
        if lost:
            scores = (f"{n} {number(mean(n))} against {number(self.input.value(n))}" for n in lost)
            yield f"{subject} does no better than its input, left as it is: {', '.join(scores)}."
        if blur := self.blur:
            lost = [name for name in POOLED if mean(name) <= blur.value(name)]
            scores = (f"{n} {number(mean(n))} against {number(blur.value(n))}" for n in lost)
            if lost:
                yield (
                    f"{subject} comes no closer to the targets than a blur of its input (sigma "
                    f"{self.sigma:g}, with a gain and an offset): {', '.join(scores)}."
                )


def _merit(name: str, value: float) -> float:
    return value if METRICS[name].higher_is_better else -value


def _central_colours(scorer: Scorer, like: Outputs) -> list[np.ndarray]:
    """The targets' median has the least L1, their mean the least squared error, and the commonest
    label the best accuracy."""
    count, random = MOST_SAMPLED // len(scorer.test_set.split.a) + 1, np.random.default_rng(0)
    samples, weights = [], []
    for case in scorer.cases(like):
        assert case.target is not None
        pixels = case.target[:, case.full_mask]
        if pixels.shape[1] > count:
            pixels = pixels[:, random.integers(pixels.shape[1], size=count)]
        samples.append(pixels)
        weights.append(np.full(pixels.shape[1], 1 / pixels.shape[1]))  # each image counts alike
    values, shares = np.hstack(samples), np.hstack(weights)
    median = np.quantile(values, 0.5, 1, weights=shares, method="inverted_cdf")
    colours = [median, np.average(values, 1, shares)]
    if like.target.labels is not None:
        numbers = like.target.label_numbers(values[:, None])[0]
        colours.append(like.target.encoded_labels()[:, np.bincount(numbers, shares).argmax()])
    return colours
