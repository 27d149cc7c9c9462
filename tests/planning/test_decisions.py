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
from ponoms.media.image import Axis, Header
from ponoms.media.raster import Raster
from ponoms.planning import method, pairs, reading
from ponoms.planning.draft import Draft
from ponoms.planning.plan import FROM_FIRST_LOOK, FROM_SURVEY, decide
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


@pytest.mark.parametrize(("follows", "expected"), [(True, "fixed"), (False, "file")])
def test_brightness_is_signal_only_if_the_targets_follow_it(follows, expected):
    gains = np.linspace(0.2, 1, 10)
    files = [(facts(GREY * gain), facts(GREY * (gain if follows else 1.0))) for gain in gains]
    survey = Survey(*map(list, zip(*files, strict=True)), files)
    assert pairs.normalise(draft(method="regression"), survey).value == expected


def test_every_decision_has_a_sentence_and_a_real_flag():
    first, decisions = decide(FROM_FIRST_LOOK, draft(), look())
    decisions |= decide(FROM_SURVEY, first, Survey([facts(GREY)], [facts(GREY)]))[1]
    assert {"flips", "input range", "normalise", "length"} <= decisions.keys()
    for decision in decisions.values():
        assert decision.evidence.endswith(".")
        assert decision.flag in {*TrainConfig.model_fields, None}
