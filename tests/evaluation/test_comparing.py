import json
import re
import shutil

import numpy as np
import pytest
import timm
import torch
from helpers import CPU, photo, random_model, save, train
from PIL import Image
from scipy import stats

from ponoms.evaluation.arms import find_arms
from ponoms.evaluation.intervals import difference
from ponoms.evaluation.moments import PAPER_BACKBONES, backbone_taps, generator_taps
from ponoms.evaluation.scores import Scores
from ponoms.inference.network import Network
from ponoms.layers import pono


def l1_scores(values):
    return Scores(["l1"], list(range(len(values))), {"l1": values}, {})


def test_one_seed_gives_the_paired_t_interval():
    base, other = np.random.default_rng(0).normal(size=(2, 12))
    found = difference("l1", [l1_scores(base)], [l1_scores(other)], paired_seeds=True)
    expected = stats.ttest_rel(other, base).confidence_interval()
    assert (found.value - found.margin, found.value + found.margin) == pytest.approx(
        tuple(expected)
    )


@pytest.mark.parametrize("paired", [True, False])
def test_seed_noise_is_rarely_called_a_difference_and_a_real_one_is(paired):
    random = np.random.default_rng(1)

    def clear(effect):
        arms = [
            [l1_scores(shift + random.normal() + random.normal(0, 0.5, 30)) for _ in range(4)]
            for shift in (0, effect)
        ]
        return difference("l1", *arms, paired_seeds=paired).is_clear

    assert np.mean([clear(0) for _ in range(400)]) < 0.075
    assert np.mean([clear(5) for _ in range(50)]) > 0.9


def test_set_distances_get_an_interval_too():
    torch.manual_seed(0)
    real, near, also_near = torch.randn(3, 40, 4)

    def against_near(fake):
        arms = (
            [Scores(["kd_dino"], list(range(40)), {}, {"dino": (x, real)})] for x in (near, fake)
        )
        return difference("kd_dino", *arms, paired_seeds=True)

    assert (against_near(near).value, against_near(near).margin) == (0, 0)
    assert not against_near(also_near).is_clear
    assert against_near(also_near + 2).is_clear


def test_a_twin_report_is_self_contained_and_gives_no_verdict(twin_run, tmp_path, cli, offline):
    run = shutil.copytree(twin_run, tmp_path / "run")
    result = cli("compare", run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for text in (result.out, page):
        assert "test images only" in text
        assert "Unavailable: lpips" in text
        assert "is better" not in text
    assert {source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', page)} == {
        "data:image/png;"
    }
    assert all(
        part in page for part in ("Typical images", "Largest", "time taken", "Training curves")
    )
    assert f"{json.loads((run / 'ms/scores.json').read_text())['scores']['l1']:#.4g}" in result.out


def test_a_model_does_not_differ_from_itself_and_names_stay_text(twin_run, tmp_path, cli):
    run = shutil.copytree(twin_run / "ms", tmp_path / "<script>$\\x$")
    result = cli("compare", run, run, "--metrics", "l1,psnr", "--out", tmp_path / "report.html")
    assert len(re.findall(r"\+0\.000 +\+0\.000 to \+0\.000 +no clear difference", result.out)) == 2
    assert "<script>" not in (tmp_path / "report.html").read_text()


def test_seeds_are_pooled_and_scored_on_what_was_held_out(pairs, tmp_path, cli):
    run = train(pairs / "train", tmp_path / "run", twin=True, seeds=2)
    for runs in ([run], [run / "seed-0", run / "seed-1"]):
        arms = find_arms([str(path) for path in runs])
        assert [(a.label, [e.seed for e in a.models]) for a in arms] == [
            ("none", [0, 1]),
            ("ms", [0, 1]),
        ]
    result = cli("compare", run, "--metrics", "l1", "--out", tmp_path / "report.html")
    assert "1 images of train, images set aside" in result.out
    assert "Means over 2 seeds" in result.out
    assert "too few images" in result.out


@pytest.mark.parametrize(
    ("name", "inputs_of"),
    [
        ("vgg19", [f"features.{index}" for index in (4, 9, 18, 27, 36)]),
        ("resnet152", ["maxpool", "layer2", "layer3", "layer4"]),
        ("densenet161", ["features.pool0", *(f"features.transition{n}" for n in (1, 2, 3))]),
    ],
)
def test_taps_are_the_inputs_of_each_downsampling(name, inputs_of):
    backbone, seen = timm.create_model(PAPER_BACKBONES[name], features_only=True), []
    for module in inputs_of:
        layer = backbone.get_submodule(module.replace(".", "_"))
        layer.register_forward_pre_hook(lambda _, inputs: seen.append(pono(inputs[0])))
    taps = backbone_taps(backbone, photo(height=64, width=64))
    assert [tap.mean.shape[0] for tap in taps][-1] == 4
    for tap, (_, mean, std) in zip(taps, seen, strict=True):
        np.testing.assert_allclose([tap.mean, tap.std], [mean[0, 0], std[0, 0]], rtol=1e-5)


def test_real_resnet18_moments_show_the_object(tmp_path, cli, hub):
    from ponoms.evaluation.moments import load_backbone

    hub("timm/resnet18.a1_in1k")
    image = np.full((96, 96, 3), 120, np.uint8)
    image[32:64, 32:64] = np.random.default_rng(0).integers(0, 256, (32, 32, 3))
    first = backbone_taps(load_backbone("resnet18"), image)[0]
    assert first.std[18:30, 18:30].mean() > 1.5 * first.std[4:12, 4:12].mean()
    source = save(tmp_path / "a.png", image)
    assert cli("moments", source, "--backbone", "resnet18", "--out", tmp_path / "m.png").status == 0
    assert Image.open(tmp_path / "m.png").width > 1000


def test_a_generators_taps_are_the_moments_that_it_passes():
    network, passed = Network(random_model(), False, CPU), []
    for stage in network.generator.down:
        stage.pono.register_forward_hook(lambda _, __, out: passed.append(out[2][0, 0]))
    taps = generator_taps(network, photo())
    assert [tap.title for tap in taps] == ["1/1 size", "1/2 size, shortcut", "1/4 size, shortcut"]
    for tap, std in zip(taps[1:], passed, strict=True):
        np.testing.assert_array_equal(tap.std, std)
