"""Training on clean images alone."""

from io import BytesIO

import numpy as np
import pytest
from helpers import assert_identical, photo, planned, refused, save, state, train
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2ycbcr
from skimage.data import camera
from skimage.metrics import peak_signal_noise_ratio

import ponoms
from ponoms.data.batches import Batches
from ponoms.data.camera_noise import with_camera_noise
from ponoms.data.degrading import degraded
from ponoms.data.domain import Domain
from ponoms.settings.degradation import Degradation
from ponoms.settings.training import TrainConfig

SMALL = {"recipe": "quick", "generator": "restorer", "batch_size": 2}


def made(pixels, text, seed=0):
    domain, random = Domain(channels=pixels.shape[2]), np.random.default_rng(seed)
    values = degraded(domain.encode(pixels), domain, Degradation.parsed(text), random)
    return (values.transpose(1, 2, 0) + 1) * 127.5


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number in range(8):
        save(root / f"{number}.png", photo(number, 50, 61))
    return root


def test_the_flag_has_one_form_however_it_is_typed():
    for typed in ("JPEG = 30, gray noise=5-50.0", ["grey", "noise=5-50", "jpeg=30"]):
        config = TrainConfig.checked({"degrade": typed})
        assert config.degrade == "grey,noise=5-50,jpeg=30"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("noise", "cannot take 'noise'.*noise=25"),
        ("fog=2", "cannot take 'fog=2'"),
        ("", "cannot take ''"),
        ("noise=50-5", "the lower value first"),
        ("jpeg=0", "jpeg from 1 to 100"),
        ("blur=1,blur=2", "names blur twice"),
    ],
)
def test_what_cannot_be_meant_is_refused(text, cause):
    with refused(cause):
        TrainConfig.checked({"degrade": text})


def test_noise_has_its_sigma_and_is_not_clipped():
    noisy = made(np.zeros((200, 200, 1), np.uint8), "noise=25")
    assert (noisy.mean(), noisy.std()) == pytest.approx((0, 25), abs=0.3)
    sigmas = [made(np.zeros((40, 40, 1), np.uint8), "noise=5-50", n).std() for n in range(40)]
    assert 4.5 < min(sigmas) < 10 < 45 < max(sigmas) < 52


def test_blur_shrink_and_jpeg_are_those_of_scipy_and_pillow():
    pixels, image, saved = photo(0, 48, 64), Image.fromarray(photo(0, 48, 64)), BytesIO()
    image.save(saved, "JPEG", quality=30)
    expected = {
        "blur=1.5": ndimage.gaussian_filter(pixels.astype(float), 1.5, axes=(0, 1)),
        "shrink=2": image.resize((32, 24)).resize((64, 48)),
        "jpeg=30": Image.open(saved),
    }
    for text, reference in expected.items():
        assert np.abs(made(pixels, text) - np.asarray(reference)).mean() < 0.45


def test_the_camera_keeps_the_mean_and_has_every_kind_of_noise():
    clean = np.repeat([20, 200], 32).astype(np.float32) * np.ones((1, 64, 1), np.float32)
    noises = [with_camera_noise(clean, np.random.default_rng(n))[0] - clean[0] for n in range(150)]
    noisy = [x / x.std() for x in noises if x.any()]
    assert 10 < len(noises) - len(noisy) < 30
    assert abs(np.median([x.mean() for x in noisy])) < 0.01
    found = {
        "photons": [x[:, 32:].var() > 5 * x[:, :32].var() for x in noisy],
        "read noise": [0.8 < x[:, 32:].var() / x[:, :32].var() < 1.2 for x in noisy],
        "correlated": [(x[1:, 1:] * x[:-1, 1:]).mean() > 0.4 for x in noisy],
        "stripes": [max(x.mean(0).std(), x.mean(1).std()) > 0.4 for x in noisy],
        "hot pixels": [x.max() > 12 for x in noisy],
    }
    assert [kind for kind, cases in found.items() if not 1 < sum(cases) < 100] == []


def test_each_crop_is_degraded_afresh_and_as_the_step_says(photos):
    _, data, plan = planned({"data": photos, "degrade": "noise=25", "size": 48})
    assert plan["network"].value.startswith("restorer")
    assert "head start" not in [row.name for row in plan.decisions]  # it is of one band
    first, again, later = (Batches(data, 48, "none", 0, False).take(n, 2) for n in (0, 0, 7))
    assert (first.a == again.a).all()
    noises = [(x.a - x.b).numpy().ravel() * 127.5 for x in (first, later)]
    assert noises[0].std() == pytest.approx(25, rel=0.03)
    assert abs(np.corrcoef(noises)[0, 1]) < 0.05


def test_a_run_resumes_exactly_and_is_scored_on_the_same_inputs_each_time(photos, tmp_path, cli):
    settings = SMALL | {"degrade": "blur=1,noise=10-20", "steps": 4, "keep_every": 2}
    whole = train(photos, tmp_path / "whole", **settings)
    stopped = train(photos, tmp_path / "stopped", **settings | {"steps": 2})
    assert cli("resume", stopped, "--steps", 4).status == 0
    assert_identical(state(whole), state(stopped))
    assert ponoms.evaluate(whole, photos) == ponoms.evaluate(whole, photos)
    assert "after blur=1,noise=10-20, with a fixed seed" in cli("evaluate", whole, photos).out
    scores = ponoms.evaluate(whole, photos, degrade="noise=25")
    assert scores["psnr_input"] == pytest.approx(20 * np.log10(255 / 25), abs=0.15)


@pytest.mark.parametrize(("shrink", "times"), [("2", 2), ("3", 3), ("2-4", 2)])
def test_a_shrunk_inputs_network_works_on_the_small_pixels(photos, tmp_path, shrink, times):
    model = ponoms.load(train(photos, tmp_path, degrade=f"shrink={shrink}", size=48, **SMALL))
    assert model.translate(photo(0, 21, 30)).shape == (21 * times, 30 * times, 3)
    assert model.network().generator.encoder[0][0].stride == (times, times)


def test_grey_gives_a_model_from_one_band_to_colour(photos, tmp_path):
    model = ponoms.load(train(photos, tmp_path / "run", degrade="grey"))
    assert (model.input.bands, model.output.bands) == (1, 3)
    assert "psnr" in ponoms.evaluate(model, photos)
    save(tmp_path / "grey" / "0.png", photo(bands=1))
    with refused("--degrade grey needs colour images"):
        train(tmp_path / "grey", tmp_path / "other", degrade="grey")


def test_the_protocol_is_y_less_a_border_beside_bicubic(photos, tmp_path, cli):
    run = train(photos, tmp_path / "run", degrade="shrink=2", **SMALL)
    large = photo(9, 48, 64) // 4  # the peak is 255 however dark the image is
    small = np.asarray(Image.fromarray(large).resize((32, 24)))
    save(tmp_path / "set/lr/0.png", small), save(tmp_path / "set/hr/0.png", large)
    ours, theirs = (rgb2ycbcr(x)[2:-2, 2:-2, 0] for x in (ponoms.load(run).translate(small), large))
    scores = ponoms.evaluate(run, tmp_path / "set", protocol=True)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(theirs, ours, data_range=255))
    assert "bicubic" in cli("evaluate", run, tmp_path / "set", "--protocol").out


def test_one_folder_is_told_of_both_ways_and_two_sides_of_neither(photos, tmp_path):
    with refused("--method denoise.*--degrade noise=25"):
        train(photos, tmp_path / "run")
    save(tmp_path / "noisy/0.png", photo()), save(tmp_path / "clean/0.png", photo(1))
    with refused("has two sides, noisy/ and clean/, but --degrade takes one set"):
        train(tmp_path, tmp_path / "run", degrade="noise=25")
    with refused("--degrade makes pairs, which --method cut does not use"):
        train(photos, tmp_path / "run", degrade="noise=25", method="cut")


def test_grey_images_start_from_the_shipped_denoiser_unless_the_network_is_named(tmp_path):
    for number in range(8):
        save(tmp_path / f"{number}.png", camera()[64 * number :][:64, 200:300])
    settings = {"data": tmp_path, "degrade": "noise=25"}
    assert planned(settings)[0].init.endswith("denoise")
    assert planned(settings | {"generator": "restorer"})[0].init is None
