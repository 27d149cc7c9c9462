"""The shipped denoiser, and training from noisy images alone."""

import nibabel
import numpy as np
import pytest
import tifffile
from helpers import assert_identical, planned, read, refused, save, state
from scipy import ndimage
from skimage import data

import ponoms
from ponoms.data.batches import Batches
from ponoms.data.domain import Domain
from ponoms.evaluation.removal import MOST_STRUCTURE, Removal

FEW_STEPS = {"method": "denoise", "size": 48, "batch_size": 2, "steps": 2}


@pytest.fixture(scope="module")
def denoise():
    return ponoms.load("denoise").translate


def field(seed=0, side=128):
    """Soft spots on a dim background, from 10 to 200."""
    points = np.random.default_rng(seed).random((side, side)) < 0.004
    spots = ndimage.gaussian_filter(points.astype(float), 2.5)
    return 10 + 190 * spots / spots.max()


def shot(clean, seed=0, gain=4):
    return gain * np.random.default_rng([seed, 1]).poisson(clean / gain).astype(np.float32)


def psnr(first, second):
    return 10 * np.log10(255**2 / np.square(np.subtract(first, second, dtype=float)).mean())


@pytest.mark.parametrize("twin", ["none", "ms"])
def test_it_beats_every_blur_on_a_photo_and_on_a_sample(twin):
    denoise, photo = ponoms.load(f"denoise/{twin}").translate, data.camera()[64:256, 160:352]
    noise = np.random.default_rng(0).normal(0, 25, photo.shape)
    for clean, noisy in ((photo, photo + noise), (field(), shot(field()))):
        blurs = [psnr(ndimage.gaussian_filter(noisy, x), clean) for x in (0.7, 1, 1.5, 2)]
        assert psnr(denoise(noisy), clean) > max(blurs) + 2


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("uint16", 100, 3000),
        ("int16", 7, -1024),
        ("int32", 1, 10**9),
        ("float32", 1e-9, 0),
        ("float64", 1e-3, 1e6),
    ],
)
def test_gain_offset_and_number_type_change_nothing(denoise, dtype, gain, offset):
    noisy = shot(field())
    result = denoise((noisy.astype(float) * gain + offset).astype(dtype))
    assert result.dtype == dtype
    assert psnr((result.astype(float) - offset) / gain, denoise(noisy)) > 55


@pytest.mark.parametrize("photons", [0.3, 3, 30])
def test_the_mean_is_kept_also_in_whole_numbers(photons, tmp_path, cli):
    counts = shot(field(side=256) / field(side=256).mean() * photons, gain=1).astype(np.uint8)
    save(tmp_path / "in/a.png", counts), save(tmp_path / "in/b.tif", counts)
    told = cli("translate", "denoise", tmp_path / "in", "--out", tmp_path / "out").err
    png, tiff = (read(tmp_path / "out" / name).pixels for name in ("a.png", "b.tif"))
    most_off = 0.01 if photons > 1 else 0.02  # some lone photons are taken for hot pixels
    assert [png.mean(), tiff.mean()] == pytest.approx([counts.mean()] * 2, rel=most_off)
    assert (tiff.dtype == "float32") == ("--format tiff keeps" in told) == (photons < 1)


@pytest.mark.parametrize("name", ["camera", "astronaut", "coins", "page"])
def test_a_clean_image_is_left_alone(denoise, name):
    clean = getattr(data, name)()[:256, :256]
    assert psnr(denoise(clean), clean) > 42


def test_a_flat_or_tiny_image_comes_back_as_it_is(denoise):
    for image in (np.full((20, 30), 7, np.uint8), np.zeros((9, 9, 2)), np.full((1, 1), 3e8)):
        np.testing.assert_allclose(denoise(image), image, rtol=1e-6, atol=1e-6)


def test_stains_do_not_leak_into_each_other_and_a_photos_colours_help(denoise):
    stains = np.dstack([shot(field(0)), 100 * shot(field(1)), np.zeros((128, 128), np.float32)])
    one_by_one = np.dstack([denoise(stains[..., n]) for n in range(3)])
    np.testing.assert_allclose(denoise(stains), one_by_one, atol=0.05)
    clean = data.astronaut()[50:210, 140:300]
    noisy = clean + np.random.default_rng(0).normal(0, 25, clean.shape)
    one_by_one = np.dstack([denoise(noisy[..., n]) for n in range(3)])
    assert psnr(denoise(noisy), clean) > psnr(one_by_one, clean) + 1


def test_a_folder_of_unlike_files_keeps_their_axes_and_units(denoise, tmp_path):
    noisy, folder = shot(field(side=48)), tmp_path / "in"
    stack = np.stack([[noisy * (1 + 9 * c) + z for c in range(5)] for z in range(2)]).astype("u2")
    save(folder / "plain.png", noisy.clip(0, 255).astype(np.uint8))
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    scan = nibabel.Nifti1Image(np.dstack([noisy] * 2).astype(np.int16), np.diag([2, 2, 3, 1]))
    scan.header.set_slope_inter(0.5, -1000)
    nibabel.save(scan, folder / "scan.nii.gz")
    ponoms.translate("denoise", folder, out=tmp_path / "out", uncertainty=True)
    result = tifffile.imread(tmp_path / "out/stack.tif")
    assert (result.shape, result.dtype) == (stack.shape, stack.dtype)
    assert psnr(result[0, 4] / 37, denoise(noisy)) > 60
    written = nibabel.load(tmp_path / "out/scan.nii.gz")
    assert (written.get_data_dtype(), written.dataobj.slope) == ("int16", 0.5)
    assert psnr((written.get_fdata()[..., 0] + 1000) * 2, field(side=48)) > 34
    widths = tifffile.imread(tmp_path / "out/stack_uncertainty.tif")
    assert widths[0, 4].mean() == pytest.approx(37 * widths[0, 0].mean(), rel=0.01)


def test_its_intervals_hold_most_pixels(denoise):
    photo = data.camera()[64:320, 128:384].astype(float)
    for clean in (photo, field(side=256)):
        result, widths = denoise(shot(clean), uncertainty=True)
        assert 0.75 < (np.abs(result - clean) <= widths).mean() < 0.98


def test_a_folder_called_denoise_does_not_hide_it(tmp_path, monkeypatch):
    save(tmp_path / "denoise/a.png", np.zeros((8, 8), np.uint8))
    monkeypatch.chdir(tmp_path)
    assert ponoms.load("denoise").model.spec.a.takes_any_image


def fields_found(folder):
    _, found, plan = planned({"data": folder, "method": "denoise"})
    return found, plan["repeated shots"].value


def test_repeats_are_found_by_their_pixels_and_never_parted(tmp_path):
    for number in range(18):  # their names say nothing, and they bleach
        save(tmp_path / f"{number}.tif", shot(field(number % 6) * (1 - number / 70), number))
    found, decided = fields_found(tmp_path)
    assert decided == "6 fields"
    assert len({int(x.name) % 6 for x in found.held_out.a}) == 1 < len(found.held_out.a) == 3
    input, target = (
        found.cache.raster(x[0]).pixels[..., 0] for x in (found.train.a, found.train.b)
    )
    assert target.mean() == pytest.approx(input.mean(), rel=1e-3)
    assert psnr(target, field(0)) == pytest.approx(psnr(input, field(0)) + 2.4, abs=0.6)
    batch = Batches(found, 64, "all", 0, False).take(0, 16)
    grain = [x.diff().var() for x in (batch.a, batch.b)]
    assert grain[1] / grain[0] == pytest.approx(0.53, abs=0.06)


@pytest.mark.parametrize(
    ("axes", "motion", "expected"), [("TYX", 0, "1 fields"), ("TYX", 2, "none"), ("ZYX", 0, "none")]
)
def test_frames_are_repeats_only_if_nothing_moves(tmp_path, axes, motion, expected):
    frames = np.stack([shot(np.roll(field(), motion * n, 0), n) for n in range(4)])
    tifffile.imwrite(tmp_path / "series.tif", frames, imagej=True, metadata={"axes": axes})
    assert fields_found(tmp_path)[1] == expected


def test_copies_are_no_repeats(tmp_path):
    for number in range(4):
        save(tmp_path / f"{number}.tif", shot(field()))
    assert fields_found(tmp_path)[1] == "none"
    with refused("0 of 4 images differ from another by noise alone"):
        planned({"data": tmp_path, "method": "denoise", "repeats": True})


@pytest.mark.parametrize("shots", [1, 2])
def test_a_run_on_unlike_noisy_files_resumes_and_takes_any_image(tmp_path, cli, shots):
    for number in range(shots):
        save(tmp_path / f"in/grey{number}.png", shot(field(side=64), number).astype(np.uint16))
        bands = np.stack([shot(field(band, 64), number) for band in (1, 2)])
        tifffile.imwrite(tmp_path / f"in/bands{number}.tif", bands, imagej=True)
    settings = FEW_STEPS | {"data": tmp_path / "in"}
    whole = ponoms.train(settings | {"out": tmp_path / "whole", "steps": 4})
    stopped = ponoms.train(settings | {"out": tmp_path / "stopped"})
    told = cli("resume", stopped, "--steps", 4)
    assert ("checked without references" in told.out + told.err) == (shots == 1)
    assert_identical(state(whole), state(stopped))
    assert ponoms.load(whole).translate(np.ones((20, 20, 4), np.int16)).shape == (20, 20, 4)


def test_without_references_it_says_what_was_removed(tmp_path, cli):
    noise = np.random.default_rng(0).normal(0, 10, (3, 128, 128))
    for number in range(3):
        save(tmp_path / f"in/{number}.tif", (field(number) + noise[number]).astype(np.float32))
    checks = ponoms.evaluate("denoise", tmp_path / "in")
    assert checks["mean_ratio"] == pytest.approx(1, abs=0.01)
    assert checks["removed"] == pytest.approx(10, rel=0.06)
    assert checks["structure_removed"] < MOST_STRUCTURE / 2
    result = cli("evaluate", "denoise", tmp_path / "in", "--figure", tmp_path / "removed.png")
    assert "no references" in result.out and (tmp_path / "removed.png").exists()
    with refused("no references, so it cannot rank"):
        ponoms.compare("denoise", data=tmp_path / "in")


def test_a_blur_that_takes_structure_out_is_noticed():
    domain = Domain(channels=1)
    noisy = domain.encode((field() + np.random.default_rng(0).normal(0, 5, (128, 128)))[..., None])
    blurred = ndimage.gaussian_filter(noisy, 2.5, axes=(1, 2))
    (doubt,) = Removal.of(noisy, blurred, np.ones((128, 128), bool), domain).doubts()
    assert "is structure" in doubt


@pytest.mark.parametrize("is_noisy", [True, False])
def test_pairs_start_from_it_where_a_trial_shows_that_it_helps(denoise, tmp_path, is_noisy):
    for number in range(8):
        clean = field(number).astype(np.float32)
        save(tmp_path / f"input/{number}.tif", shot(clean, number) if is_noisy else clean)
        save(
            tmp_path / f"target/{number}.tif", 3 * (clean if is_noisy else shot(clean, number)) + 50
        )
    settings = {"data": tmp_path, "encoder": "scratch", "width": 4, "steps": 1, "lr": 1e-6}
    config, _, plan = planned(settings)
    assert "after the shipped denoiser" in plan["head start"].evidence
    assert config.denoise_first == is_noisy
    if is_noisy:
        translate = ponoms.load(ponoms.train(settings | {"out": tmp_path / "run"})).translate
        noisy = shot(field(9, 200))
        assert (
            psnr((translate(noisy) - 50) / 3, field(9, 200))
            > psnr(denoise(noisy), field(9, 200)) - 0.2
        )
        np.testing.assert_allclose(translate(noisy, tile=64), translate(noisy), atol=0.01)
