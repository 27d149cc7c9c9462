"""Medical volumes, on files that nibabel, SimpleITK and pydicom write and read."""

import gzip
import shutil

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as itk
import tifffile
from helpers import TINY, model_file, photo, planned, refused, save, train
from pydicom import uid
from scans import (
    HU,
    LINEAR,
    NAME,
    OBLIQUE,
    assert_same_grid,
    ct,
    head,
    nifti,
    planes,
    read_series,
    series,
)

import ponoms
from ponoms.data.batches import Batches
from ponoms.media.registry import find_images


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_file(tmp_path_factory.mktemp("ct") / "m.safetensors", spec={"a": HU, "b": HU})


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    """The target is the slice above, at another gain for each patient's input."""
    root, ringing = tmp_path_factory.mktemp("mri"), np.zeros(head().shape, np.float32)
    ringing[3:5, 3:33] = 40
    for seed, gain in enumerate((1, 0.6, 1.7)):
        nifti(root / f"T1/p{seed}.nii.gz", head(seed) * gain)
        nifti(root / f"T2/p{seed}.nii.gz", np.roll(head(seed), -1, 2) - ringing)
    return root


@pytest.fixture(scope="module")
def mr_run(patients, tmp_path_factory):
    return train(patients, tmp_path_factory.mktemp("mr") / "run", a="T1", b="T2", **LINEAR)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_an_output_lies_on_its_inputs_grid(suffix, model, tmp_path):
    original = itk.ReadImage(nifti(tmp_path / "first.nii", head()))
    itk.WriteImage(original, tmp_path / f"scan{suffix}")
    for name in ("first.nii", f"scan{suffix}"):
        ponoms.translate(model, tmp_path / name, out=tmp_path / "out")
    output = itk.ReadImage(tmp_path / f"out/scan{suffix}")
    assert_same_grid(output, original)
    assert output.GetPixelID() == itk.sitkInt16
    expected = nibabel.load(tmp_path / "out/first.nii").get_fdata()
    np.testing.assert_array_equal(itk.GetArrayFromImage(output).T, expected)


@pytest.mark.parametrize("codes", ["RAS", "LPS", "PIR", "SLA"])
def test_slices_are_axial_however_the_file_stores_them(codes, model, tmp_path):
    usual = nibabel.load(nifti(tmp_path / "in/usual.nii", head()))
    turn = nibabel.orientations.axcodes2ornt(codes)
    turned = usual.as_reoriented(
        nibabel.orientations.ornt_transform([[0, 1], [1, 1], [2, 1]], turn)
    )
    nibabel.save(turned, tmp_path / "in/turned.nii")
    expected = head()[::-1, ::-1].T  # the patient's right on the left, and their front on top
    np.testing.assert_array_equal(planes(tmp_path / "in/turned.nii")[..., 0], expected)
    ponoms.translate(model, tmp_path / "in", out=tmp_path / "out")
    first, second = (nibabel.load(tmp_path / f"out/{x}.nii") for x in ("usual", "turned"))
    np.testing.assert_allclose(second.affine, turned.affine, atol=1e-5)
    np.testing.assert_array_equal(nibabel.as_closest_canonical(second).dataobj, first.dataobj)


def test_scaled_values_are_applied_and_outputs_keep_the_targets_units(patients, tmp_path):
    data = shutil.copytree(patients, tmp_path / "data")
    for seed in range(3):
        target = nibabel.Nifti1Image((head(seed) * 10).astype(np.int16), OBLIQUE)
        target.header.set_slope_inter(0.01, -3)
        nibabel.save(target, data / f"T2/p{seed}.nii.gz")
    run = train(data, tmp_path / "run", a="T1", b="T2", **LINEAR)
    ponoms.translate(run, data / "T1/p1.nii.gz", out=tmp_path / "out")
    found, wanted = (nibabel.load(x / "p1.nii.gz") for x in (tmp_path / "out", data / "T2"))
    assert found.get_data_dtype() == np.int16
    assert np.abs(found.get_fdata() - wanted.get_fdata()).mean() < 3  # of a range of 60


def test_the_network_sees_the_neighbouring_slices(mr_run, patients, tmp_path):
    assert ponoms.load(mr_run).input.bands == 1
    ponoms.translate(mr_run, patients / "T1/p1.nii.gz", out=tmp_path)
    found = nibabel.load(tmp_path / "p1.nii.gz").get_fdata()
    above, own = (np.corrcoef(found.ravel(), np.roll(head(1), n, 2).ravel())[0, 1] for n in (-1, 0))
    assert above > 0.99 > own


def test_colours_are_not_taken_for_slices_and_each_band_has_its_own(mr_run, tmp_path):
    bands = np.stack([head(seed).T for seed in (4, 5, 6)], 1)
    tifffile.imwrite(tmp_path / "all.tif", bands, imagej=True, metadata={"axes": "ZCYX"})
    tifffile.imwrite(tmp_path / "one.tif", bands[:, 1], imagej=True, metadata={"axes": "ZYX"})
    with refused("has 3 bands, but the model takes 1"):
        ponoms.load(mr_run).translate(save(tmp_path / "colour.png", photo()))
    for name in ("all.tif", "one.tif"):
        ponoms.translate(mr_run, tmp_path / name, out=tmp_path / "out", each_band=True)
    every, one = (tifffile.imread(tmp_path / f"out/{name}.tif") for name in ("all", "one"))
    np.testing.assert_array_equal(every[:, 1], one)


def test_an_image_is_not_shrunk_to_nothing(mr_run, tmp_path):
    path = nifti(tmp_path / "cell.nii", head()[..., :1], np.diag([1e-3, 1e-3, 1, 1]))
    with refused("nothing is left at that scale. --own-size"):
        ponoms.load(mr_run).translate(path)


def test_times_are_no_neighbours(tmp_path):
    stack = np.arange(6, dtype=np.uint8).reshape(2, 3, 1, 1) * np.ones((20, 20), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    seen = planes(tmp_path / "a.tif", slices=3)[:, 0, 0].tolist()
    assert seen == [[0, 0, 1], [0, 1, 2], [1, 2, 2], [3, 3, 4], [3, 4, 5], [4, 5, 5]]


def test_mr_has_no_unit(mr_run, tmp_path):
    for name, gain in (("plain", 1), ("bright", 1.66)):
        nifti(tmp_path / f"in/{name}.nii", head(7) * gain)
    ponoms.translate(mr_run, tmp_path / "in", out=tmp_path / "out")
    plain, bright = (nibabel.load(tmp_path / f"out/{x}.nii").dataobj for x in ("plain", "bright"))
    np.testing.assert_allclose(plain, bright, atol=0.01)


def test_ct_keeps_its_units(tmp_path):
    for seed in range(3):
        for side in ("input", "target"):
            nifti(tmp_path / f"{side}/{seed}.nii", head(seed) * 2 - 1000)
    assert planned(TINY | {"data": tmp_path})[0].normalise == "fixed"


def test_patients_are_paired_held_out_whole_and_seldom_cropped_in_the_air(tmp_path):
    for seed in range(3):
        wide = np.pad(head(seed), [(40, 40), (40, 40), (10, 10)])
        nifti(tmp_path / f"T1/p{seed}.nii", wide)
        nifti(tmp_path / f"T2/p{seed}.nii", np.square(wide))
    settings = {"data": tmp_path, "a": "T1", "b": "T2", "recipe": "quick", "encoder": "scratch"}
    config, data = planned(settings)[:2]
    assert (config.method, config.slices) == ("regression", 1)  # each voxel tells its target
    assert [{x.name for x in split.a} for split in (data.train, data.held_out)] == [
        {"p0", "p2"},
        {"p1"},
    ]
    crops = Batches(data, 32, "none", 0, False).take(0, 100)[0]
    assert ((crops > -0.9).flatten(1).any(1)).sum() > 70  # a quarter, if they fell anywhere


def test_a_volume_is_scored_as_a_whole_within_its_foreground(mr_run, patients, tmp_path):
    scores = ponoms.evaluate(mr_run, patients, ["pearson"])
    ponoms.translate(mr_run, patients / "T1/p1.nii.gz", out=tmp_path)
    found, wanted = nibabel.load(tmp_path / "p1.nii.gz").get_fdata(), np.roll(head(1), -1, 2)
    inside = (head(1) > 0) | (wanted > 0)
    expected = np.corrcoef(head(1)[inside], wanted[inside])[0, 1]
    assert scores["pearson_input"] == pytest.approx(expected, abs=0.02)
    assert scores["pearson"] == pytest.approx(
        np.corrcoef(found[inside], wanted[inside])[0, 1], 0.01
    )


def test_a_partner_on_another_grid_is_resampled_as_itk_does_it(tmp_path):
    other = nibabel.affines.from_matvec(np.diag([0.7, 0.7, 2.2]), [-22, 13, 9])
    for side, values, affine in (
        ("input", head(), OBLIQUE),
        ("target", head(1, (50, 44, 14)), other),
    ):
        nifti(tmp_path / f"{side}/a.nii", values + 50, affine)
    _, data = planned(TINY | {"data": tmp_path})[:2]
    images = [itk.ReadImage(tmp_path / f"{side}/a.nii") for side in ("target", "input")]
    expected = itk.Resample(*images, itk.Transform(), itk.sitkLinear, np.nan)
    expected = itk.GetArrayFromImage(expected)[:, ::-1, ::-1]
    assert 0.2 < np.isnan(expected).mean() < 0.8
    for a, b in zip(data.train.a, data.train.b, strict=True):
        found = data.cache.rasters((a, b), (data.a.reading, data.b.reading))[1]
        wanted = expected[a.plane]
        np.testing.assert_array_equal(found.full_mask, ~np.isnan(wanted))
        np.testing.assert_allclose(
            found.pixels[..., 0][~np.isnan(wanted)], wanted[~np.isnan(wanted)], atol=0.05
        )


def test_series_are_grouped_sorted_by_position_and_rescaled(tmp_path):
    series(tmp_path, ct(0), suffix="")
    series(tmp_path, ct(1, 3), suffix=".b")
    first, second = find_images(tmp_path)
    np.testing.assert_array_equal(planes(first)[..., 0], ct(0) - 1024)
    np.testing.assert_array_equal(planes(second)[..., 0], ct(1, 3) - 1024)


def test_a_derived_series_stays_in_its_study_and_on_its_grid(model, tmp_path):
    ponoms.translate(model, series(tmp_path / "in", ct()), out=tmp_path / "out")
    ponoms.translate(model, tmp_path / "in", out=tmp_path / "nifti", format="nifti")
    (folder,), (volume,) = ((tmp_path / name).glob("[!.]*") for name in ("out", "nifti"))
    for output in (read_series(folder), itk.ReadImage(volume)):
        assert_same_grid(output, read_series(tmp_path / "in"))
    values = (itk.GetArrayFromImage(x) for x in (read_series(folder), itk.ReadImage(volume)))
    np.testing.assert_array_equal(*values)
    assert NAME.encode() not in gzip.decompress(volume.read_bytes())
    old, new = ([*map(pydicom.dcmread, x.iterdir())] for x in (tmp_path / "in", folder))
    for name, is_kept in (("StudyInstance", 1), ("FrameOfReference", 1), ("SeriesInstance", 0)):
        assert len({x[f"{name}UID"].value for x in old + new}) == (1 if is_kept else 2)
    assert len({x.SOPInstanceUID for x in old + new}) == 10
    assert {x.ImageType[0] for x in new} == {"DERIVED"}
    assert ponoms.translate(model, tmp_path / "in", out=tmp_path / "out").skipped


def test_a_tilted_uneven_series_keeps_each_position_and_its_padding(model, tmp_path, cli):
    values, depths = ct(), [0, 1, 2, 7, 12]
    values[:, :4] = -1500
    ponoms.translate(
        model,
        series(tmp_path / "in", values, depths, 0.3, PixelPaddingValue=-1500),
        out=tmp_path / "out",
    )
    files = [*map(pydicom.dcmread, (tmp_path / "out").rglob("*.dcm"))]
    assert sorted(x.ImagePositionPatient[2] for x in files) == depths
    for file in files:
        np.testing.assert_array_equal(
            file.pixel_array == file.PixelPaddingValue, values[0] == -1500
        )
    result = cli("translate", model, tmp_path / "in", "--out", tmp_path / "b", "--format", "nifti")
    assert (result.status, "unevenly spaced" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEGLosslessSV1,
            lambda x: imagecodecs.jpeg8_encode(x, lossless=True, bitspersample=16),
        ),
        (
            uid.JPEG2000Lossless,
            lambda x: imagecodecs.jpeg2k_encode(x, codecformat="j2k", reversible=True),
        ),
    ],
)
def test_compressed_frames_of_one_file(syntax, encode, model, tmp_path):
    values = ct().astype(np.uint16)
    file = pydicom.dcmread(series(tmp_path / "one", values[:1]) / "0.dcm")
    file.set_pixel_data(values, "MONOCHROME2", 16)
    file.PixelData = pydicom.encaps.encapsulate([*map(encode, values)])
    file["PixelData"].is_undefined_length, file.file_meta.TransferSyntaxUID = True, syntax
    file.save_as(tmp_path / "cine.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(planes(tmp_path / "cine.dcm")[..., 0], ct() - 1024)
    ponoms.translate(model, tmp_path / "cine.dcm", out=tmp_path / "out")
    assert itk.ReadImage(tmp_path / "out/cine.dcm").GetSize() == (40, 32, 5)


def test_nothing_of_a_dicom_header_reaches_a_run_or_its_report(tmp_path, cli):
    for seed in range(3):
        for side in ("input", "target"):
            series(tmp_path / f"data/{side}/p{seed}", ct(seed))
    run = train(tmp_path / "data", tmp_path / "run", twin=True, **LINEAR)
    assert cli("compare", run, "--metrics", "l1", "--out", run / "report.html").status == 0
    study = pydicom.dcmread(tmp_path / "data/input/p1/0.dcm").StudyInstanceUID
    for file in filter(lambda x: x.is_file(), run.rglob("*")):
        assert not any(secret.encode() in file.read_bytes() for secret in (NAME, study))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_truncated_volume_is_named(suffix, tmp_path):
    path = tmp_path / f"scan{suffix}"
    itk.WriteImage(itk.GetImageFromArray(head()), path)
    path.write_bytes(path.read_bytes()[:-3000])
    with refused("scan.* truncated"):
        planes(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mha", "ObjectType = Image\nNDims = 2\nDimSize = 2 2\nElementDataFile = other\n"),
        ("a.nrrd", "NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\ndata file: other\n\n"),
    ],
)
def test_a_header_cannot_name_another_file(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with refused("another file"):
        planes(tmp_path / name)
