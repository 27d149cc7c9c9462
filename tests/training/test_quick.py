from itertools import count

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import (
    CPU,
    STYLED,
    assert_identical,
    at_step,
    batch_for,
    loss_rows,
    make_learner,
    photo,
    photos_for,
    planned,
    random_frozen_networks,
    refused,
    save,
    state,
    train,
)

import ponoms
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.networks import dino, light_encoder
from ponoms.planning.completion import complete
from ponoms.runs.models import read_model
from ponoms.settings.training import TrainConfig
from ponoms.training.acceleration import choose_acceleration
from ponoms.training.copying import in_palette

SMALL = {"recipe": "quick", "size": 32, "width": 8, "dino_size": 28, "device": "cpu", "steps": 2}


@pytest.fixture
def quick(hub, pairs, tmp_path):
    hub(dino.REPOSITORY)
    hub(light_encoder.REPOSITORY)
    return lambda name, **more: ponoms.train({"data": pairs, "out": tmp_path / name} | SMALL | more)


def completed(method, **settings):
    return complete(TrainConfig.checked(settings | {"method": method}))


def test_quick_is_light_and_takes_ten_minutes_unless_told_otherwise():
    config = completed("cut", recipe="quick")
    assert (config.generator, config.encoder, config.minutes) == ("light", "imagenet", 10)
    other = completed("cut", recipe="quick", generator="resnet", steps=5)
    assert (other.width, other.blocks, other.encoder, other.minutes) == (24, 3, "scratch", None)


def test_the_other_recipes_keep_their_generator_and_paper_downloads_nothing():
    assert (completed("cyclegan").generator, completed("cyclegan").content) == ("resnet", "none")
    assert completed("pix2pix", generator="light").encoder == "imagenet"
    paper = completed("cut", recipe="paper", generator="light")
    assert (paper.encoder, paper.content, paper.trained_against) == ("scratch", "nce", ())


@pytest.mark.parametrize(("recipe", "method"), [("quick", "cut"), ("fast", "cyclegan")])
def test_the_method_for_unpaired_folders(tmp_path, recipe, method):
    for name in ("trainA/a", "trainA/b", "trainB/c", "trainB/d"):
        save(tmp_path / f"{name}.png", photo(ord(name[-1])))
    assert planned({"data": tmp_path, "recipe": recipe})[0].method == method


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("munit", {"generator": "light"}, "--method munit"),
        ("cut", {"recipe": "quick", "shortcut": "dms"}, "light takes --shortcut none or ms"),
        ("cut", {"recipe": "quick", "size": 100}, "multiple of 16"),
        ("cut", {"content": "none"}, "takes --content nce or self_similarity"),
        ("pix2pix", {"content": "nce"}, "takes --content none"),
        ("pix2pix", {"encoder": "imagenet"}, "only with --generator light"),
    ],
)
def test_what_does_not_go_together_is_refused(method, settings, message):
    with refused(message):
        completed(method, **settings)


def test_only_quick_takes_bfloat16_on_a_processor_that_has_it(monkeypatch):
    def takes(has, **settings):
        monkeypatch.setattr("ponoms.training.acceleration.has_bfloat16", lambda _: has)
        return choose_acceleration(completed("cut", **settings), CPU).bf16

    assert takes(True, recipe="quick")
    assert not takes(False, recipe="quick")
    assert not takes(True, recipe="quick", bf16=False)
    assert not takes(True)


@pytest.mark.parametrize(("method", "real_views"), [("pix2pix", 1), ("cut", 2)])
def test_twins_share_views_of_real_images_and_each_ends_as_it_would_alone(
    quick, monkeypatch, method, real_views
):
    alone, looks, forward = quick("alone", method=method), [], dino.Dino.forward
    monkeypatch.setattr(dino.Dino, "forward", lambda d, x: looks.append(x) or forward(d, x))
    monkeypatch.setattr("ponoms.training.live_run.LiveRun.score_crops", lambda *_: None)
    twins = quick("twins", method=method, twin=True)
    assert sum(not images.requires_grad for images in looks) == SMALL["steps"] * real_views
    assert_identical(state(twins / "ms"), state(alone))


@pytest.mark.parametrize("bf16", [False, True])
def test_resuming_is_exact(quick, cli, monkeypatch, bf16):
    monkeypatch.setattr("ponoms.training.acceleration.has_bfloat16", lambda _: bf16)
    whole = quick("whole", method="cut", steps=4)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        at_step(patch, 2, lambda _: 1 / 0)
        quick("halted", method="cut", steps=4)
    assert cli("resume", whole.with_name("halted")).status == 0
    assert_identical(state(whole.with_name("halted")), state(whole))


@pytest.mark.parametrize("method", ["cyclegan", "drit"])
def test_generators_that_draw_from_scratch_start_as_copiers(method):
    def errors(steps):
        settings = {"width": 8, "blocks": 1, "optimizer": "muon", "head_rate": 0.15}
        learner = make_learner(method, copying_steps=steps, **settings)
        learner.start_from(photos_for(learner, 1) for _ in count())
        seen = photos_for(learner, 1)[0]
        style = [torch.zeros(len(seen), 8)] if method in STYLED else []
        wanted = in_palette(seen, *style) if style else seen
        return [(g(seen, *style) - wanted).abs().mean().item() for g in learner.averaged.values()]

    assert max(errors(25)) < min(errors(0)) / 2


def test_a_palette_sets_each_bands_mean_and_spread():
    image = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1
    style = torch.tensor([[1.0, 1, 0, -1, -1, 2, 0, 0]])
    spread, mean = torch.std_mean(in_palette(image, style)[0], (1, 2))
    assert mean.tolist() == pytest.approx([0.3, 0.2, 0.1], abs=1e-4)
    assert spread.tolist() == pytest.approx(0.35 * np.exp([0.1, -0.2, -0.2]), rel=0.02)


def test_the_head_rate_slows_only_what_muon_leaves_to_adam():
    def rates(optimizer):
        learner = make_learner("pix2pix", width=8, optimizer=optimizer, lr=1, head_rate=0.25)
        learner.begin_step(0, 10)
        return {k: x.param_groups[0]["lr"] for k, x in learner.optimisers["generators"].items()}

    assert (rates("muon"), rates("adam")) == ({"adam": 0.25, "muon": 1}, {"adam": 1})


def test_copying_takes_sides_with_different_bands():
    learner = make_learner("cyclegan", bands=(1, 3), copying_steps=2)
    before = learner.snapshot()
    learner.start_from(batch_for(learner, seed) for seed in count())
    for way in ("a_to_b", "b_to_a"):
        key = f"method.generators.{way}.stem.conv.weight"
        assert not torch.equal(learner.state_dict()[key], before[key])


def test_copying_leaves_the_frozen_encoder_alone(quick):
    copied, plain = (state(quick(f"{n}", method="pix2pix", copying_steps=n)) for n in (2, 0))
    moved = [key for key in plain if not torch.equal(copied[key], plain[key])]
    assert moved
    assert not [key for key in moved if ".encoder." in key]


def test_regression_cannot_start_as_a_copier():
    with refused("drop --copying-steps"):
        completed("regression", copying_steps=2)


def test_only_unpaired_quick_runs_from_scratch_copy_first():
    steps = {
        (method, generator): completed(method, recipe="quick", generator=generator).copying_steps
        for method in ("cyclegan", "pix2pix")
        for generator in ("light", "resnet")
    }
    assert [key for key in steps if steps[key]] == [("cyclegan", "resnet")]
    assert completed("munit", recipe="quick").copying_steps > completed("munit").copying_steps == 0


@pytest.mark.parametrize("method", STYLED)
def test_methods_with_styles_have_a_quick_recipe(quick, method):
    run = quick("run", method=method, size=64, width=4, blocks=1, copying_steps=1)
    assert {"self_similarity", "sameness", "critic"} <= loss_rows(run)[-1].keys()


def test_the_encoder_stays_frozen_and_the_model_file_holds_it(quick, hub, request, cli, tmp_path):
    run, weights = quick("run"), light_encoder.imagenet_encoder(hub(light_encoder.REPOSITORY))
    request.getfixturevalue("offline")
    assert_identical(
        read_model(run / "model.safetensors").generator().encoder.state_dict(), weights
    )
    assert ponoms.load(run).translate(photo(height=37)).shape == (37, 40, 3)
    image = save(tmp_path / "image.png", photo(height=64, width=64))
    assert cli("moments", image, "--model", run, "--out", tmp_path / "moments.png").status == 0


def test_missing_and_wrong_encoder_weights_are_named(pairs, tmp_path, offline):
    settings = {"data": pairs, "out": tmp_path / "run", "recipe": "paper", "generator": "light"}
    with refused(r"--resnet18-weights.*--encoder scratch"):
        ponoms.train(settings | {"encoder": "imagenet"})
    wrong = tmp_path / "wrong.safetensors"
    safetensors.torch.save_file({"conv1.weight": torch.ones(1)}, wrong)
    with refused("--resnet18-weights does not hold"):
        ponoms.train(settings | {"encoder": "imagenet", "resnet18_weights": wrong})
    assert not (tmp_path / "run").exists()


def test_a_run_resumes_without_a_term_that_is_newer_than_it(pairs, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(FrozenNetworks, "for_recipe", lambda *_, **__: random_frozen_networks())
    with monkeypatch.context() as patch:
        older = {"self_similarity": 20.0, "pixel": 0.7}
        patch.setattr("ponoms.methods.cut.self_similarity_weights", lambda _: older)
        run = train(pairs, tmp_path / "run", method="cut", content="self_similarity")
    assert cli("resume", run, "--steps", 3).status == 0
    assert "changed_area" not in (run / "config.toml").read_text()
