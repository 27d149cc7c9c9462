import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers import ROOT, TINY, assert_identical, flags, photo, save, state

import ponoms
from ponoms.cli.train import TOPICS
from ponoms.networks.dino import REPOSITORY
from ponoms.settings.training import TrainConfig


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result


def test_help_imports_no_torch():
    result = python("-X", "importtime", "-m", "ponoms", "--help")
    assert "translate" in result.stdout
    assert "torch" not in result.stderr


def test_every_setting_has_a_topic_in_the_help_and_the_common_ones_come_first(cli):
    assert sorted(" ".join(TOPICS.values()).split()) == sorted(TrainConfig.model_fields)
    assert len(re.findall(r"(?m)^\W+--\w", cli("train", "--help").out)) <= 15
    text = cli("train", "--help-all").out
    assert text.index("Common") < text.index("--no-twin") < text.index("Generator")


def test_train_py_runs_the_default_recipe_on_the_sample_from_the_root(tmp_path, hub):
    hub(REPOSITORY)
    small = flags({"size": 32, "width": 4, "blocks": 1, "steps": 1, "out": tmp_path})
    assert re.search("recipe +quick", python("train.py", "sample", *small, cwd=ROOT).stdout)
    assert ponoms.load(tmp_path).translate(photo()).shape == (40, 40, 3)


def test_app_py_is_the_demo():
    assert "--auth" in python("app.py", "--help", cwd=ROOT).stdout


def test_the_wheel_carries_the_models_and_no_shadowing_packages(tmp_path):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {
        "ponoms",
        "pono_ms",
    }
    for folder, place in (("translate/ponoms", "ponoms"), ("models", "ponoms/models")):
        files = [x for x in (ROOT / folder).rglob("*.*") if "__pycache__" not in x.parts]
        packed = [tmp_path / "site" / place / x.relative_to(ROOT / folder) for x in files]
        assert [path for path in packed if not path.exists()] == []
    script = "from ponoms.runs.locate import locate; print(locate('facades/ms'))"
    assert str(tmp_path) in python("-c", script, cwd=tmp_path / "site").stdout


def test_flags_override_the_file_and_a_runs_config_repeats_it(pairs, tmp_path, cli):
    config = tmp_path / "config.toml"
    config.write_text("epochs = 9\nbatch-size = 2\nwidth = 99\n[loss_weights]\nl1 = 7\n")
    command = ["train", pairs, "--config", config, "--steps", 2, "--loss-weights.gan", 3]
    assert cli(*command, *flags(TINY), "--out", tmp_path / "first").status == 0
    stored = tomllib.loads((tmp_path / "first/config.toml").read_text())
    assert (stored["steps"], stored["batch_size"], stored["width"]) == (2, 2, 4)
    assert (stored["loss_weights"]["l1"], stored["loss_weights"]["gan"]) == (7, 3)
    again = cli("train", "--config", tmp_path / "first/config.toml", "--out", tmp_path / "again")
    assert again.status == 0
    assert_identical(state(tmp_path / "first"), state(tmp_path / "again"))


@pytest.mark.parametrize(
    ("content", "named"),
    [("batchsize = 2", "did you mean 'batch_size'"), ("size = 'big'", "--size big"),
     ("size = ", "as TOML"), ("format_version = 99", "newer format"), ("lr = nan", "--lr")],
)  # fmt: skip
def test_a_bad_config_is_named(tmp_path, cli, content, named):
    (tmp_path / "c.toml").write_text(content)
    result = cli("train", "sample", "--config", tmp_path / "c.toml", "--out", tmp_path / "run")
    assert result.status == 1
    assert "c.toml" in result.err
    assert named in result.err


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train DATA", "--out"),
        ("train nowhere --out OUT", "nowhere is not a folder"),
        ("train DATA --out OUT --sise 64", "--size"),
        ("train DATA --out OUT --size 30", "--size 30"),
        ("train DATA --out OUT --norm fancy", "'bcn'"),
        ("train DATA --out OUT --steps 1 --epochs 1", "--steps and --epochs"),
        ("train DATA --out OUT --twin --shortcut none", "--shortcut ms"),
        ("train DATA --out OUT --device cuda:99", "--device auto"),
        ("train DATA --out OUT --loss-weights.cycle 1", "no term 'cycle'"),
        ("train DATA --out OUT --method munit --size 32", "--size 64"),
        ("train DATA --out OUT --method drit --shortcut dms", "--shortcut ms or none"),
        ("train DATA --out OUT --method cyclegan --perceptual dino", "paired"),
        ("resume DATA", "not a run folder"),
        ("translate DATA IMAGE --out OUT", "holds no model"),
        ("translate facades/nope IMAGE --out OUT", "facades/ms"),
        ("translate IMAGE IMAGE --out OUT", "damaged, or is not"),
        ("translate RUN nowhere --out OUT", "nowhere does not exist"),
        ("translate RUN IMAGE --out OUT --reverse", "one way"),
        ("translate RUN IMAGE --out OUT --styles 2", "munit or drit"),
        ("translate RUN IMAGE --out OUT --tile 0", "--tile"),
        ("evaluate RUN DATA --metrics l2", "no metric 'l2'"),
        ("compare RUN", "no twin"),
        ("moments IMAGE --out OUT", "--backbone"),
        ("export RUN --out OUT", ".onnx"),
        ("demo --auth secret", "USER:PASSWORD"),
    ],
)
def test_a_mistake_gives_one_line_with_the_remedy(pairs, twin_run, tmp_path, cli, command, named):
    words = {"DATA": pairs, "OUT": tmp_path / "out", "RUN": twin_run / "ms",
             "IMAGE": save(tmp_path / "image.png", photo())}  # fmt: skip
    result = cli(*(words.get(word, word) for word in command.split()))
    assert result.status != 0
    (line,) = result.err.splitlines()
    assert named in line
    assert not (tmp_path / "out").exists()
