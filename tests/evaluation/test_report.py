"""`ponoms report`, and the parts that it shares with `evaluate` and `compare`."""

import csv
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from helpers import photo, refused, train

import ponoms
from ponoms.evaluation.arms import Arm, find_arms
from ponoms.evaluation.comparison import Comparison
from ponoms.evaluation.intervals import Difference
from ponoms.evaluation.methods_text import methods_of
from ponoms.evaluation.verdicts import Row, Table
from ponoms.settings.scoring import ComparisonSettings
from ponoms.training.time_budget import TimeBudget


def dim_pairs(root, first=0):
    """Uncompressed, and so dim that the full range would show them black."""
    for number in range(10):
        clean = photo(first + number, 48, 48, 1)[..., 0] + np.uint16(100)
        clean[0, 0] = 30000 * (number == 0) + 100
        noisy = np.random.default_rng(number).poisson(clean).astype(np.uint16)
        for side, pixels in (("input", noisy), ("target", clean)):
            (root / side).mkdir(parents=True, exist_ok=True)
            stated = {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}
            tifffile.imwrite(root / side / f"{number}.tif", pixels, **stated)
    return root


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    settings = {"method": "regression", "generator": "restorer", "range_b": (0, 30000), "lr": 3e-4}
    return train(dim_pairs(root / "data"), root / "n2n_l1", **settings)


def test_one_model_gets_a_page_and_every_part_as_a_file(run, cli):
    assert cli("report", run).status == 0
    parts = {path.name: path for path in (run / "report").iterdir()}
    assert parts.keys() == {
        *("report.html", "methods.txt", "table.csv", "table.tex", "figure.txt"),
        *("figure.pdf", "figure.png", "curves.pdf", "curves.png"),
    }
    head, *rows = csv.reader(parts["table.csv"].read_text("utf-8").splitlines())
    assert head == ["Score", "Regression", "Input", "Constant", "Blur"]
    scores = ponoms.evaluate(run, run.parent / "data")
    expected = [scores[f"psnr{kind}"] for kind in ("", "_input", "_constant", "_blur")]
    assert [*map(float, rows[1][1:])] == pytest.approx(expected, rel=1e-3)
    page, methods = (parts[name].read_text("utf-8") for name in ("report.html", "methods.txt"))
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    assert str(run.parent) not in page + methods and "Audit of these images" in page
    for fact in (
        "9 pairs",
        "Another 1 ",
        "uint16; 0 to 30000",
        "2 steps",
        "0.0003",
        "NeurIPS 2019",
    ):
        assert fact in methods
    assert not re.search("DINOv2|ResNet|Twins|adversarial|seeds", methods)


def test_a_report_replaces_only_a_report(run):
    with refused("holds other files than a report"):
        ponoms.report(run, out=run.parent / "data")


def test_twins_share_one_paragraph_and_headers_are_no_paths(run, twin_run):
    paragraph, sources = methods_of(find_arms([str(twin_run)]))
    assert "Twins without and with" in paragraph and "for pix2pix" in sources
    arms = find_arms([str(run), str(twin_run / "ms")])
    assert [arm.printed for arm in arms] == ["N2n l1", "Twins, ms"]
    assert [arm.printed for arm in find_arms([str(twin_run)])] == [
        "Without PONO-MS",
        "With PONO-MS",
    ]


def test_a_dim_image_is_shown_in_one_window_with_its_scale_and_scores(run):
    comparison = Comparison(find_arms([str(run)], fewest=1), ComparisonSettings())
    example = comparison.examples.example(0)
    input, output, target, error = example.panels
    assert [x.title for x in example.panels] == ["Input", "Regression", "Target", "Error"]
    assert target.pixels.min() < 5 and target.pixels.max() > 250
    assert input.pixels.mean() == pytest.approx(target.pixels.mean(), abs=3)
    assert output.note == f"PSNR {comparison.scores[0][0].per_image['psnr'][0]:.2f} dB"
    window, errors = example.scales
    assert 100 <= window.low < window.high < 356 and error.pixels.max() > 200 and errors.low == 0
    assert example.pixel_metres == pytest.approx((2.5e-7, 2.5e-7))
    rows, columns = example.inset
    assert (
        target.inset == target.pixels[rows.start : rows.stop, columns.start : columns.stop]
    ).all()


def test_all_of_another_folder_is_scored_however_alike_its_names_and_sizes(run, tmp_path, cli):
    assert "10 images" in cli("evaluate", run, dim_pairs(tmp_path, first=50)).out
    assert "1 images" in cli("evaluate", run, dim_pairs(tmp_path / "copy")).out


def test_change_gets_no_verdict_where_both_models_repaint():
    arms = (Arm(name, [SimpleNamespace(seed=0)], True) for name in ("none", "ms"))
    table = Table(*arms, [])
    small, large = (Row("change", False, ([x + 1], [x]), Difference(-1, 0.1), {}) for x in (2, 30))
    assert table.verdict(small) == "ahead with PONO-MS in this run"
    assert table.verdict(large) == "no verdict: both repaint"


def test_minutes_count_reading_and_closing_and_follow_the_true_speed(monkeypatch):
    now = SimpleNamespace(monotonic=lambda: 120.0)
    monkeypatch.setattr("ponoms.training.time_budget.time", now)
    budget = TimeBudget(seconds=120, began=100, seeds=2, closing=5)
    assert budget.steps(0.1) == 450  # 90 s are left for two seeds
    now.monotonic = lambda: 120 + 180 * 0.125
    assert budget.revised(450, 180, 180 * 0.125) == 360
