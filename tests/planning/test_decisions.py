"""Each decision is a pure function of the settings and of plain measurements: no file is read."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import photo, refused

from ponoms.data.first_look import FirstLook, SideLook
from ponoms.data.samples import Sample
from ponoms.data.splits import Split
from ponoms.data.statistics import measure, percentiles
from ponoms.data.survey import Survey
from ponoms.media.image import Axis, Header, Scan
from ponoms.media.raster import Raster
from ponoms.planning import by_trial, method, pairs, reading
from ponoms.planning.draft import Decision, Draft
from ponoms.planning.plan import FROM_FIRST_LOOK, FROM_SURVEY, decide
from ponoms.planning.trials import Fit
from ponoms.settings.training import TrainConfig

GREY = photo(bands=1)


def draft(device="cpu", **settings):
    return Draft.of(TrainConfig.checked(settings), device)


def facts(pixels):
    return replace(measure(Raster(pixels)), percentiles=percentiles(Raster(pixels)))


def look(pixels=GREY, same_scenes=True, planes=((1, 1), (1, 1)), axes=(), **split):
    header = Header.of(Raster(pixels), "png", axes=axes)
    a, b = (SideLook([header], [facts(pixels)], 0, header, header, planes=[x]) for x in planes)
    samples = [Sample(Path(f"{n}.png"), str(n)) for n in range(9)]
    return FirstLook(Split(samples, samples, "here", **split), a, b, True, same_scenes)


@pytest.mark.parametrize("length", [{}, {"steps": 5}, {"epochs": 1}, {"minutes": 1}])
@pytest.mark.parametrize(("device", "recipe"), [("cpu", "quick"), ("cuda", "fast")])
def test_a_length_changes_only_the_length(length, device, recipe):
    plain, other = (decide(FROM_FIRST_LOOK, draft(device, **x), look())[0] for x in ({}, length))
    lengths = {"steps", "epochs", "minutes"}
    assert other.config.model_dump(exclude=lengths) == plain.config.model_dump(exclude=lengths)
    assert other.config.recipe == recipe


@pytest.mark.parametrize(
    ("seen", "recipe", "expected"),
    [
        (look(), "quick", "regression"),
        (look(), "paper", "pix2pix"),
        (look(joined=True), "quick", "pix2pix"),
        (look(same_scenes=None), "quick", "cut"),
        (look(same_scenes=False), "fast", "cyclegan"),
        (look(same_scenes=None, named_as_pairs=True), "fast", "regression"),
    ],
)
def test_the_method_follows_the_pairs_and_the_recipe(seen, recipe, expected):
    assert method.method(draft(recipe=recipe), seen).value == expected


def test_what_is_given_wins_and_says_so():
    decision = method.flips(draft(method="regression", flips="none"), look())
    assert decision[:3] == ("none", "As given.", "flips")
    assert method.flips(draft(method="regression"), look()).value == "all"
    assert method.flips(draft(method="regression"), look(photo())).value == "horizontal"


def test_planes_and_slices():
    paired = draft(method="regression")
    assert reading.planes(paired, look()) is None
    assert paired.after(reading.planes(paired, look(planes=[(3, 1), (1, 1)]))).treatment.input.stack
    assert reading.slices(paired, look(axes=(Axis("Z", 9),))).value == "3"
    assert reading.slices(paired, look(axes=(Axis("T", 9),))).value == "1"
    with refused("--slices needs inputs of one channel"):
        reading.slices(draft(method="regression", slices=3), look(photo()))


@pytest.mark.parametrize(
    ("shifts", "allowed"), [([0] * 8, 0), ([4] * 8, 5), ([None] * 8, 0), ([90] * 8, 16), ([], 0)]
)
def test_the_loss_allows_for_the_measured_shifts(shifts, allowed):
    decision = pairs.max_shift(draft(method="regression", size=64), Survey([], [], shifts=shifts))
    assert decision.sets == {"max_shift": allowed}


class FixedTrials:
    """Gives each option an error, in place of fitting a filter."""

    def __init__(self, **errors):
        self.errors = errors

    def fit(self, treatment, max_shift, flips, neighbours, denoised):
        error = self.errors.get(flips, 1) * self.errors.get(treatment.input.normalise, 1)
        zeros, noise = np.zeros((12, 1, 99)), np.random.default_rng(0).choice([-1, 1], (12, 1, 99))
        return Fit(zeros, noise * error**0.5, zeros, zeros + 1, np.arange(12))


@pytest.mark.parametrize(
    ("errors", "expected"),
    [({"all": 1.02}, "all"), ({"all": 1.2}, "horizontal"), ({"all": 2, "horizontal": 2}, "none")],
)
def test_flips_stay_unless_they_are_clearly_worse(errors, expected):
    plan = draft(method="regression").after(Decision("", "", sets={"flips": "all"}))
    decision = by_trial.flips(replace(plan, trials=FixedTrials(**errors)), Survey([], []))
    assert (decision.value, "6.0 with none" in decision.evidence) == (expected, True)


@pytest.mark.parametrize(
    ("error", "scan", "expected"),
    [
        (0.99, None, "fixed"),
        (0.8, None, "file"),
        (1.1, Scan("MR"), "file"),
        (2, Scan("MR"), "fixed"),
    ],
)
def test_files_get_their_own_range_only_on_evidence(error, scan, expected):
    plan = draft(method="regression").after(Decision("", "", sets={"input.scan": scan}))
    plan = replace(plan, trials=FixedTrials(file=error))
    assert by_trial.normalise(plan, Survey([facts(GREY)], [], files=12)).value == expected


def test_every_decision_has_a_sentence_and_a_real_flag():
    first, decisions = decide(FROM_FIRST_LOOK, draft(), look())
    decisions |= decide(FROM_SURVEY, first, Survey([facts(GREY)], [facts(GREY)]))[1]
    assert {"flips", "input range", "normalise", "length"} <= decisions.keys()
    for decision in decisions.values():
        assert decision.evidence.endswith(".")
        assert decision.flag in {*TrainConfig.model_fields, None}
