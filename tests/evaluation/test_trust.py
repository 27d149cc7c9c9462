"""Baselines, warnings, pairing, and scoring what the user gets."""

import csv
from itertools import product

import numpy as np
import pytest
import tifffile
from helpers import (
    SHARED,
    TINY,
    joined_folder,
    model_file,
    needs_shared,
    photo,
    planned,
    save,
    train,
)
from PIL import Image
from scipy import ndimage

import ponoms
from ponoms import PonomsError
from ponoms.data.discovery import find_layout
from ponoms.data.domain import Domain
from ponoms.data.pairing import shows_same_scenes
from ponoms.evaluation.assessment import assess
from ponoms.evaluation.examples import Examples
from ponoms.evaluation.finding_test_sets import find_test_set
from ponoms.evaluation.outputs import InputAsOutput
from ponoms.evaluation.pixel_scores import pixel_score
from ponoms.evaluation.test_sets import Selection
from ponoms.settings.scoring import EvaluationSettings


def spots(seed):
    """A few bright nuclei on black."""
    image = np.full((40, 40), 10, np.uint8)
    for top, left in np.random.default_rng(seed).integers(34, size=(4, 2)):
        image[top : top + 6, left : left + 6] = 200
    return image


@pytest.fixture
def cells(tmp_path):
    for number in range(6):
        save(tmp_path / f"data/val/input/={number}.png", 200 - spots(number) // 2)
        save(tmp_path / f"data/val/target/={number}.png", spots(number))
    return tmp_path / "data"


def outputs(folder, make, name="={}.png"):
    for number in range(6):
        save(folder / name.format(number), make(number))
    return folder


def test_the_baselines_are_the_input_and_the_best_flat_image(cells, tmp_path):
    found = ponoms.evaluate(
        None, cells, ["l1", "psnr", "pearson"], outputs=outputs(tmp_path / "o", spots)
    )
    targets = np.array([spots(number) for number in range(6)], float)
    assert (found["l1"], found["pearson"]) == pytest.approx((0, 1))
    assert found["l1_input"] == pytest.approx(np.abs(200 - targets // 2 - targets).mean() / 255)
    errors = (np.arange(256)[:, None, None, None] - targets) / 255
    assert found["l1_constant"] == pytest.approx(np.abs(errors).mean((1, 2, 3)).min())
    best = (-10 * np.log10(np.square(errors).mean((2, 3)))).mean(1).max()
    assert found["psnr_constant"] == pytest.approx(best, abs=0.01)
    assert (found["pearson_input"], found["pearson_constant"]) == pytest.approx((-1, 0))


@pytest.mark.parametrize(
    ("make", "warning"),
    [
        (lambda n: 12 - spots(n) // 100, "no better than a constant image"),
        (lambda n: 200 - spots(n) // 2, "no better than its input"),
        (lambda n: spots(n) + 50, None),  # worse than a constant on L1 alone
    ],
)
def test_a_model_that_draws_nothing_is_called_out(cells, tmp_path, cli, make, warning):
    result = cli("evaluate", cells, "--outputs", outputs(tmp_path / "o", make), "--metrics", "l1")
    assert result.status == 0
    assert warning in result.err if warning else "no better" not in result.err


def test_compare_and_the_end_of_a_run_warn_too(tmp_path, cli, caplog):
    for number in range(8):
        save(tmp_path / f"data/{number}.png", np.hstack([spots(number), spots(number + 50)]))
    run = train(tmp_path / "data", tmp_path / "run", twin=True, steps=20, lr=1e-6)
    assert "bears no relation" in caplog.text
    result = cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html")
    for text in (result.err, (tmp_path / "r.html").read_text()):
        assert "The model without PONO-MS does no better than a constant image" in text


def test_a_flat_target_has_no_correlation_and_a_flat_output_has_none_with_it():
    image = photo().transpose(2, 0, 1) / 255
    assert np.isnan(pixel_score("pearson", image, 0 * image))
    assert pixel_score("pearson", 0 * image, image) == 0
    assert pixel_score("pearson", image, image * [[[2]], [[0]], [[1]]]) == pytest.approx(1)


def test_what_translate_writes_scores_as_the_model_does(pairs, tmp_path, cli):
    model = model_file(tmp_path / "m.safetensors", "munit")
    assert cli("translate", model, pairs / "val", "--joined", "--out", tmp_path / "o").status == 0
    written, fixed, random = (
        ponoms.evaluate(ponoms.load(model), pairs, ["l1", "ssim"], **options)
        for options in ({"outputs": tmp_path / "o"}, {"style": "fixed"}, {})
    )
    assert written == fixed != random
    with pytest.raises(PonomsError, match="did you mean 'resize'"):
        ponoms.evaluate(model, pairs, resise=3)


def test_another_tools_files_are_found_by_their_affix_or_refused(cells, tmp_path, cli):
    folder, command = tmp_path / "o", ["evaluate", cells, "--metrics", "l1", "--outputs"]
    outputs(folder, lambda n: spots(n).repeat(2, 0).repeat(2, 1), "images/={}_fake_B.png")
    outputs(folder, photo, "images/={}_real_A.png")
    assert ponoms.evaluate(None, cells, ["l1"], outputs=folder)["l1"] < 0.01
    save(folder / "images/=2_fake_B.png", photo(width=80))
    assert "=2_fake_B.png: it is 80×40" in cli(*command, folder).err
    for path in folder.rglob("=2*"):
        path.unlink()
    assert "no image for =2" in cli(*command, folder).err


def test_each_images_scores_and_the_worst_images(cells, tmp_path, cli):
    folder = outputs(tmp_path / "o", lambda n: spots(n if n != 4 else 99))
    files = ["--per-image", tmp_path / "s.csv", "--figure", tmp_path / "f.png"]
    assert cli("evaluate", cells, "--outputs", folder, "--metrics", "l1", *files).status == 0
    rows = [*csv.DictReader((tmp_path / "s.csv").read_text().splitlines())]
    assert [*rows[0]] == ["image", "l1", "l1_input", "l1_constant"]
    assert [row["image"] for row in rows if float(row["l1"])] == ["'=4"]
    assert Image.open(tmp_path / "f.png").width > 2000
    worst, *others = assess(
        None, cells, EvaluationSettings(outputs=folder, metrics="l1")
    ).examples()
    assert worst.caption.startswith("=4 (worst)") and worst.panels[-1].pixels.max() > 200
    assert max(example.panels[-1].pixels.max() for example in others) < 10


def test_typical_images_are_middling_and_unlike_each_other(tmp_path):
    for number in range(15):
        save(
            tmp_path / f"val/{number:02}.png",
            np.hstack([photo(number * (number in (5, 9, 14)))] * 2),
        )
    spec = ponoms.load(model_file(tmp_path / "m")).model.spec
    shown = {"": InputAsOutput(Domain(), Domain())}
    examples = Examples(find_test_set(tmp_path, spec, Selection()), [*range(15)], shown)
    assert sorted(examples.typical(np.arange(15.0), 3)) == [5, 7, 9]


def test_the_split_and_the_scale_can_be_chosen_and_are_said(twin_run, tmp_path, cli):
    data = joined_folder(tmp_path / "data")
    for seed in range(200, 208):
        save(data / f"test/{seed}.png", np.hstack([photo(seed), 255 - photo(seed)]))
    command = ["evaluate", twin_run, data, "--metrics", "l1"]
    assert "4 images of data, val/, at their own size" in (said := cli(*command).out)
    assert "scale of training" not in said
    assert "8 images of data, test/" in cli(*command, "--split", "test").out
    assert "flatter" in cli(*command, "--split", "train").err
    assert "no split named 'other'" in cli(*command, "--split", "other").err
    (row,) = ponoms.compare(twin_run, metrics=["l1"], data=data, own_size=True)
    assert row["second_mean"] == ponoms.evaluate(twin_run, data, ["l1"], own_size=True)["l1"]


@pytest.mark.parametrize("same", [True, False])
def test_files_that_are_numbered_alike_are_pairs_only_by_their_content(tmp_path, cli, caplog, same):
    for number in range(14):
        save(tmp_path / f"A/{number}.png", spots(number))
        save(tmp_path / f"B/{number}.png", ~spots(number + 99 * (not same)))
    assert (planned(TINY | {"data": tmp_path})[1].train.in_step) == same
    run = train(tmp_path, tmp_path / "run", steps=1, method="cyclegan")
    train(tmp_path, tmp_path / "paired", steps=1, method="pix2pix")
    assert ("only numbered alike" in caplog.text) != same
    command = ["evaluate", run, tmp_path, "--split", "train", "--metrics", "l1"]
    assert ("add --paired" in cli(*command).err) != same
    assert (cli(*command, "--paired").status, cli(*command, "--no-paired").status) == (0, 1)


def test_asking_for_l1_makes_pairs_of_names_where_the_content_cannot_tell(tmp_path):
    for number, side in product(range(2), "AB"):
        save(tmp_path / f"{side}/{number}.png", photo(number + ord(side) * 9))
    run = train(tmp_path, tmp_path / "run", steps=1, score="l1")
    assert "l1" in ponoms.evaluate(run, tmp_path, ["l1"])
    assert "l1_constant" not in ponoms.evaluate(run, tmp_path, ["structure"])


@needs_shared
def test_the_shared_sets_show_whether_they_are_pairs(tmp_path):
    for side, folder in zip("AB", ("holography", "brightfield"), strict=True):
        (tmp_path / side).symlink_to(SHARED / "data/holo2bright/test" / folder)
    assert not shows_same_scenes(find_layout(tmp_path).train)
    assert shows_same_scenes(find_layout(SHARED / "data/facades").train)


def test_a_model_tells_what_it_takes_and_translates_a_list(tmp_path):
    side = Domain(channels=2, dtype="uint16", low=(5,), high=(4095,))
    model = ponoms.load(model_file(tmp_path / "m", spec={"b": side}))
    assert (model.input.bands, model.output.range, model.scale) == (3, ((5, 4095),) * 2, 40)
    assert "(RGB, uint8, 0 to 255) → (2 bands, uint16, 5 to 4095)" in repr(model)
    images = [photo(), photo(1, 20, 30)]
    for output, image in zip(model.translate(images), images, strict=True):
        np.testing.assert_array_equal(output, model.translate(image))
    with pytest.raises(PonomsError, match="does not say what its axes are"):
        model.translate(photo().transpose(2, 0, 1))


def test_the_fitted_psnr_is_that_of_the_best_line():
    output, noise = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 1, 30, 30))
    target = 0.6 * output - 0.2 + noise / 9
    line = np.polyval(np.polyfit(output.ravel(), target.ravel(), 1), output)
    assert pixel_score("psnr_fitted", output, target) == pytest.approx(
        pixel_score("psnr", line, target)
    )


def test_the_blur_is_fitted_on_training_pairs_and_losing_to_it_gets_a_warning(tmp_path, caplog):
    for number in range(10):
        split, source = "train" if number > 5 else "val", photo(number, bands=1)[..., 0]
        target = (0.5 * ndimage.gaussian_filter(source * 1.0, 1.5) + 40).round().astype(np.uint8)
        save(tmp_path / f"data/{split}/input/{number}.png", source)
        save(
            tmp_path / f"data/{split}/target/{number}.png",
            target + 9 * (split == "val") * np.uint8(1),
        )
        save(tmp_path / f"o/{number}.png", source // 2 + 40)
    found = ponoms.evaluate(None, tmp_path / "data", ["l1", "psnr_fitted"], outputs=tmp_path / "o")
    assert found["l1_blur"] == pytest.approx(9 / 255, rel=0.01)
    assert found["psnr_fitted_blur"] > 55
    assert "than a blur of its input (sigma 1.5" in caplog.text


def test_blank_planes_are_left_out_and_a_stacks_errors_are_pooled(tmp_path, cli):
    stack = np.stack([0 * spots(0)] * 4 + [spots(1), spots(2)])
    output = stack + np.array([0, 0, 0, 0, 1, 7], np.uint8)[:, None, None]
    for name, values in {"val/input": stack // 2, "val/target": stack, "o": output}.items():
        (tmp_path / name).mkdir(parents=True)
        tifffile.imwrite(tmp_path / name / "a.tif", values)
    options = {"outputs": tmp_path / "o"}
    model = model_file(tmp_path / "m", spec={"a": Domain(channels=1), "b": Domain(channels=1)})
    found = ponoms.evaluate(model, tmp_path, ["psnr"], **options)
    assert found["psnr"] == pytest.approx(10 * np.log10(255**2 / 25))
    assert found["psnr_constant"] < 15
    assert "4 images or planes are blank" in cli("evaluate", model, tmp_path, "--metrics", "l1").out


def test_no_figure_replaces_one_of_the_datas_images(twin_run, pairs, cli):
    before = (image := pairs / "val/100.png").read_bytes()
    result = cli("evaluate", twin_run, pairs, "--metrics", "l1", "--figure", image)
    assert (result.status, image.read_bytes()) == (1, before)
    assert "one of the data's images" in result.err
