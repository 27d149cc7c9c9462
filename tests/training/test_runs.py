import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
import tomllib
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from helpers import (
    OF_TWO_SIDES,
    STYLED,
    TINY,
    assert_identical,
    at_step,
    batch_for,
    flags,
    loss_rows,
    make_learner,
    photo,
    refused,
    save,
    single_threaded,
    state,
    train,
)
from PIL import Image

import ponoms
from ponoms.methods.pix2pix import Pix2Pix
from ponoms.networks.dino import REPOSITORY
from ponoms.runs.claims import claimed
from ponoms.runs.log import read_log
from ponoms.runs.models import read_model
from ponoms.runs.run import Run
from ponoms.training.optimisers import rate_factor
from ponoms.training.saving import Save
from ponoms.training.step import Acceleration, Step

STATEFUL = {"dropout": True, "ema": 0.9, "diff_augment": True, "norm": "bcn"}


def config_of(run):
    return tomllib.loads((run / "config.toml").read_text())


def losses_of(run):
    return [{k: v for k, v in row.items() if k != "seconds"} for row in read_log(run)]


def test_a_run_holds_its_files_and_has_learnt(twin_run):
    for twin in ("none", "ms"):
        run = twin_run / twin
        assert config_of(run)["shortcut"] == twin
        assert read_model(run / "model.safetensors").spec.architecture.shortcut == twin
        first, last = loss_rows(run)
        assert (last["step"], last["images"]) == (20, 20)
        assert last["l1"] < first["l1"]
        for picture in ("losses.png", "previews/step-0000020.png"):
            assert np.asarray(Image.open(run / picture)).std() > 10


@pytest.mark.parametrize(
    ("method", "shortcut"), [*((method, "ms") for method in OF_TWO_SIDES), ("pix2pix", "dms")]
)
def test_twins_start_equal(method, shortcut):
    without, with_ = (make_learner(method, shortcut=s).state_dict() for s in ("none", shortcut))
    assert_identical(without, {key: with_[key] for key in without})
    assert all(".dms." in key or "moment_conv" in key for key in with_.keys() - without.keys())


def test_pono_ms_is_the_only_difference_between_twins(pairs, tmp_path, monkeypatch):
    settings = STATEFUL | {
        "method": "cyclegan",
        "twin": True,
        "steps": 4,
        "batch_size": 25,
        "size": 16,
    }
    real = train(pairs, tmp_path / "real", **settings)
    assert losses_of(real / "none") != losses_of(real / "ms")
    monkeypatch.setattr("ponoms.layers.positional.pono", lambda x, eps: (x, 0.0, 1.0))
    disabled = train(pairs, tmp_path / "disabled", **settings)
    assert_identical(state(disabled / "none"), state(disabled / "ms"))


def test_neither_a_twin_nor_the_workers_change_a_run_but_the_seed_does(pairs, tmp_path, twin_run):
    assert_identical(
        state(train(pairs, tmp_path / "a", steps=20, lr=2e-3, workers=3)), state(twin_run / "ms")
    )
    seeds = train(pairs, tmp_path / "b", seeds=2, seed=5)
    assert losses_of(seeds / "seed-5") != losses_of(seeds / "seed-6")


SIGNALS = [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGINT)]


@pytest.mark.skipif(os.name == "nt", reason="os.kill ends a process there")
@pytest.mark.parametrize(("method", "number"), list(zip(OF_TWO_SIDES, cycle(SIGNALS))))
def test_a_signal_saves_and_resuming_is_exact(pairs, tmp_path, cli, monkeypatch, method, number):
    sizes = {"size": 64, "blocks": 2} if method in STYLED else {"size": 16, "batch_size": 25}
    settings = TINY | {"method": method, "steps": 5, "ema": 0.9, "norm": "bcn"} | sizes
    augment = "--max-shift=2" if method == "regression" else "--diff-augment"
    command = ["train", pairs, *flags(settings), "--dropout", augment, "--out"]
    assert cli(*command, tmp_path / "whole").status == 0
    at_step(monkeypatch, 3, lambda _: os.kill(os.getpid(), number))
    before = signal.signal(number, signal.default_int_handler)  # nohup ignores a hang-up
    stopped = cli(*command, tmp_path / "cut")
    signal.signal(number, before)
    assert stopped.status == 128 + number
    assert "ponoms resume" in stopped.err
    assert Run.open(tmp_path / "cut").progress().spec.step == 3
    assert cli("resume", tmp_path / "cut").status == 0
    assert_identical(state(tmp_path / "cut"), state(tmp_path / "whole"))


def test_resuming_after_kill_9_is_exact(pairs, tmp_path, cli):
    settings = TINY | {"steps": 20, "save_every": 5, "ema": 0.9}
    run = tmp_path / "killed"
    command = [sys.executable, "-m", "ponoms", "train", pairs, "--twin", "--out", run]
    with subprocess.Popen([*command, *flags(settings)], env=single_threaded()) as process:
        while process.poll() is None and not (run / "none/state.safetensors").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with (run / "ms/log.jsonl").open("a") as log:
        log.write('{"step": 3')
    (run / "ms/.ponoms-cut.part").touch()
    assert cli("resume", run).status == 0
    whole = train(pairs, tmp_path / "whole", twin=True, **settings)
    for twin in ("none", "ms"):
        assert_identical(state(run / twin), state(whole / twin))
        assert losses_of(run / twin) == losses_of(whole / twin)
    assert not list(run.rglob("*.part"))


def test_a_full_disk_keeps_the_last_save(pairs, tmp_path, cli, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(twin):
        twin.saver.finish()
        patch.setattr(Path, "write_bytes", write_half)

    with monkeypatch.context() as patch:
        at_step(patch, 4, fill_the_disk)
        with refused(r"full.*: No space left.*ponoms resume"):
            train(pairs, tmp_path / "full", steps=4, save_every=2)
    assert read_model(tmp_path / "full/model.safetensors").spec.step == 2
    assert cli("resume", tmp_path / "full").status == 0
    assert_identical(state(tmp_path / "full"), state(train(pairs, tmp_path / "whole", steps=4)))


@pytest.mark.parametrize(("poisoned_at", "kind"), [(3, "loss"), (4, "weight")])
def test_non_finite_numbers_stop_the_run_and_keep_the_last_save(
    pairs, tmp_path, monkeypatch, poisoned_at, kind
):
    at_step(
        monkeypatch,
        poisoned_at,
        lambda t: next(t.learner.method.parameters()).data.fill_(torch.nan),
    )
    with refused(f"{kind} is not finite at step 4.*step 2 is kept"):
        train(pairs, tmp_path, steps=6, save_every=2)
    assert all(tensor.isfinite().all() for tensor in state(tmp_path).values())
    assert read_model(tmp_path / "model.safetensors").spec.step == 2


def test_running_out_of_memory_names_the_flags(pairs, tmp_path, monkeypatch):
    def too_large(*arguments):
        raise torch.OutOfMemoryError("CUDA")

    monkeypatch.setattr(Pix2Pix, "step", too_large)
    with refused("--batch-size, --size or --width"):
        train(pairs, tmp_path)


def test_nothing_that_exists_is_overwritten(pairs, twin_run, cli):
    with refused("ponoms resume"):
        train(pairs, twin_run)
    with refused("not an empty folder"):
        train(pairs, pairs)
    with claimed(twin_run / "ms"):
        assert "Another process" in cli("resume", twin_run).err


def test_lengths_become_steps_and_runs_extend(pairs, tmp_path, cli, monkeypatch):
    run = train(pairs, tmp_path / "run", epochs=1, batch_size=2, twin=True)
    assert config_of(run / "ms")["steps"] == 4
    assert cli("resume", run, "--epochs", 2).status == 0
    assert [(row["step"], row["lr"]) for row in loss_rows(run / "none")] == [(4, 1e-4), (8, 5e-5)]
    assert "has reached step 8" in cli("resume", run, "--steps", 5).err
    assert config_of(run)["steps"] == 8

    monkeypatch.setattr("ponoms.training.loop.TIMING_SECONDS", 0.05)
    timed = train(pairs, tmp_path / "timed", minutes=0.003, twin=True)
    steps = config_of(timed)["steps"]
    assert "minutes" not in config_of(timed)
    assert_identical(state(timed / "ms"), state(train(pairs, tmp_path / "counted", steps=steps)))


@pytest.mark.parametrize(("steps", "estimates"), [(1, 0), (3, 1)])
def test_the_time_is_estimated_once_if_any_is_left(
    pairs, tmp_path, monkeypatch, caplog, steps, estimates
):
    monkeypatch.setattr("ponoms.training.loop.TIMING_SECONDS", 0)
    caplog.set_level("INFO", "ponoms")
    train(pairs, tmp_path / "run", steps=steps)
    assert caplog.text.count("Expect about") == estimates


def test_the_rate_falls_over_the_second_half():
    assert [rate_factor(step, 8) for step in range(8)] == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_the_model_holds_the_moving_average():
    learner, key = make_learner("pix2pix", ema=0.6), "a_to_b.head.conv.weight"
    live, expected = learner.method.generators.state_dict()[key], 0
    for number, decay in ((0, 0), (10, 0.5), (90, 0.6)):
        learner.begin_step(number, 1000)
        Step(learner, Acceleration())(*batch_for(learner))
        expected = decay * expected + (1 - decay) * live
    torch.testing.assert_close(learner.model(0).tensors[key], expected, rtol=0, atol=1e-7)
    assert (expected - live).abs().max() > 1e-5


def test_missing_weights_stop_the_fast_recipe_before_it_starts(pairs, tmp_path, offline):
    with refused(r"--dino-weights.*--recipe paper"):
        train(pairs, tmp_path / "run", recipe="fast")
    assert not (tmp_path / "run").exists()


def test_the_fast_recipe_takes_a_local_file_and_grey_and_many_bands(tmp_path, hub, request, caplog):
    torch.save(hub(REPOSITORY), tmp_path / "dino.pt")
    request.getfixturevalue("offline")
    (tmp_path / "B").mkdir()
    for number in range(2):
        save(tmp_path / f"A/{number}.png", photo(number, bands=1).astype(np.uint16) * 16)
        bands = photo(number, bands=5).astype(np.float32) + 1000
        tifffile.imwrite(tmp_path / f"B/{number}.tif", bands, planarconfig="contig", photometric=1)
    run = train(
        tmp_path, tmp_path / "run", recipe="fast", size=16, dino_weights=tmp_path / "dino.pt"
    )
    assert "averaged in three groups" in caplog.text
    assert {"critic", "cycle"} <= read_log(run)[0].keys()
    assert "identity" not in read_log(run)[0]
    assert ponoms.load(run).translate(bands, reverse=True).shape == (40, 40, 1)


def test_tensorboard_and_scores_follow_the_run(pairs, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train(pairs, tmp_path / "run", steps=4, save_every=2, tensorboard=True, score="l1,psnr")
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("val_l1")] == [2, 4]
    assert (
        json.loads((run / "scores.json").read_text())["scores"]["l1"] == read_log(run)[-1]["val_l1"]
    )
    assert_identical(state(run), state(train(pairs, tmp_path / "unscored", steps=4)))


def test_a_slow_run_is_pointed_to_quick(pairs, tmp_path, cli, monkeypatch):
    for name in ("TIMING_SECONDS", "LONG_SECONDS"):
        monkeypatch.setattr(f"ponoms.training.loop.{name}", 0)
    result = cli("train", pairs, "--out", tmp_path / "run", "--steps", 2, *flags(TINY))
    assert "try --recipe quick" in result.out


def test_resuming_takes_an_edited_rate_and_loss_weight(pairs, tmp_path, cli):
    for name, edit in (("kept", {}), ("edited", {"l1 = 100.0": "l1 = 0.0"})):
        config = train(pairs, tmp_path / name, twin=True) / "config.toml"
        text = config.read_text()
        for old, new in (edit | {"lr = 0.0002": "lr = 0.001"}).items():
            assert old in text
            text = text.replace(old, new)
        config.write_text(text)
        assert cli("resume", tmp_path / name, "--steps", 3).status == 0
    for twin in ("none", "ms"):
        kept, edited = (tmp_path / name / twin for name in ("kept", "edited"))
        assert read_log(edited)[-1]["lr"] == pytest.approx(0.001 * rate_factor(2, 3))
        before, after = state(kept), state(edited)
        assert any(not torch.equal(before[key], after[key]) for key in before)


def test_training_goes_on_while_a_save_is_written_and_the_save_is_of_its_own_step(
    pairs, tmp_path, monkeypatch
):
    moved_on, write, written = threading.Event(), Save.write, {}

    def write_late(save, run):
        assert moved_on.wait(60)
        write(save, run)
        written[save.state.progress.spec.step] = state(run.folder)

    short = state(train(pairs, tmp_path / "short", steps=2))  # at the same rate so far
    monkeypatch.setattr(Save, "write", write_late)
    at_step(monkeypatch, 3, lambda _: moved_on.set())
    train(pairs, tmp_path / "run", steps=4, save_every=2)
    assert_identical(written[2], short)


@pytest.mark.parametrize(("fewest_seconds", "saves"), [(0, [2, 4, 5]), (3600, [5])])
def test_automatic_saves_are_spaced_by_time(pairs, tmp_path, monkeypatch, fewest_seconds, saves):
    monkeypatch.setattr("ponoms.training.loop.FEWEST_STEPS_UNSAVED", 2)
    monkeypatch.setattr("ponoms.training.loop.FEWEST_SECONDS_UNSAVED", fewest_seconds)
    previews = (train(pairs, tmp_path, steps=5) / "previews").iterdir()
    assert sorted(int(path.stem[5:]) for path in previews) == saves
