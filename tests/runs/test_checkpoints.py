import json
import shutil

import pytest
from helpers import assert_identical, joined_folder, photo, save, train

import ponoms
from ponoms.runs.log import read_log
from ponoms.runs.models import read_model
from ponoms.runs.scores import StoredScores
from ponoms.training.held_out_scorer import HeldOutScorer


@pytest.fixture(scope="module")
def kept(pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    return train(pairs, folder, twin=True, steps=4, keep_every=2, score="l1", lr=2e-3)


def test_a_checkpoint_is_the_model_of_its_step_and_serves_as_one(kept, pairs, tmp_path, cli):
    names = sorted(path.stem for path in kept.glob("ms/checkpoints/*"))
    assert names == ["best", "step-0000002", "step-0000004"]
    early = kept / "ms/checkpoints/step-0000002.safetensors"
    short = train(pairs, tmp_path / "short", steps=2, lr=2e-3)  # at the same rate so far
    assert_identical(read_model(early).tensors, read_model(short / "model.safetensors").tensors)
    image = save(tmp_path / "a.png", photo())
    assert cli("translate", early, image, "--out", tmp_path / "out").status == 0
    assert "Name one" in cli("translate", early.parent, image, "--out", tmp_path / "out").err
    assert "start afresh" in cli("train", pairs, "--init", early, "--out", tmp_path / "tuned",
                                 "--recipe", "paper", "--steps", 1).out  # fmt: skip


@pytest.mark.parametrize(("score", "step"), [("l1", 2), ("ssim", 3)])
def test_the_best_is_kept_across_a_resume(pairs, tmp_path, cli, monkeypatch, score, step):
    def scripted(scorer, model):
        value = {1: 0.5, 2: 0.1, 3: 0.9, 4: 0.3}[model.spec.step]
        return StoredScores({score: value}, model.spec.step, "", 1, None, "AtoB")

    monkeypatch.setattr(HeldOutScorer, "__call__", scripted)
    run = train(pairs, tmp_path, steps=3, save_every=1, score=score)
    assert cli("resume", run, "--steps", 4).status == 0
    assert read_model(run / "checkpoints/best.safetensors").spec.step == step
    assert ponoms.load(run).model.spec.step == step
    assert read_model(run / "checkpoints/last.safetensors").spec.step == 4


def test_scores_of_a_picked_checkpoint_say_so_wherever_it_is(kept, pairs, tmp_path, cli):
    copy = shutil.copy(kept / "ms/checkpoints/best.safetensors", tmp_path / "mine.safetensors")
    result = cli(
        "evaluate", copy, pairs, "--metrics", "l1", "--resize", 32, "--json", tmp_path / "s"
    )
    best = min(row["val_l1"] for row in read_log(kept / "ms") if "val_l1" in row)
    assert "Picked: step" in result.out
    assert json.loads((tmp_path / "s").read_text()).items() >= {"l1": best, "picked": 1}.items()


def test_compare_keeps_to_last_weights_unless_asked(kept, twin_run, tmp_path, cli):
    run, report = shutil.copytree(kept, tmp_path / "run"), tmp_path / "report.html"
    command = ["--metrics", "psnr", "--out", report]
    assert "picked" not in cli("compare", run, *command).out
    stored = (run / "ms/scores.json").read_text()
    assert "These images picked" in cli("compare", run, *command, "--best").err
    others = ["--data", joined_folder(tmp_path / "others", val=5)]
    assert "with PONO-MS (picked)" in cli("compare", run, *command, "--best", *others).out
    assert "Picked checkpoints" in report.read_text()
    assert (run / "ms/scores.json").read_text() == stored
    assert "Train with --score" in cli("compare", twin_run, *command, "--best").err
