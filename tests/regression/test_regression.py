"""The method, its linear start, classes, alignment and intervals."""

import shutil

import numpy as np
import pytest
import tifffile
import torch
from helpers import make_learner, photo, planned, read, refused, save, train
from PIL import Image
from scipy import ndimage

import ponoms
from ponoms.data.domain import Domain
from ponoms.evaluation.audit import Auditor
from ponoms.evaluation.calibration import fitted_interval
from ponoms.layers.alignment import best_corners, correlations, windows_at
from ponoms.methods.regression import fitted_to
from ponoms.networks.linear_filter import LinearFilter
from ponoms.runs.models import read_model
from ponoms.training.step import Acceleration, Step

LIGHT = {"method": "regression", "generator": "light", "batch_size": 4, "lr": 2e-3}


def scene(seed, side=64):
    """Patches with sharp edges."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2)
    return (60 + 60 * np.digitize(noise, [-0.06, 0.06])).astype(np.uint8)


def pairs_of(root, make, counts=(("train", 12), ("val", 8), ("test", 8))):
    number = 0
    for split, count in counts:
        for _ in range(count):
            for side, pixels in zip(("input", "target"), make(number := number + 1), strict=True):
                save(root / split / side / f"{number}.png", pixels)
    return root


def noisy(seed, spread=12):
    clean = scene(seed)
    noise = np.random.default_rng(seed + 999).normal(0, spread, clean.shape)
    return (clean + noise).clip(0, 255).astype(np.uint8), clean


def prepared(data, **settings):
    return planned({"data": data, "recipe": "quick", "size": 32} | settings)


@pytest.fixture(scope="module")
def denoiser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("denoiser")
    data = pairs_of(folder / "data", noisy)
    return train(data, folder / "run", **LIGHT, steps=60, labels="none"), data


def test_the_default_method_and_scale_follow_the_data(tmp_path, pairs):
    measured = pairs_of(tmp_path / "measured", noisy)
    photos = pairs_of(tmp_path / "photos", lambda n: (photo(n), ~photo(n)))
    for data, settings, expected in [
        (measured, {}, ("regression", "native", "all")),
        (measured, {"recipe": "paper"}, ("pix2pix", "native", "horizontal")),
        (measured, {"direction": "BtoA"}, ("pix2pix", "native", "horizontal")),  # from labels
        (photos, {}, ("regression", "native", "horizontal")),
        (photos, {"method": "cut"}, ("cut", "resize", "horizontal")),
        (pairs, {}, ("pix2pix", "resize", "horizontal")),
    ]:
        config, _, plan = prepared(data, **settings)
        assert (config.method, config.crop, config.flips) == expected
        assert ("from 40×40 to 36×36" in plan["network"].evidence) == (config.crop == "resize")
        assert ("invents texture" in plan["method"].evidence) == (config.method == "pix2pix")


def test_pairs_are_known_by_their_content_in_training_and_in_scoring(tmp_path, cli):
    for number in range(6):
        for side, pixels in zip("AB", (photo(number, 64, 64), ~photo(number, 64, 64)), strict=True):
            save(tmp_path / f"data/{side}/{number}.png", pixels)
    assert prepared(tmp_path / "data")[0].method == "regression"
    run = train(tmp_path / "data", tmp_path / "run", method="cut")
    assert "1 images" in cli("evaluate", run, tmp_path / "data", "--metrics", "l1").out


def test_the_losses_follow_their_equations():
    learner = make_learner("regression", bands=(1, 1), batch_size=2, lr=1e-12)
    a, b = torch.rand(2, 2, 1, 32, 32, generator=torch.Generator().manual_seed(0)) * 2 - 1
    learner.begin_step(5, 10)
    output, error = learner.method.generators["a_to_b"](a).detach().double().chunk(2, 1)
    step = Step(learner, Acceleration())
    values = step(a, b).tolist()
    found = dict(zip(step.terms, values, strict=True))
    laplace = torch.distributions.Laplace(output, (4 * error - 3.5).exp())
    squares = (output - b).square() / (2 * laplace.scale)
    assert found["l2"] == pytest.approx(squares.mean().item(), rel=1e-4)
    assert found["l1"] == pytest.approx((output - b).abs().mean().item(), rel=1e-4)
    assert found["likelihood"] == pytest.approx(
        -laplace.log_prob(b).mean().item() - np.log(2), rel=1e-4
    )


def test_the_gain_of_a_crop_is_not_biased_by_its_targets_noise():
    clean, noise = torch.randn(2, 1, 1, 200, 200, generator=torch.Generator().manual_seed(0))
    fitted = fitted_to(clean + 2 * noise, 0.7 * clean + 0.2, torch.ones_like(clean))
    assert (fitted - clean).square().mean().sqrt() < 0.03


@pytest.mark.parametrize("contrast", [1, 0.6])
def test_the_audit_is_not_biased_by_the_targets_noise(contrast):
    random, domain = np.random.default_rng(0), Domain(channels=1, dtype="float32", high=(8,))
    rate = 0.1 + np.kron(random.random((64, 64)), np.ones((8, 8)))[..., None]
    output, target = rate.mean() + contrast * (rate - rate.mean()), random.poisson(rate) * 1.0
    auditor = Auditor(domain, 1)
    auditor.add(domain.encode(output), domain.encode(target), np.ones((512, 512), bool))
    audit = auditor.audit(None)
    assert (audit.means.value, audit.slope.value) == pytest.approx((1, contrast), abs=0.03)
    assert audit.brightest.value == pytest.approx(0.57 + 0.43 * contrast, abs=0.06)
    assert bool([*audit.faults(False)]) == (contrast < 1)


def test_the_linear_start_recovers_a_known_filter_despite_no_data():
    torch.manual_seed(0)
    wide, kernel = torch.randn(8, 2, 44, 44), torch.randn(1, 2, 3, 3)
    target = torch.conv2d(wide, kernel, torch.tensor([0.3]), padding=1)
    source, mask = wide[..., 2:-2, 2:-2].clone(), torch.ones(8, 1, 40, 40)
    mask[..., :9] = source[..., :9] = 0
    linear = LinearFilter(2, 1, 9)
    linear.fit([(source, target[..., 2:-2, 2:-2], mask)])
    torch.testing.assert_close(linear.weight[..., 3:6, 3:6], kernel, atol=2e-3, rtol=0)
    assert linear.bias.item() == pytest.approx(0.3, abs=2e-3)


def test_correlations_are_pearsons_and_find_each_shift():
    wide = torch.rand(3, 1, 30, 34, generator=torch.Generator().manual_seed(0))
    corners = torch.tensor([[0, 6], [3, 3], [5, 1]])
    image = 2 * windows_at(wide, corners, 24, 28) - 5
    assert best_corners(image, wide).tolist() == corners.tolist()
    expected = np.corrcoef(image[0].flatten(), wide[0, :, 2:26, 4:32].flatten())[0, 1]
    assert correlations(image, wide)[0, 2, 4] == pytest.approx(expected, abs=1e-4)
    assert best_corners(0 * image, wide).tolist() == [[3, 3]] * 3


@pytest.mark.parametrize("method", ["regression", "pix2pix"])
def test_moved_targets_are_measured_followed_by_the_loss_and_scored_alike(tmp_path, caplog, method):
    def moved(number):
        clean = ndimage.gaussian_filter(scene(number, 128), 0.6)
        shift = np.random.default_rng(number).choice([-4, 4], 2)
        return clean, ndimage.shift(clean, shift, order=0, mode="reflect")

    data = pairs_of(tmp_path / "data", moved)
    run = train(data, tmp_path / "run", method=method)
    assert "out of line by about 4 px" in caplog.text
    assert read_model(run / "model.safetensors").spec.max_shift == 5
    assert ponoms.evaluate(run, data, ["l1"])["l1_input"] < 1e-6
    assert ponoms.evaluate(run, data, ["l1"], max_shift=0)["l1_input"] > 0.1

    learner, source = make_learner(method, batch_size=2, lr=1e-12), torch.rand(2, 3, 32, 32)
    output = learner.spec.image_of(learner.method.generators["a_to_b"](source)).detach()
    target, step = torch.nn.functional.pad(output, (1, 5, 6, 0)), Step(learner, Acceleration())
    errors = []
    for done in (0, 5):
        learner.begin_step(done, 10)
        errors.append(step(source, target)[step.terms.index("l1")])
    assert errors[1] < 1e-5 < 0.01 < errors[0]


@pytest.mark.parametrize("shifts", [(-4, 4), (3,)])
def test_outputs_stay_sharp_and_on_their_inputs_however_the_targets_lie(shifts, tmp_path):
    def moved(number):
        clean = ndimage.gaussian_filter(scene(number, 128), 0.6)
        shift = np.random.default_rng(number).choice(shifts, 2)
        return clean, ndimage.shift(clean, shift, order=0, mode="reflect")

    data = pairs_of(tmp_path / "data", moved)
    run = train(data, tmp_path / "run", method="regression", generator="light", steps=1, lr=1e-9)
    source = moved(99)[0]
    assert np.abs(ponoms.load(run).translate(source) - source.astype(float)).mean() < 1.5


def test_noisy_pairs_that_are_in_line_are_left_so(tmp_path):
    assert prepared(pairs_of(tmp_path, lambda n: noisy(n, 40)))[0].max_shift == 0


def test_it_beats_the_blur_and_its_intervals_hold_on_unseen_images(denoiser, tmp_path, cli):
    run, data = denoiser
    scores = ponoms.evaluate(run, data, ["psnr"], split="test")
    assert scores["psnr"] > scores["psnr_blur"] > scores["psnr_input"]
    ponoms.translate(run, data / "test/input", out=tmp_path, uncertainty=True)
    held, widths = [], []
    for target in sorted((data / "test/target").iterdir()):
        widths.append(tifffile.imread(tmp_path / f"{target.stem}_uncertainty.tif"))
        error = np.asarray(Image.open(target), float) - Image.open(tmp_path / target.name)
        held.append(np.abs(error) <= widths[-1])
    assert 0.93 < np.mean(held) < 0.97  # with the margin for so few images
    assert scores["coverage"] == pytest.approx(np.mean(held), abs=1e-3)
    assert scores["half_width"] == pytest.approx(np.mean(widths), rel=1e-3)
    source = read(data / "test/input" / target.name).pixels[..., 0]
    for tile in (None, 32):
        _, found = ponoms.load(run).translate(source, uncertainty=True, tile=tile)
        np.testing.assert_allclose(found, widths[-1], rtol=1e-3)
    for split in ("val", "test"):
        said = cli("evaluate", run, data, "--metrics", "l1", "--split", split).out
        assert ("calibrated on these same images" in said) == (split == "val")


def test_calibration_finds_laplaces_factor_and_tempers_a_scale_that_overstates():
    random = np.random.default_rng(0)
    scales = np.exp(random.uniform(-1, 1, 99999))
    errors = np.abs(random.laplace(0, scales))
    assert (errors <= np.log(10) * scales).mean() == pytest.approx(0.9, abs=0.005)
    interval = fitted_interval(np.split(np.stack([errors, scales**2]), 41, 1))
    assert interval.exponent == 0.5
    assert interval.factor == pytest.approx(-np.log(1 - 0.9 * 42 / 41), rel=0.02)


def test_intervals_hold_on_new_images_though_each_image_errs_in_its_own_way():
    random, held = np.random.default_rng(0), []
    for _ in range(20):
        spreads = np.exp(random.normal(0, 0.6, (20 + 200, 1)))
        errors = np.abs(random.laplace(0, spreads, (len(spreads), 200)))
        interval = fitted_interval([np.stack([x, np.ones(200)]) for x in errors[:20]])
        held.append((errors[20:] <= interval.factor).mean())
    assert np.mean(np.array(held) >= 0.89) >= 0.8
    assert np.mean(held) < 0.96


def test_only_regression_on_values_gives_intervals(twin_run):
    with refused("pix2pix does not predict its error"):
        ponoms.load(twin_run).translate(photo(), uncertainty=True)


def test_each_unfamiliar_file_is_named_and_no_other(denoiser, tmp_path, cli):
    run, data = denoiser
    folder, source = shutil.copytree(data / "test/input", tmp_path / "in"), noisy(77)[0]
    odd = {
        "colour": np.dstack([source, source // 2, 255 - source]),
        "noise": np.random.default_rng(0).permutation(source.ravel()).reshape(source.shape),
        "bright": (source * 10.0).clip(max=255).astype(np.uint8),
    }
    for name, pixels in odd.items():
        save(folder / f"{name}.png", pixels)
    said = cli("translate", run, folder, "--out", tmp_path / "out").err
    assert said.count("unlike the training inputs") == 3
    assert all(f"{name}.png: it is unlike" in said for name in odd)


def test_a_model_with_no_relation_to_its_targets_says_so_whenever_it_is_used(tmp_path, cli):
    def strangers(number):
        return np.random.default_rng(number).integers(256, size=(2, 64, 64), dtype=np.uint8)

    data = pairs_of(tmp_path / "data", strangers)
    run = train(data, tmp_path / "run", **LIGHT, steps=20)
    for command in (
        ["translate", run, data / "val/input", "--out", tmp_path / "out"],
        ["evaluate", run, data, "--metrics", "l1"],
    ):
        assert "training ended with no relation" in cli(*command).err


def test_label_targets_are_classes(tmp_path, cli):
    def segmented(number):
        source, clean = noisy(number, 5)
        return source, np.array([0, 7, 3], np.uint8)[clean // 60 - 1]  # in no order of brightness

    data = pairs_of(tmp_path / "data", segmented)
    run = train(data, tmp_path / "run", **LIGHT | {"lr": 1e-2}, width=8, steps=120)
    scores = ponoms.evaluate(run, data, ["accuracy", "iou"], split="test")
    outputs = ponoms.translate(run, data / "test/input", out=tmp_path / "out").outputs
    pairs = [(read(x).pixels, read(data / "test/target" / x.name).pixels) for x in outputs]
    assert set(np.unique([output for output, _ in pairs])) == {0, 3, 7}
    overlaps = [
        ((a == n) & (b == n)).sum() / ((a == n) | (b == n)).sum()
        for a, b in pairs
        for n in (0, 3, 7)
    ]
    assert scores["iou"] == pytest.approx(np.mean(overlaps))
    assert scores["accuracy"] == pytest.approx(np.mean([a == b for a, b in pairs]))
    assert scores["accuracy"] > 0.75 > 0.5 > scores["accuracy_constant"]


def test_it_starts_other_methods(denoiser, pairs, tmp_path):
    run, _ = denoiser
    source = noisy(50)[0]
    expected = ponoms.load(run).translate(source)
    colour = ponoms.train(
        {
            "data": pairs,
            "out": tmp_path / "gan",
            "init": run,
            "recipe": "paper",
            "method": "pix2pix",
            "steps": 1,
            "lr": 1e-12,
        }
    )
    assert (
        np.abs(
            ponoms.load(colour).translate(source, own_size=True) - expected[..., None].astype(int)
        ).max()
        <= 1
    )


@pytest.mark.parametrize("is_signal", [False, True])
def test_each_file_is_normalised_where_its_level_says_nothing(tmp_path, is_signal):
    def exposed(number):
        gain, clean = np.random.default_rng(number).uniform(1, 8), noisy(number, 3)[0]
        dim = (clean * (20 * gain)).astype(np.uint16)
        return dim, dim // 2 if is_signal else clean

    data = pairs_of(tmp_path / "data", exposed)
    other = "file" if is_signal else "fixed"
    assert prepared(data, normalise=other)[1].a.normalise == other
    model = ponoms.load(train(data, tmp_path / "run", **LIGHT))
    source = exposed(40)[0] // 4
    outputs = [model.translate(x).astype(int) for x in (source, source * 3 + 100)]
    assert (np.abs(outputs[0] - outputs[1]).max() <= 1) != is_signal


def test_a_stack_is_normalised_as_a_whole_in_training_translating_and_scoring(tmp_path):
    for number in range(3):
        stack = np.stack([noisy(9 * number + z)[0] // (1 + z) for z in range(5)])
        for side, values in (("input", stack.astype(np.uint16) * 9**number), ("target", stack)):
            (tmp_path / "data" / side).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(tmp_path / "data" / side / f"{number}.tif", values)
    run = train(tmp_path / "data", tmp_path / "run", **LIGHT, normalise="file")
    ponoms.translate(run, tmp_path / "data/input", out=tmp_path / "out", depth="uint8")
    error = tifffile.imread(tmp_path / "out/1.tif") - tifffile.imread(
        tmp_path / "data/target/1.tif"
    ).astype(int)
    assert np.abs(error).mean() < 3
    scores = ponoms.evaluate(run, tmp_path / "data", ["psnr"])
    assert scores["psnr"] == pytest.approx(
        10 * np.log10(255**2 / np.square(error).mean()), abs=0.01
    )
