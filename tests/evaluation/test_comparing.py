import csv
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from helpers import CPU, ROOT, photo, random_model, save, train
from PIL import Image
from scipy import stats

import ponoms
from ponoms.evaluation.arms import Arm, find_arms
from ponoms.evaluation.intervals import difference
from ponoms.evaluation.moments import PAPER_BACKBONES, backbone_taps, generator_taps
from ponoms.evaluation.scores import Scores
from ponoms.evaluation.verdicts import Table
from ponoms.inference.network import Network
from ponoms.layers import pono
from ponoms.runs.models import choose_model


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
@pytest.mark.parametrize(("seeds", "spread"), [(3, 0.03), (3, 0.2), (3, 1), (5, 0.2)])
def test_seed_noise_is_called_clear_in_at_most_a_twentieth_of_trials(paired, seeds, spread):
    """`spread` is that of the seeds; the images' mean has one of 0.1."""
    random = np.random.default_rng(1)

    def clear(effect):
        arms = [
            [
                l1_scores(images + random.normal(0, spread) + random.normal(0, 0.1, 25))
                for _ in range(seeds)
            ]
            for images in random.normal([[0], [effect]], 0.5, (2, 25))
        ]
        return difference("l1", *arms, paired_seeds=paired).is_clear

    share = np.mean([clear(0) for _ in range(3000)])
    print(f"{share:.1%}")
    assert share < 0.06  # 5%, and the simulation's own error
    assert np.mean([clear(1 + 8 * spread) for _ in range(50)]) > 0.8


def test_sets_get_verdicts_from_the_unbiased_distance_alone():
    """An arm with too little spread, against a perfect one and against its like."""
    torch.manual_seed(0)

    def found(name, spreads):
        real, *fakes = torch.randn(3, 100, 96)
        arms = (
            [Scores([name], [*range(100)], {}, {"dino": (fake * spread, real)})]
            for fake, spread in zip(fakes, spreads, strict=True)
        )
        return difference(name, *arms, paired_seeds=True)

    frechet = found("fd_dino", (1, 0.8))
    assert frechet.value < 0 and not frechet.is_clear
    narrow, alike = ([found("kd_dino", pair) for _ in range(100)] for pair in ((1, 0.8), (1, 1)))
    print([sum(x.is_clear and x.value < 0 for x in narrow), sum(x.is_clear for x in alike)])
    assert sum(x.is_clear and x.value < 0 for x in narrow) <= 2
    assert sum(x.is_clear for x in alike) <= 5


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
        assert "better with" not in text
        assert "In this one run, the model with PONO-MS is " in text
    assert {source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', page)} == {
        "data:image/png;"
    }
    assert all(
        part in page
        for part in (
            "Typical images",
            "The worst images",
            "Largest",
            "favours blur",
            "Time in steps",
            "Training curves",
        )
    )
    assert f"{json.loads((run / 'ms/scores.json').read_text())['scores']['l1']:#.4g}" in result.out


def test_a_model_does_not_differ_from_itself_and_names_stay_text(twin_run, tmp_path, cli):
    run = shutil.copytree(twin_run / "ms", tmp_path / "<script>$\\x$")
    result = cli("compare", run, run, "--metrics", "l1,psnr", "--out", tmp_path / "report.html")
    assert len(re.findall(r"\+0\.000 +\+0\.000 to \+0\.000 .+no clear difference", result.out)) == 2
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
    seeds = (tmp_path / "report.html").read_text().partition("Each seed")[2]
    for saved in arms[1].models:
        assert f"<td>{saved.seed}</td><td>{saved.scores().scores['l1']:#.4g}</td>" in seeds


def test_tables_and_figures_for_a_paper_keep_names_as_text(
    twin_run, pairs, tmp_path, cli, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "a_b & 100% $\\x$"]
    for twin, name in zip(("none", "ms"), names, strict=True):
        shutil.copytree(twin_run / twin, name)
    files = ["--csv", "t.csv", "--latex", "t.tex", "--figure", "f.pdf"]
    assert cli("compare", *names, "--metrics", "l1,pearson", *files).status == 0
    rows = [*csv.DictReader((tmp_path / "t.csv").read_text().splitlines())]
    assert (rows[0]["first"], rows[0]["second"]) == ("'=1+1", names[1])
    for row, record in zip(rows, ponoms.compare(*names, metrics=["l1", "pearson"]), strict=True):
        assert all(float(row[key]) == record[key] for key in ("difference", "low", "constant"))
    assert (
        record["second_mean"] == ponoms.evaluate(names[1], pairs, ["pearson"], resize=32)["pearson"]
    )
    latex = (tmp_path / "t.tex").read_text()
    assert r"A b \& 100\% \$\textbackslash{}x\$" in latex and r"Correlation $\uparrow$" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines()} == {0, 8}
    # Four rows of six panels with their insets, and a colour bar.
    assert (tmp_path / "f.pdf").read_bytes().count(b"/ColorSpace") >= 4 * 13


def test_the_answer_names_what_is_clear_and_which_way():
    def arm(label):
        return Arm(label, [SimpleNamespace(seed=n) for n in range(3)], is_twin=True)

    table, noise = (
        Table(arm("none"), arm("ms"), []),
        np.random.default_rng(0).normal(size=(3, 2, 3, 30)),
    )
    for name, values, shift in zip(("l1", "ssim", "psnr"), noise, (-5, -5, 0), strict=True):
        scores = [
            [Scores([name], [], {name: x + shift * n}, {}) for x in values[n]] for n in (0, 1)
        ]
        table.add(name, False, scores, {})
    assert table.answer() == (
        "Over 3 seeds, the model with PONO-MS is better on L1; worse on SSIM; not clearly "
        "different on PSNR."
    )
    assert [*map(table.verdict, table.rows[:2])] == [
        "better with PONO-MS",
        "better without PONO-MS",
    ]


def test_stored_scores_know_their_direction_and_definition(pairs, tmp_path, cli):
    run = train(pairs, tmp_path / "run", method="cyclegan", direction="BtoA", twin=True)
    saved = choose_model(run)
    assert (
        cli("compare", run, "--reverse", "--metrics", "l1", "--out", tmp_path / "r.html").status
        == 0
    )
    assert saved.scores() is None
    assert (saved.scores(reverse=True).direction, saved.scores(reverse=True).definition) == (
        "AtoB",
        3,
    )
    for version, definition in (("v1", 1), ("v2", 2), ("v3", 3)):
        shutil.copy(ROOT / f"tests/formats/{version}/scores.json", run / "ms")
        stored = saved.scores()
        assert (stored.direction, stored.definition, stored.scores) == (
            "BtoA",
            definition,
            {"l1": 0.25},
        )
    assert stored.by_step == {1: {"l1": 0.5}, 2: {"l1": 0.25}}


def test_twins_get_one_preview_side_by_side(twin_run):
    name = "previews/step-0000020.png"
    both, without, with_ = (
        np.asarray(Image.open(twin_run / x / name))[26:, 4:] for x in (".", "none", "ms")
    )
    (source, left, target), (_, right, _) = np.hsplit(without, 3), np.hsplit(with_, 3)
    np.testing.assert_array_equal(both, np.hstack([source, left, right, target]))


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
    taps = generator_taps(network, network.source.encode(photo()))
    assert [tap.title for tap in taps] == ["1/1 size", "1/2 size, shortcut", "1/4 size, shortcut"]
    for tap, std in zip(taps[1:], passed, strict=True):
        np.testing.assert_array_equal(tap.std, std)
