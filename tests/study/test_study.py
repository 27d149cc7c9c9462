import csv
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from helpers import CPU, ROOT, assert_identical, photo, save
from PIL import Image
from torch import nn

from ponoms.layers import BatchChannelNorm2d, pono, swap_norms
from ponoms.study.backbones import BACKBONES, SMALLEST_SIZES, make_backbone
from ponoms.study.byol import Byol
from ponoms.study.config import NORMS, Variant
from ponoms.study.feeding import Feeder
from ponoms.study.labelled import load_labelled
from ponoms.study.trial import Trial, rate_factor


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Reddish and bluish images of several sizes, and one bad file."""
    root = tmp_path_factory.mktemp("classes")
    for split, numbers in (("train", range(8)), ("val", range(8, 12))):
        for name, tint in (("red", [1, 0.3, 0.3]), ("blue", [0.3, 0.3, 1])):
            for number in numbers:
                pixels = (photo(number, 32, 32 + number) * tint).astype(np.uint8)
                save(root / split / name / f"{number}.png", pixels)
    (root / "train/red/broken.jpg").write_text("oops")
    return root


def results(folder):
    return list(csv.DictReader((folder / "results.csv").read_text().splitlines()))


def test_a_study_learns_and_reports_every_arm_and_seed(classes, tmp_path, cli):
    result = cli(
        "study",
        classes,
        "--out",
        tmp_path,
        "--norms",
        "batch,bcn",
        "--epochs",
        6,
        "--batch-size",
        "4,8",
        "--seeds",
        2,
        "--lr",
        0.02,
    )
    rows = results(tmp_path)
    assert len({(row["norm"], row["batch_size"], row["seed"]) for row in rows}) == len(rows) == 8
    assert np.mean([float(row["accuracy"]) for row in rows]) > 0.8
    first = [100 * float(row["accuracy"]) for row in rows[:2]]
    assert result.out.splitlines()[2].split() == [
        "batch",
        "no",
        "4",
        f"{np.mean(first):.2f}",
        f"{np.std(first, ddof=1):.2f}",
        "2",
    ]
    assert "broken.jpg" in result.err
    assert np.asarray(Image.open(tmp_path / "curves.png")).std() > 10


@pytest.mark.parametrize("extra", [["--pono"], ["--byol-epochs", 2]])
def test_an_interrupted_study_goes_on_exactly(classes, tmp_path, cli, monkeypatch, extra):
    command = [
        "study",
        classes,
        "--norms",
        "bcn",
        "--epochs",
        2,
        "--device",
        "cpu",
        *extra,
        "--out",
    ]
    assert cli(*command, tmp_path / "whole").status == 0
    train_epoch, started = Trial._train_epoch, []

    def interrupted_once(trial, epoch, bar):
        started.append(epoch)
        if len(started) == 2:
            raise KeyboardInterrupt
        return train_epoch(trial, epoch, bar)

    monkeypatch.setattr(Trial, "_train_epoch", interrupted_once)
    assert cli(*command, tmp_path / "cut").status == 130
    assert cli("resume", tmp_path / "cut").status == 0
    assert started[:3] == [0, 1, 1]
    for whole in (tmp_path / "whole").glob("*.safetensors"):
        assert_identical(*map(safetensors.torch.load_file, (whole, tmp_path / "cut" / whole.name)))
    assert len(results(tmp_path / "cut")) == 1 + (extra == ["--pono"])
    assert "--arch resnet14" in cli(*command, tmp_path / "cut", "--arch", "resnet18").err


def test_a_diverged_arm_gets_no_accuracy(classes, tmp_path, cli):
    result = cli("study", classes, "--out", tmp_path, "--norms", "none", "--epochs", 3, "--lr", 1e9)
    assert "diverged" in result.out
    assert [(row["accuracy"], row["status"]) for row in results(tmp_path)] == [("", "diverged")]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--norms batch,fancy", "'fancy'"),
        ("--batch-size 2,x", "--batch-size"),
        ("--batch-size 99", "16 training"),
        ("--arch vit --pono", "residual"),
        ("--arch alexnet --size 32", "--size 64"),
    ],
)
def test_mistakes_are_named(classes, tmp_path, cli, arguments, named):
    assert named in cli("study", classes, "--out", tmp_path / "out", *arguments.split()).err
    assert not (tmp_path / "out").exists()


def test_the_order_of_images_is_the_same_at_every_batch_size(classes):
    feeder = Feeder(load_labelled(classes, None, None, 32), "horizontal", CPU)

    def epoch(number, size):
        return torch.cat([views[0] for views, _ in feeder.training(0, number, size, False)])

    assert torch.equal(epoch(0, 2), epoch(0, 8))
    assert not torch.equal(epoch(0, 8), epoch(1, 8))


@pytest.mark.parametrize("name", ["CIFAR10", "CIFAR100", "SVHN"])
def test_named_sets_come_through_torchvision(name, monkeypatch):
    images, labels = np.stack([photo(n, 32, 32) for n in range(4)]), [0, 1, 1, 2]
    data = images.transpose(0, 3, 1, 2) if name == "SVHN" else images
    stand_in = SimpleNamespace(data=data, labels=labels, targets=labels)
    monkeypatch.setattr(f"torchvision.datasets.{name}", lambda *a, **k: stand_in)
    loaded = load_labelled(Path(name), 1, None, 32)
    assert (loaded.classes, [label for _, label in loaded.train]) == (3, [0, 1, 2])
    np.testing.assert_array_equal(loaded.pixels(loaded.test[2]), images[3])


@pytest.mark.parametrize("arch", sorted(BACKBONES.keys() - {"densenet"}))
def test_every_architecture_has_only_the_chosen_norm(arch):
    size = SMALLEST_SIZES.get(arch, 32)
    network, features = make_backbone(arch, Variant("bcn", False, 2), 5, size)
    assert network(torch.randn(2, 5, size, size)).shape == (2, features)
    kinds = [type(module) for module in network.modules()]
    assert kinds.count(BatchChannelNorm2d) == kinds.count(nn.BatchNorm2d)  # its own batch branch
    assert nn.LayerNorm not in kinds
    assert kinds.count(BatchChannelNorm2d) >= max(kinds.count(nn.Conv2d), 5)


def test_arms_start_equal_and_pono_precedes_block_and_shortcut():
    def built(norm, with_pono):
        torch.manual_seed(0)
        return make_backbone("resnet14", Variant(norm, with_pono, 2), 3, 32)[0]

    convs = [[p for p in built(norm, True).parameters() if p.ndim == 4] for norm in NORMS]
    assert all(all(map(torch.equal, convs[0], other)) for other in convs[1:])
    x = torch.randn(2, 16, 8, 8) * 3 + 1
    torch.testing.assert_close(built("batch", True)[3](x), built("batch", False)[3](pono(x)[0]))


def test_bcn_on_tokens_and_vectors_follows_the_equations():
    def standardised(x, axes):
        return (x - x.mean(axes, keepdim=True)) / (
            x.var(axes, correction=0, keepdim=True) + 1e-5
        ).sqrt()

    for old, x, over_batch, over_layer in (
        (nn.LayerNorm(6), torch.randn(3, 5, 6), (0, 1), (1, 2)),
        (nn.BatchNorm1d(6), torch.randn(3, 6), (0,), (1,)),
    ):
        model = swap_norms(nn.Sequential(old), "bcn")
        nn.init.constant_(model[0].norm.iota, 0.25)
        expected = 0.25 * standardised(x, over_batch) + 0.75 * standardised(x, over_layer)
        torch.testing.assert_close(model(x), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["test_efficientnet", "test_convnext"])
def test_swapping_works_on_other_models_and_keeps_timms_activations(name):
    model, x = timm.create_model(name).double().eval(), torch.randn(2, 3, 64, 64).double()
    before = model(x)
    after = swap_norms(model, "batch")(x)
    assert after.shape == before.shape
    # A fresh batch norm in place of a fresh batch norm changes nothing.
    assert torch.allclose(after, before, atol=0, rtol=1e-6) == (name == "test_efficientnet")


def test_byol_trains_the_online_network_and_the_target_follows():
    byol = Byol(nn.Linear(4, 4), 4, "bcn")
    first, second = torch.randn(2, 5, 4)
    expected = sum(
        (
            nn.functional.normalize(byol.predictor(byol.online(x)))
            - nn.functional.normalize(byol.target(y))
        )
        .square()
        .sum(1)
        .mean()
        for x, y in ((first, second), (second, first))
    )
    torch.testing.assert_close(byol(first, second), expected)
    expected.backward()
    online, target = byol.online[0].weight, byol.target[0].weight
    assert (online.grad.any(), target.grad) == (True, None)
    before = target.clone()
    online.data += 1
    byol.update_target(0)
    torch.testing.assert_close(target, before + 0.01)


def test_the_rate_falls_at_the_papers_epochs():
    assert [rate_factor(epoch / 90) for epoch in (10, 75, 76, 86)] == pytest.approx(
        [1, 1, 0.1, 0.01]
    )


def test_a_version_1_study_opens(tmp_path, cli, monkeypatch):
    for name in ("classes", "study"):
        shutil.copytree(ROOT / "tests/formats/v1" / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    written = results(tmp_path / "study")
    (tmp_path / "study/results.csv").unlink()
    assert cli("resume", "study").status == 0
    assert results(tmp_path / "study") == written
