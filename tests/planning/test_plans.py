"""A plan is printed, stored and followed."""

import json
import tomllib

import pytest
import torch
from helpers import OF_TWO_SIDES, STYLED, TINY, flags, planned, train

import ponoms
from ponoms.methods import table
from ponoms.runs.plan_file import Plan


def test_a_dry_run_prints_the_table_of_the_run_and_writes_nothing(
    pairs, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr("ponoms.training.loop.TIMING_SECONDS", 0.01)
    command = ["train", pairs, *flags(TINY), "--steps", 2, "--out", tmp_path / "run"]
    *dry, time = (line.split() for line in cli(*command, "--dry-run").out.splitlines())
    assert time[:2] == ["expected", "time"]
    assert not [*tmp_path.iterdir()]
    assert [line.split() for line in cli(*command).out.splitlines()][: len(dry)] == dry
    assert ponoms.plan(TINY | {"data": pairs, "minutes": 3})["expected time"].value == "3 minutes"


def test_the_plan_is_stored_with_its_circumstances(twin_run):
    stored = json.loads((twin_run / "ms/plan.json").read_text())
    assert (stored["format_version"], stored["versions"]["torch"]) == (1, torch.__version__)
    assert (stored["images"]["training_inputs"], stored["images"]["held_out_targets"]) == (8, 4)
    assert "CPU" in stored["machine"]
    assert {"name": "flips", "value": "horizontal", "flag": "flips"}.items() <= next(
        x for x in stored["decisions"] if x["name"] == "flips"
    ).items()


def test_resuming_follows_the_stored_plan_and_shows_edits(pairs, tmp_path, cli, monkeypatch):
    run = train(pairs, tmp_path / "run")
    config = run / "config.toml"
    config.write_text(config.read_text().replace('"horizontal"', '"none"'))
    monkeypatch.setattr("ponoms.planning.resuming.make_plan", None)
    assert cli("resume", run, "--steps", 3).status == 0
    plan = Plan.read(run / "plan.json")
    assert (plan["flips"].value, plan["length"].value) == ("none", "3 steps")
    (run / "plan.json").write_text('{"format_version": 99}')
    assert "newer format" in cli("resume", run).err


def test_a_regression_run_states_no_setting_of_an_adversary(pairs, tmp_path, cli):
    settings = {"method": "regression", "recipe": "quick", "encoder": "scratch", "norm": "batch"}
    run = train(pairs, tmp_path / "run", **settings)
    assert cli("resume", run, "--steps", 3).status == 0
    stored = tomllib.loads((run / "config.toml").read_text())
    assert not stored.keys() & {"norm", "muon_discriminators", "critic", "dino_size"}
    assert {"lr", "seed", "ema"} <= stored.keys()
    assert "dice" not in stored["loss_weights"]


@pytest.mark.parametrize("method", OF_TWO_SIDES)
def test_no_setting_that_is_left_out_is_a_recipes_choice_that_counts(method, pairs):
    """What a recipe sets is stated, unless the method names it as unused."""
    size = {"size": 64} if method in STYLED else {}
    config = planned({"data": pairs, "method": method, "device": "cpu"} | size).config
    left_out = table.METHODS[method].defaults(config).keys() - config.given().keys()
    assert left_out <= {"encoder"}
