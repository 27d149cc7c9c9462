import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ROOT, TINY, assert_identical, flags, photo, save, single_threaded, state, train

import ponoms
from ponoms import PonomsError
from ponoms.runs.models import find_models, read_model
from ponoms.runs.run import Run
from ponoms.training.live_run import LiveRun


@pytest.fixture
def run(twin_run, tmp_path):
    return shutil.copytree(twin_run, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(run, old, new):
    text = (run / "config.toml").read_text()
    assert old in text
    (run / "config.toml").write_text(text.replace(old, new))


def after_step(monkeypatch, number, action):
    step = LiveRun.step
    monkeypatch.setattr(
        LiveRun, "step", lambda live, *a: step(live, *a) or (live.steps_done == number and action())
    )


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_without_its_state_a_run_is_refused_and_init_is_offered(run, cli, harm):
    harm(run / "ms/state.safetensors")
    before, result = contents(run), cli("resume", run, "--steps", 30)
    assert result.status == 1
    assert f"--init {run / 'ms'}" in result.err
    assert contents(run) == before


@pytest.mark.parametrize(
    ("place", "old", "new", "named"),
    [
        ("ms", 'shortcut = "ms"', 'shortcut = "none"', "`shortcut` cannot change"),
        ("", 'shortcut = "ms"', 'shortcut = "dms"', "`shortcut`"),
        ("", 'norm = "instance"', 'norm = "none"', "`norm` cannot change"),
        ("", 'direction = "AtoB"', 'direction = "BtoA"', "`direction` cannot change"),
        ("", "seed = 0", "seed = 1", "`seed` cannot change"),
        ("", "seed = 0", "seed = 0\nrange_a = [0, 100]", "`range_a` cannot change"),
        ("", 'optimizer = "adam"', 'optimizer = "muon"', "`optimizer` cannot change"),
        ("", "twin = true", "twin = false", "`twin`"),
        ("", "seeds = 1", "seeds = 2", "`seeds`"),
    ],
)
def test_an_edit_that_would_relabel_a_run_is_refused_by_name(run, cli, place, old, new, named):
    edit(run / place, old, new)
    before, result = contents(run), cli("resume", run / place, "--steps", 30)
    assert named in result.err
    assert contents(run) == before


def test_a_version_1_run_refuses_such_an_edit_too(tmp_path, cli):
    run = shutil.copytree(ROOT / "tests/formats/v1/muon-run", tmp_path / "run")
    edit(run, 'direction = "AtoB"', 'direction = "BtoA"')
    assert "`direction` cannot change" in cli("resume", run).err


@pytest.mark.parametrize(
    "harm", [lambda b: b[:-9], lambda b: b[:-999] + bytes(999), None], ids=["cut", "zeros", "gone"]
)
def test_a_broken_model_is_rewritten_from_the_state(run, cli, harm):
    path = run / "none/model.safetensors"
    expected = read_model(path)
    path.write_bytes(harm(path.read_bytes())) if harm else path.unlink()
    result = cli("resume", run)
    assert (result.status, result.err.count("rewritten")) == (0, 1)
    assert read_model(path).spec == expected.spec
    assert_identical(read_model(path).tensors, expected.tensors)


def test_a_finished_run_says_at_what_rate_it_goes_on(run, cli):
    assert "Nothing is left to do" in cli("resume", run).out
    assert "at a rate of 0.0008 (of 0.002 at first)" in cli("resume", run, "--steps", 25).out
    assert Run.open(run / "ms").log()[-1]["step"] == 25


def test_a_slip_in_the_config_does_not_put_the_twins_out_of_use(run):
    edit(run, "seed = 0", "seed = ")
    (siblings,) = find_models(run)
    assert [saved.shortcut for saved in siblings.models] == ["none", "ms"]


def test_files_that_go_mid_run_are_named_and_training_goes_on(pairs, tmp_path, monkeypatch, caplog):
    data = shutil.copytree(pairs, tmp_path / "data")
    after_step(
        monkeypatch, 1, lambda: [p.unlink() for p in (data / "train/3.png", *data.glob("val/*"))]
    )
    run = train(data, tmp_path / "run", steps=20, score="l1")
    assert caplog.text.count("train/3.png: No such file") == 1
    assert "goes unscored" in caplog.text
    assert read_model(run / "model.safetensors").spec.step == 20


@pytest.mark.parametrize("error", ["the disk is gone", "a bug"])
def test_any_error_saves_first(pairs, tmp_path, monkeypatch, cli, error):
    data = shutil.copytree(pairs, tmp_path / "data")
    with monkeypatch.context() as patch:
        after_step(patch, 2, lambda: 1 / 0 if error == "a bug" else shutil.rmtree(data))
        with pytest.raises((PonomsError, ZeroDivisionError)):
            train(data, tmp_path / "run", steps=4)
    assert read_model(tmp_path / "run/model.safetensors").spec.step == 2
    assert cli("resume", tmp_path / "run", "--data", pairs).status == 0
    assert_identical(state(tmp_path / "run"), state(train(pairs, tmp_path / "whole", steps=4)))


def test_a_closed_output_acts_as_sigterm(pairs, tmp_path):
    command = [sys.executable, "-m", "ponoms", "train", pairs, "--out", tmp_path, "--steps", "9999"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, *flags(TINY)], env=single_threaded(), **pipes) as process:
        while process.poll() is None and not Run(tmp_path, None).log():
            time.sleep(0.01)
        process.stdout.close()
    assert process.returncode == 128 + signal.SIGTERM
    assert 0 < Run.open(tmp_path).progress().spec.step < 9999


def test_resuming_on_other_data_prints_the_range_that_it_uses(tmp_path, cli):
    for name, gain in (("dim", 4), ("bright", 16)):
        for number in range(2):
            save(
                tmp_path / f"{name}/{number}.png", photo(number, 40, 80, 1).astype(np.uint16) * gain
            )
    run = train(tmp_path / "dim", tmp_path / "run")
    trained = read_model(run / "model.safetensors").spec.a
    result = cli("resume", run, "--data", tmp_path / "bright", "--steps", 3)
    assert trained.range_text in result.out
    assert "keeps its own range" in result.err
    assert read_model(run / "model.safetensors").spec.a == trained


def test_a_config_file_expands_home_and_explains_backslashes(pairs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "c.toml"
    common = f"data = '{pairs}'\nrecipe = 'paper'\nsize = 16\nwidth = 2\nsteps = 1\n"
    config.write_text(common + 'out = "~/runs/x"')
    assert ponoms.train(config) == tmp_path / "home/runs/x"
    assert ponoms.load("~/runs/x").translate(photo()).shape == (40, 40, 3)
    for path in (r"runs\test", r"C:\Users\me"):
        config.write_text(f'{common}out = "{path}"')
        with pytest.raises(PonomsError, match="a backslash starts an escape"):
            ponoms.train(config)
