"""Regression keeps measured values true: seeded properties through `train` and `translate`."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from helpers import SHARED, copier_file, needs_shared, planned, train
from scans import planes
from scipy import ndimage

import ponoms
from ponoms.data.batches import Batches
from ponoms.data.domain import Domain
from ponoms.media.image import Region
from ponoms.media.registry import open_image

SMALL = {"method": "regression", "generator": "light", "batch_size": 4, "optimizer": "muon"}
SMALL |= {"lr": 1e-3, "steps": 10, "flips": "all"}


def field(seed, side=48, blur=2):
    """Smooth values from 0 to 1."""
    values = ndimage.gaussian_filter(np.random.default_rng(seed).random((side, side)), blur)
    return (values - values.min()) / np.ptp(values)


def noisy_pair(seed):
    clean = 200 + 800 * field(seed)
    return np.rint(np.random.default_rng(seed + 99).normal(clean, 30)), np.rint(clean)


def written(root, make, count=10, **options):
    for number in range(count):
        for side, pixels in zip(("input", "target"), make(number), strict=True):
            (root / side).mkdir(parents=True, exist_ok=True)
            pixels = pixels.astype("float32") if pixels.dtype == float else pixels
            layout = {"planarconfig": "contig"} if pixels.ndim == 3 and not options else {}
            tifffile.imwrite(
                root / side / f"{number}.tif", pixels, photometric=1, **layout | options
            )
    return root


def model_of(root, make, **settings):
    return ponoms.load(train(written(root / "data", make), root / "run", **SMALL | settings))


def plan_of(data, **settings):
    return planned({"data": data, "method": "regression", "size": 32} | settings).plan


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return model_of(tmp_path_factory.mktemp("plain"), noisy_pair)


NEW = noisy_pair(50)[0].astype("float32")
CHANGES = {
    "scale": (lambda x: x * 1e-4, lambda x: x * 1e4),
    "offset": (lambda x: x - 5000, lambda x: x + 5000),
    "number type": (lambda x: x.astype("uint16"), lambda x: x),
    "transposing": (lambda x: x.T, lambda x: x.T),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_of_both_sides_is_that_change_of_the_result(name, plain, tmp_path):
    change, undo = CHANGES[name]
    model = model_of(tmp_path, lambda n: [*map(change, noisy_pair(n))])
    apart = np.abs(undo(model.translate(change(NEW))) - plain.translate(NEW)).mean()
    assert apart < (4 if name == "transposing" else 0.5)  # the noise is 30


def test_a_channel_does_not_depend_on_anothers_units(tmp_path):
    def results(gain):
        def pair(n):
            both = zip(noisy_pair(n), noisy_pair(n + 20), strict=True)
            return [np.dstack([first, gain * second]).astype("uint16") for first, second in both]

        return model_of(tmp_path / str(gain), pair).translate(pair(50)[0])[..., 0].astype(int)

    assert np.abs(results(1) - results(50)).max() <= 1


def test_spots_far_beyond_the_range_keep_their_height_and_get_a_wide_interval(plain):
    rows, columns = np.indices(NEW.shape)
    spots = [
        h * np.exp(-((rows - x) ** 2 + (columns - x) ** 2) / 8) for x, h in ((12, 3e3), (34, 9e3))
    ]
    source, truth = NEW + sum(spots), noisy_pair(50)[1] + sum(spots)
    output, widths = plain.translate(source.astype("float32"), uncertainty=True)
    for place in ((12, 12), (34, 34)):
        assert output[place] == pytest.approx(truth[place], rel=0.1)
        assert widths[place] > abs(output[place] - truth[place])
    np.testing.assert_allclose(plain.translate(source.astype("float32"), tile=32), output, atol=0.1)


def test_hot_pixels_that_training_has_met_are_no_signal(tmp_path):
    def pair(seed):
        source, target = noisy_pair(seed)
        source[5, 7] = 60000
        return source, target

    assert model_of(tmp_path, pair).translate(pair(50)[0].astype("float32"))[5, 7] < 6000


def test_the_same_counts_in_a_wider_type_give_the_same_counts(tmp_path):
    grey = Domain(channels=1)
    model, counts = ponoms.load(copier_file(tmp_path / "m", a=grey, b=grey)), 255 * field(0)
    np.testing.assert_array_equal(model.translate(counts.astype("uint16")), counts.astype("uint8"))


def test_few_photons_are_all_kept_against_noisy_targets(tmp_path, cli):
    def exposures(seed):
        return np.random.default_rng(seed).poisson(field(seed, 64, 4), (2, 64, 64)).astype("uint16")

    model = model_of(tmp_path, exposures, steps=60)
    outputs = np.array([model.translate(exposures(seed)[0]) for seed in range(50, 58)])
    truth = np.mean([field(seed, 64, 4) for seed in range(50, 58)])
    assert (outputs.dtype, outputs.mean()) == ("float32", pytest.approx(truth, rel=0.04))
    assert "next noisy frame" in cli("evaluate", tmp_path / "run", tmp_path / "data").out


def test_a_stacks_own_range_comes_from_all_its_planes(tmp_path):
    own = Domain(channels=1, dtype="float32", normalise="file")
    model, results = copier_file(tmp_path / "m", a=own, b=own.changed(normalise="fixed")), []
    for place in (0, 2):  # a quick sample takes the second of these, and not the first
        stack = np.tile(field(0).astype("float32"), (16, 1, 1))
        stack[place] *= 9
        tifffile.imwrite(tmp_path / f"{place}.tif", stack, imagej=True, metadata={"axes": "TYX"})
        (output,) = ponoms.translate(model, tmp_path / f"{place}.tif", out=tmp_path / "out").outputs
        results.append(planes(output)[9])
    np.testing.assert_allclose(*results, atol=1e-4)


def test_a_mosaic_is_cropped_at_even_pixels_and_not_flipped(tmp_path):
    def raw(seed):
        colours = np.dstack([field(3 * seed + n) for n in range(3)])
        rows, columns = np.indices((48, 48)) % 2
        return np.take_along_axis(colours, (rows + columns)[..., None], 2)[..., 0], colours

    config, data, plan = planned({"data": written(tmp_path, raw), "size": 32})
    assert (plan["crop starts"].value, config.flips) == ("even", "none")
    a, b, _ = Batches(data, 32, "none", 0, pin=False).take(0, 8)
    assert (a[:, 0, ::2, ::2] - b[:, 0, ::2, ::2]).abs().max() < 1e-5


@pytest.mark.parametrize("varies", [False, True])
def test_a_gain_is_allowed_for_only_where_the_inputs_do_not_tell_it(varies, tmp_path):
    def pair(seed):
        gain, (source, target) = 0.5 + seed / 10, noisy_pair(seed)
        return source * (1 if varies else gain), target * gain

    config = planned({"data": written(tmp_path, pair), "size": 32}).config
    assert config.loss_weights["fitted_l2"] == varies


@pytest.mark.parametrize("is_missing", [False, True])
def test_a_value_without_a_relation_to_the_inputs_is_named(is_missing, tmp_path, caplog):
    def pair(seed):
        source, target = noisy_pair(seed)
        return source, np.where(
            field(seed + 500 * is_missing, blur=1 + (not is_missing)) < 0.35, 0, target
        )

    plan_of(written(tmp_path, pair))
    assert ("give `ignore_label=0`" in caplog.text) == is_missing


def calibrated(x, y=None, z=1.0):
    stated = {"unit": "um", "spacing": z}
    return {"imagej": True, "resolution": (1 / x, 1 / (y or x)), "metadata": stated}


def test_mixed_pixel_sizes_are_brought_to_one_along_each_axis(tmp_path):
    written(tmp_path / "data", noisy_pair, **calibrated(1))
    written(tmp_path / "data", lambda n: [x[:, ::2] for x in noisy_pair(n)], 3, **calibrated(2, 1))
    _, data, plan = planned({"data": tmp_path / "data", "size": 32})
    assert "brought to this one" in plan["input pixel size"].evidence
    assert {data.cache.raster(x).size for x in data.train.a + data.train.b} == {(48, 48)}
    with open_image(tmp_path / "data/input/0.tif") as thick:
        assert data.a.zoom_for(thick.header) == pytest.approx((1, 2))


@pytest.mark.parametrize(
    ("spacing", "expected"), [(1, [3, 4, 5]), (0.5, [2, 4, 6]), (8, [4, 4, 4])]
)
def test_neighbours_lie_at_the_distance_of_training(spacing, expected, tmp_path):
    options = calibrated(1, z=spacing)
    options["metadata"]["axes"] = "ZYX"
    tifffile.imwrite(tmp_path / "a.tif", np.indices((9, 8, 8), "float32")[0], **options)
    reading = Domain(slices=3, slice_distance=1e-6).reading
    with open_image(tmp_path / "a.tif", reading.options()) as image:
        assert image.read(Region(4)).pixels[0, 0].tolist() == expected


def test_the_audit_is_stored_shown_and_told_wherever_a_failed_model_is_used(tmp_path, cli):
    written(tmp_path / "data/train", noisy_pair)
    written(tmp_path / "data/val", lambda n: (noisy_pair(n + 20)[0], 0.8 * noisy_pair(n + 20)[1]))
    run = train(tmp_path / "data", tmp_path / "run", **SMALL)
    audit = ponoms.load(run).model.spec.audit
    assert [x.value for x in (audit.means, audit.slope)] == pytest.approx([1.25, 1.25], abs=0.03)
    said = cli("translate", run, tmp_path / "data/val/input", "--out", tmp_path / "out").err
    assert "failed its audit: the outputs' mean is 1.25 times" in said
    result = cli("evaluate", run, tmp_path / "data", "--json", tmp_path / "s.json")
    assert "Audit at the end of its run" in result.out
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["mean_ratio"] == pytest.approx(audit.means.value, abs=1e-3)
    assert scores["lead_over_blur"] == pytest.approx(scores["psnr"] - scores["psnr_blur"])


def test_a_default_evaluation_downloads_nothing(plain, offline, cli):
    run = plain.saved.path.parent
    result = cli("evaluate", run, run.parent / "data")
    assert (result.status, "psnr" in result.out, "unavailable" in result.out) == (0, True, False)
    assert plain.model.spec.doubts() == []


def test_no_interval_is_calibrated_on_training_images(tmp_path):
    run = train(written(tmp_path / "data", noisy_pair, 2), tmp_path / "run", **SMALL)
    spec = ponoms.load(run).model.spec
    assert (spec.interval, spec.audit.is_held_out) == (None, False)


@needs_shared
@pytest.mark.parametrize(
    ("folder", "most_error"),
    [
        ("one_sided_light", 380),  # a constant has about 550
        ("scattered_targets", 0.2),
        ("no_data_halo", 8),
        ("pet_uptake", 0.25),
        ("cells_in_few_frames", 60),
        ("photon_counts", 0.15),
        ("dim_channel", 4),
        ("slice_spacing", 32),
    ],
)
def test_situations_that_users_have_met(folder, most_error, tmp_path):
    data = shutil.copytree(SHARED / "inputs/measured" / folder, tmp_path / "data")
    run = train(data, tmp_path / "run", recipe="quick", encoder="scratch", width=8, steps=30)
    for output in ponoms.translate(run, data / "new", out=tmp_path / "out").outputs:
        truth = next(x for x in (data / "truth" / output.name, data / "truth/a.tif") if x.exists())
        with open_image(output) as image:
            mask = image.read().full_mask
        errors = np.abs(planes(output).astype(float) - planes(truth))[:, mask, -1]
        assert errors.mean() < most_error
