"""Units, ranges, labels and no-data."""

import numpy as np
import pytest
import rasterio
import tifffile
import torch
from helpers import (
    ADVERSARIAL,
    CPU,
    TINY,
    assert_identical,
    batch_for,
    make_learner,
    model_file,
    photo,
    planned,
    random_model,
    save,
    state,
    train,
)
from PIL import Image
from skimage.metrics import structural_similarity

import ponoms
from ponoms import PonomsError
from ponoms.data.batches import Batches
from ponoms.data.domain import Domain
from ponoms.data.statistics import measure
from ponoms.evaluation.pixel_scores import pixel_score
from ponoms.inference.translator import Translator
from ponoms.media.raster import Raster
from ponoms.methods.adversary import Adversary
from ponoms.planning.plan import domain_of
from ponoms.training.step import Acceleration, Step

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MR = Domain(channels=1, dtype="uint16", low=(0,), high=(2550,))
CT = Domain(channels=1, dtype="int16", low=(-1000,), high=(1550,))
GREY = photo(bands=1)[..., 0]
COUNTS = GREY.astype(np.uint16) * 10


def translator(a, b):
    return Translator(random_model(spec={"a": a, "b": b}), CPU)


def side(images, labels="auto"):
    return domain_of([measure(Raster(np.atleast_3d(x))) for x in images], labels=labels)


def test_outputs_have_the_targets_type_and_units():
    shades = translator(Domain(channels=1), Domain(channels=1)).translate(GREY / np.float32(255))
    output = translator(MR, CT).translate(COUNTS)
    assert output.dtype == np.int16
    np.testing.assert_allclose(output, shades * 2550 - 1000, atol=0.6)
    as_floats = translator(MR, CT).translate(COUNTS, depth="float32")
    np.testing.assert_allclose(as_floats, shades * 2550 - 1000, atol=0.1)
    np.testing.assert_allclose(
        translator(MR, CT).translate(COUNTS, depth="uint8"), shades * 255, atol=0.6
    )


@pytest.mark.parametrize("target", [CT, Domain()])
@pytest.mark.parametrize("depth", ["int16", "int32", "uint32", "int64", "float32", "float64"])
def test_the_same_counts_in_another_type_give_the_same_result(depth, target):
    for source, counts in ((MR, COUNTS), (Domain(channels=1), GREY)):
        translate = translator(source, target).translate
        np.testing.assert_array_equal(
            translate(counts.astype(depth)), translate(counts), strict=True
        )


@pytest.mark.parametrize(("files", "size"), [([0], 1), ([0], 3), (range(6), 1)])
def test_isolated_extremes_do_not_set_the_range(caplog, files, size):
    images = [COUNTS.copy() for _ in range(6)]
    for number in files:
        images[number][5 : 5 + size, 5 : 5 + size] = 65535
    domain = side(images)
    assert (domain.low, domain.high) == ((COUNTS.min(),), (COUNTS.max(),))
    assert "(65535 to 65535) that were left out" in caplog.text


@pytest.mark.parametrize(("files", "size"), [([0], 5), ([0, 3], 2), (range(6), 1)])
def test_sparse_signal_is_not_clipped(files, size):
    images = [COUNTS // 10 for _ in range(6)]
    for number in files:
        images[number][number : number + size, 5 : 5 + size] = 9000
    assert side(images).high == (9000,)


def test_grey_stored_as_rgb_stays_grey():
    assert side([np.dstack([GREY] * 3)]).channels == 1
    assert side([np.dstack([GREY] * 3), photo()]).channels == 3


def test_few_values_are_labels_only_in_patches_or_by_the_flag():
    patches, photons = (
        GREY // 100 * 7,
        np.random.default_rng(0).poisson(0.3, (40, 40)).astype(np.uint8),
    )
    assert side([patches]).labels == ((0,), (7,), (14,))
    assert side([patches], labels="none").labels is side([photons]).labels is None
    assert side([photons], labels="a").labels
    with pytest.raises(PonomsError, match="over 64 distinct values"):
        side([GREY], labels="a")


def test_label_maps_get_no_new_class_in_training_or_in_outputs(tmp_path, cli):
    colours = np.array([[255, 0, 0], [0, 0, 255], [9, 200, 9]], np.uint8)
    for number in range(2):
        save(tmp_path / f"data/images/{number}.jpg", photo(number))
        save(
            tmp_path / f"data/masks/{number}.png",
            colours[photo(number, 10, 10, 1)[..., 0].repeat(4, 0).repeat(4, 1) // 100],
        )
    _, data = planned(TINY | {"data": tmp_path / "data"})[:2]
    targets = Batches(data, 32, "all", 0, pin=False).take(0, 4).b
    assert len(targets.movedim(1, 3).flatten(0, 2).unique(dim=0)) == 3
    model = model_file(tmp_path / "m", spec={"b": data.b})
    command = [
        "translate",
        model,
        tmp_path / "data/images",
        "--out",
        tmp_path / "out",
        "--resize",
        28,
    ]
    assert cli(*command).status == 0
    found = {colour for _, colour in Image.open(tmp_path / "out/0.png").getcolors(9999)}
    assert len(found) > 1 and found <= set(map(tuple, colours.tolist()))
    assert "blurs label maps" in cli(*command, "--format", "jpg").err


def test_chosen_bands_are_trained_on_and_remembered(tmp_path):
    bands = photo(bands=5)
    for name in "AB":
        (tmp_path / name).mkdir()
        np.save(tmp_path / f"{name}/0.npy", bands)
    model = ponoms.load(
        train(tmp_path, tmp_path / "run", method="pix2pix", bands_a="4,2", bands_b=[5])
    )
    np.testing.assert_array_equal(model.translate(bands), model.translate(bands[..., [3, 1]]))
    assert model.translate(bands).shape == (40, 40, 1)


def with_gap(path, values, marker, declared=True):
    values = values.astype(np.float32)
    values[:12] = marker
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, extratags=[(42113, "s", 0, repr(marker))] * declared)
    return path


MARKERS = [(-9999.0, True), (0.0, True), (np.nan, False), (float(np.finfo("f4").min), False)]


def test_the_marker_changes_no_range_weight_or_score(tmp_path, cli):
    results = []
    for number, (marker, declared) in enumerate(MARKERS):
        data = tmp_path / f"data{number}"
        for name in ("input", "target"):
            with_gap(data / f"{name}/0.tif", COUNTS + 500, marker, declared)
        run = train(data, tmp_path / f"run{number}")
        assert ponoms.load(run).model.spec.a.low == ((COUNTS[12:] + 500).min(),)
        scores = cli(
            "evaluate", run, data, "--metrics", "l1,ssim", "--resize", 30
        ).out.splitlines()[1:]
        results.append((state(run), scores))
        preview = np.asarray(Image.open(run / "previews/step-0000002.png"))
        assert all((preview[30:50, left : left + 128] == 128).all() for left in (4, 136, 268))
        assert_identical(results[-1][0], results[0][0])
        assert scores == results[0][1] != []


@pytest.mark.parametrize(("marker", "declared"), MARKERS)
@pytest.mark.parametrize(
    "target", [CT, Domain(channels=1, high=(3,)), Domain(dtype="float32", high=(9,))]
)
def test_gaps_are_declared_in_the_output_and_do_not_spread(tmp_path, cli, marker, declared, target):
    model = model_file(tmp_path / "m", spec={"a": MR, "b": target})
    source = with_gap(tmp_path / "a.tif", COUNTS + 500, marker, declared)
    assert cli("translate", model, source, "--out", tmp_path / "out", "--resize", 20).status == 0
    with rasterio.open(tmp_path / "out/a.tif") as file:
        output = file.read(masked=True)
    assert output.mask[:, :12].all() and not output.mask[:, 12:].any()
    assert np.isfinite(output).all() and output.std() > 0


@pytest.mark.parametrize("method", ADVERSARIAL)
def test_no_adversary_sees_into_no_data(method, monkeypatch):
    learner, fakes, look = make_learner(method, batch_size=2), [], Adversary.look
    a, b, _ = batch_for(learner)
    valid = torch.ones_like(a[:, :1])
    valid[-1, :, :9] = 0

    def watch(adversary, real, fake, *arguments, **options):
        fakes.append(fake)
        return look(adversary, real, fake, *arguments, **options)

    monkeypatch.setattr(Adversary, "look", watch)
    Step(learner, Acceleration(batch_passes=True))(a * valid, b * valid, valid)
    assert fakes
    assert all(torch.equal(fake != 0, valid[-2:].bool().expand_as(fake)) for fake in fakes)


def test_no_data_counts_for_no_term_of_regression():
    learner = make_learner("regression", batch_size=2, lr=1e-12)
    (a, b, _), mask = batch_for(learner), torch.ones(2, 1, 32, 32)
    mask[:, :, :9] = 0
    learner.begin_step(5, 10)
    step = Step(learner, Acceleration())
    torch.testing.assert_close(step(a, b, mask), step(a, b * mask, mask))


def test_pixel_scores_count_only_what_is_valid():
    first, second = (photo(n, bands=1)[..., 0] / 255 for n in (0, 1))
    valid = np.ones((40, 40), bool)
    valid[:12] = False
    pair = [((2 * x - 1) * valid)[None] for x in (first, second)]
    assert pixel_score("l1", *pair, valid) == pytest.approx(np.abs(first - second)[12:].mean())
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    expected = structural_similarity(first[12:], second[12:], **options)
    assert pixel_score("ssim", *pair, valid) == pytest.approx(expected)
    assert pixel_score("structure", pair[0], pair[0] + 0.2 * valid, valid) == pytest.approx(1)
