"""The default path on a real GPU. `make gpu-figures` runs these; `--gpu cpu` tries them out."""

import math

import pytest
import torch
from helpers import (
    METHODS,
    grey_levels_apart,
    loss_rows,
    make_learner,
    photo,
    photos_for,
    random_model,
    state,
)

import ponoms
from ponoms.inference.translator import Translator
from ponoms.networks import dino, light_encoder
from ponoms.runs.log import read_log
from ponoms.training.acceleration import accelerated, choose_acceleration
from ponoms.training.world import joined_world

SMALL = {"size": 64, "width": 16, "blocks": 1}
RECIPES = [*((method, "fast") for method in METHODS), ("cut", "quick")]


@pytest.fixture
def gpu(request, hub):
    name = request.config.getoption("--gpu") or pytest.skip("needs --gpu cuda")
    hub(dino.REPOSITORY)
    hub(light_encoder.REPOSITORY)
    return name


def test_default_twins_train_stop_resume_and_translate(gpu, pairs, tmp_path, cli, caplog):
    settings = SMALL | {"data": pairs, "out": tmp_path, "device": gpu, "method": "cyclegan"}
    ponoms.train(settings | {"twin": True, "steps": 10, "compile": gpu != "cpu", "score": "l1"})
    assert cli("resume", tmp_path, "--steps", 20).status == 0
    assert "going on without" not in caplog.text
    for twin in (tmp_path / "none", tmp_path / "ms"):
        rows = [row for row in read_log(twin) if "critic" in row]
        assert rows[-1]["step"] == 20
        assert rows[-1]["cycle"] < rows[0]["cycle"]
        assert all(tensor.isfinite().all() for tensor in state(twin).values())
        here, on_cpu = (ponoms.load(twin, device=name).translate(photo()) for name in (gpu, "cpu"))
        assert grey_levels_apart(here, on_cpu) <= 2


def test_two_seeds_of_quick_run_for_a_time(gpu, pairs, tmp_path, caplog):
    settings = {"data": pairs, "out": tmp_path, "device": gpu, "recipe": "quick", "size": 64}
    ponoms.train(settings | {"seeds": 2, "minutes": 0.1})
    assert "going on without" not in caplog.text
    first, second = (loss_rows(tmp_path / f"seed-{seed}")[-1] for seed in (0, 1))
    assert first["step"] == second["step"]
    assert math.isfinite(first["l1"]) and first["l1"] != second["l1"]


@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_every_part_of_the_fast_step_agrees_with_the_plain_one(gpu, method, recipe):
    with joined_world(gpu) as world:
        learner = make_learner(method, world, recipe=recipe, **SMALL)
        wanted = choose_acceleration(learner.config.changed(compile=gpu != "cpu"), world.device)
        batches = [photos_for(learner, seed) for seed in (0, 1)]
        with accelerated([learner], wanted, batches, check=True) as fast:
            assert fast.faults == {}


@pytest.mark.parametrize("generator", ["resnet", "light", "munit"])
def test_whole_and_tiled_results_are_the_cpus(gpu, generator):
    model, image = random_model(generator), photo(height=150, width=90)
    expected = Translator(model, torch.device("cpu")).translate(image)
    for tile in (None, 64):
        found = Translator(model, torch.device(gpu)).translate(image, tile=tile)
        assert grey_levels_apart(found, expected) <= 2
