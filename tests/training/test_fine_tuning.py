import pytest
import torch
from helpers import (
    SHARED,
    assert_identical,
    grey_levels_apart,
    model_file,
    needs_shared,
    photo,
    random_model,
    refused,
    save,
    state,
    train,
)

import ponoms
from ponoms.networks.colour import with_bands
from ponoms.networks.generators import make_generator
from ponoms.networks.rebanding import band_mixer, load_with_other_bands
from ponoms.runs.models import read_model
from ponoms.runs.run import Run
from ponoms.training.learner import warm_up_factor

STILL = {"recipe": "paper", "steps": 1, "lr": 1e-9}


@pytest.fixture
def tuned(pairs, tmp_path):
    """With a rate so small that the run ends where it started."""

    def run(init, name="tuned", **settings):
        return ponoms.train(
            {"data": pairs, "out": tmp_path / name, "init": init} | STILL | settings
        )

    return run


def weights(run):
    return read_model(run / "model.safetensors").tensors


def discriminator(run):
    return state(run)["method.adversaries.b.discriminator.layers.0.weight"]


def test_each_twin_starts_from_its_namesake_with_its_discriminator(twin_run, tuned):
    run = tuned(twin_run, twin=True, ema=0.9)
    for twin in ("none", "ms"):
        torch.testing.assert_close(weights(run / twin), weights(twin_run / twin))
        torch.testing.assert_close(discriminator(run / twin), discriminator(twin_run / twin))
    config = Run.open(run).config
    assert (config.width, config.blocks, config.size, config.warm_up) == (4, 1, 32, 0)


def test_a_shipped_name_brings_its_architecture_and_what_it_was_trained_against(tuned, caplog):
    run = tuned("facades/none", size=32)
    before, after = (
        ponoms.load(model).translate(photo(), own_size=True) for model in ("facades/none", run)
    )
    assert grey_levels_apart(before, after) <= 1
    assert read_model(run / "model.safetensors").spec.trained_against == ("dino",)
    assert "trained with `direction='BtoA'`" in caplog.text


@needs_shared
@pytest.mark.parametrize("name", ["resnet9_pono_dms", "unet256_batch_dropout"])
def test_a_reference_checkpoint_can_be_the_start(tuned, name):
    start = SHARED / f"reference/{name}.pth"
    before, after = (
        ponoms.load(model).translate(photo(), own_size=True) for model in (start, tuned(start))
    )
    assert grey_levels_apart(before, after) <= 1


def test_the_generators_wait_for_fresh_discriminators(twin_run, tuned, tmp_path):
    start = tmp_path / "alone.safetensors"
    read_model(twin_run / "ms/model.safetensors").save(start)
    run = tuned(start, steps=20, lr=1e-3, keep_every=1)
    first, second, third = (read_model(p).tensors for p in sorted(run.glob("checkpoints/*"))[:3])
    assert_identical(first, weights(twin_run / "ms"))
    assert_identical(second, first)
    assert any(not torch.equal(third[key], first[key]) for key in first)
    assert [warm_up_factor(step, 3) for step in range(8)] == [0, 0, 0, 0.25, 0.5, 0.75, 1, 1]


def test_a_tuned_run_resumes_without_its_start(tuned, tmp_path, cli):
    start = model_file(tmp_path / "start.safetensors", "unet", spec={"size": 32})
    whole, halted = (tuned(start, str(n), steps=n, lr=1e-3) for n in (4, 2))
    start.unlink()
    assert cli("resume", halted, "--steps", 4).status == 0
    assert_identical(state(halted), state(whole))


def test_a_one_way_model_starts_both_ways_of_a_cyclegan_on_other_bands(twin_run, tuned, tmp_path):
    for number in range(2):
        save(tmp_path / f"data/A/a{number}.png", photo(number, bands=1))
        save(tmp_path / f"data/B/b{number + 5}.png", photo(number))
    model, start = ponoms.load(tuned(twin_run, data=tmp_path / "data")), ponoms.load(twin_run)
    grey = photo(bands=1)
    assert grey_levels_apart(model.translate(grey), start.translate(grey)) <= 1
    back = model.translate(photo(), reverse=True)
    assert back.shape == (40, 40, 1)
    assert (
        torch.corrcoef(
            torch.tensor([back.ravel().tolist(), start.translate(photo()).mean(2).ravel().tolist()])
        )[0, 1]
        > 0.9
    )


@pytest.mark.parametrize("bands", [(1, 5), (5, 1)])
@pytest.mark.parametrize("kind", ["resnet", "unet", "light", "munit", "drit"])
def test_other_bands_act_like_mixing_before_and_after(kind, bands, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "tanh", lambda x: x)
    monkeypatch.setattr(torch.Tensor, "clamp", lambda x, *_: x)
    model = random_model(kind)
    new = make_generator(model.spec.architecture, *bands).eval()
    load_with_other_bands(new, model.of_way(False), band_mixer(3, bands[1]))
    x, style = torch.rand(1, bands[0], 32, 32), [torch.ones(1, 8)] * model.spec.styled
    expected = with_bands(model.generator()(with_bands(x, 3), *style), bands[1])
    torch.testing.assert_close(new(x, *style), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("start", "settings", "message"),
    [
        ("ms", {"width": 8}, "--width 8 contradicts --init .* whose width is 4"),
        ("ms", {"generator": "unet"}, "--generator unet contradicts"),
        ("ms", {"norm": "batch"}, "--norm batch contradicts"),
        ("ms", {"shortcut": "dms"}, "no model with --shortcut dms, only with ms"),
        ("ms", {"twin": True}, "name the folder that holds both"),
        ("ms", {"method": "munit", "size": 64}, "munit cannot start from a pix2pix model"),
        ("nowhere", {}, "does not exist"),
    ],
)
def test_what_contradicts_the_model_is_refused(twin_run, tuned, tmp_path, start, settings, message):
    with refused(message):
        tuned(twin_run / start, **settings)
    assert not (tmp_path / "tuned").exists()


def test_a_styled_model_brings_its_method(pairs, tuned, tmp_path):
    start = train(pairs, tmp_path / "start", method="drit", size=64, steps=1)
    torch.testing.assert_close(weights(tuned(start)), weights(start))
    with refused("--method cut contradicts"):
        tuned(start, "other", method="cut")
