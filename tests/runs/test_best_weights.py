"""A run scores itself, and earlier weights stand for it where they are clearly better."""

import shutil

import numpy as np
import pytest
import torch
from helpers import (
    CPU,
    assert_identical,
    at_step,
    joined_folder,
    photo,
    random_frozen_networks,
    train,
)

import ponoms
from ponoms.evaluation.arms import find_arms
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.runs.log import read_log
from ponoms.runs.models import read_model
from ponoms.training.crop_scorer import (
    CROPS,
    Estimate,
    kept_of,
    likeness_of,
    scoring_interval,
)
from ponoms.training.previews import Shown
from ponoms.web.offers import find_offers

REGRESSION = {"method": "regression", "generator": "light", "size": 16, "lr": 4e-3}
LAST = "checkpoints/last.safetensors"


def spoil(twin):
    for weight in twin.learner.averaged.parameters():
        weight.data += 0.1 * torch.randn_like(weight)


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """Twins that go wrong just before their end."""
    folder = tmp_path_factory.mktemp("spoilt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ponoms.training.ranking.scoring_interval", lambda *_: 10)
        at_step(patch, 21, spoil)
        data = joined_folder(folder / "data", val=8)
        return train(data, folder / "run", twin=True, steps=22, keep_every=10, **REGRESSION)


def test_a_run_that_got_worse_means_its_best_weights_calibrated(spoilt):
    model, last = ponoms.load(spoilt).model, read_model(spoilt / "ms" / LAST)
    assert (model.spec.step, model.spec.picked.score, last.spec.step) == (20, "psnr", 22)
    kept = read_model(spoilt / "ms/checkpoints/step-0000020.safetensors")
    assert_identical(model.tensors, kept.tensors)
    assert model.spec.interval.factor < last.spec.interval.factor
    assert last.spec.picked is None


def test_twins_are_compared_and_shown_with_their_last_weights(spoilt, tmp_path, cli):
    for names in ([spoilt], [spoilt / "none", spoilt / "ms"]):
        arms = find_arms([*map(str, names)])
        assert [(arm.is_twin, arm.models[0].model.spec.step) for arm in arms] == [(True, 22)] * 2
    (alone,) = find_arms([str(spoilt / "ms")], fewest=1)
    assert alone.models[0].model.spec.step == 20
    run = shutil.copytree(spoilt, tmp_path / "run")
    assert cli("compare", run, "--metrics", "l1", "--out", tmp_path / "report.html").status == 0
    shown = find_offers([str(run)], CPU)["run"].pair().twins
    assert [(x.model.spec.step, x.saved.scores().step) for x in shown] == [(22, 22)] * 2


def test_a_lost_model_comes_back_as_the_best(spoilt, tmp_path, cli):
    run = shutil.copytree(spoilt, tmp_path / "run")
    (run / "ms/model.safetensors").unlink()
    assert cli("resume", run).status == 0
    for twin in ("none", "ms"):
        assert ponoms.load(run / twin).model.spec == ponoms.load(spoilt / twin).model.spec


def test_extending_keeps_the_best_until_it_is_beaten(spoilt, tmp_path, cli, monkeypatch):
    run = shutil.copytree(spoilt / "ms", tmp_path / "run")
    assert cli("resume", run, "--steps", 23).status == 0
    assert (ponoms.load(run).model.spec.step, read_model(run / LAST).spec.step) == (20, 23)

    best = ponoms.load(run).model.tensors
    at_step(monkeypatch, 24, lambda twin: twin.learner.averaged.load_state_dict(best))
    assert cli("resume", run, "--steps", 24).status == 0
    spec = ponoms.load(run).model.spec
    assert (spec.step, spec.picked, (run / LAST).exists()) == (24, None, False)


def test_pixel_scores_never_pick_among_invented_pictures(twin_run):
    assert "preview_psnr" in read_log(twin_run / "ms")[-1]
    assert not (twin_run / "ms/checkpoints").exists()


@pytest.mark.parametrize(("method", "score"), [("pix2pix", "similarity"), ("cyclegan", "merit")])
def test_adversarial_runs_go_by_their_critics_features(pairs, tmp_path, monkeypatch, method, score):
    monkeypatch.setattr(FrozenNetworks, "for_recipe", lambda *_, **__: random_frozen_networks())
    run = train(pairs, tmp_path, method=method, critic=True)
    picked = read_model(run / "checkpoints/best.safetensors").spec.picked
    assert (picked.score, picked.value) == (score, read_log(run)[-1][f"preview_{score}"])


def test_a_lead_within_the_noise_of_the_crops_is_not_clear():
    random = np.random.default_rng(0)
    difficulty, noise = random.normal(0, 5, 20), random.normal(0, 1, 20)
    noise = (noise - noise.mean()) / noise.std(ddof=1)
    last, margin = Estimate.mean_of(difficulty), 2.093 / 20**0.5  # Student's, for 19 degrees
    assert Estimate.mean_of(difficulty + noise + 1.01 * margin).clearly_exceeds(last)
    assert not Estimate.mean_of(difficulty + noise + 0.99 * margin).clearly_exceeds(last)
    assert not Estimate.mean_of(np.full(3, 9.0)).clearly_exceeds(Estimate.mean_of(np.zeros(3)))


def test_likeness_goes_from_the_inputs_to_real_images():
    random = torch.Generator().manual_seed(0)
    inputs, reals, others = torch.randn(3, 20, 64, generator=random) * 0.2
    inputs += 1
    assert likeness_of(inputs, inputs, reals).value == 0
    assert 0.5 < likeness_of(inputs - 0.5, inputs, reals).value < 0.95
    assert likeness_of(others, inputs, reals).value == pytest.approx(1, abs=0.01)


def test_a_tint_and_a_lost_layout_both_count_against_what_was_kept():
    images = torch.from_numpy(np.stack([*map(photo, range(5))])).permute(0, 3, 1, 2) / 127.5 - 1
    source = Shown(images, torch.ones(5, 1, 40, 40, dtype=torch.bool))
    assert kept_of(images, source).value == pytest.approx(1)
    assert kept_of(images + 0.06, source).value == pytest.approx(0.75, abs=0.001)
    assert kept_of(images.roll(1, 0), source).value < 0.3


@pytest.mark.parametrize("batch_size", [1, 2, 8])
@pytest.mark.parametrize("steps", [400, 777, 1800, 10_000, 10**6])
def test_a_tenth_as_many_crops_are_scored_as_trained_on(steps, batch_size):
    scorings = -(-steps // scoring_interval(steps, batch_size))
    assert scorings <= 10 and (scorings + 1) * CROPS <= steps * batch_size / 10
