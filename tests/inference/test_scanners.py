"""Scanners' files keep their meaning: padding, units, geometry and the kind of scan."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as itk
import tifffile
import zarr
from helpers import SHARED, copier_file, needs_shared, train
from scans import assert_same_grid, ct, planes, read_series, series

import ponoms
from ponoms.basics.errors import FileError
from ponoms.data.domain import Domain, Storage
from ponoms.media.image import Calibration, Scan
from ponoms.media.registry import find_images, open_image

SCANNERS = SHARED / "inputs/scanners"
OF_PYDICOM = Path(pydicom.__file__).parent / "data/test_files"
OF_NIBABEL = Path(nibabel.__file__).parent / "nicom/tests/data"
WIDE = Domain(channels=1, dtype="float32", low=(-4096,), high=(8192,))
CT = WIDE.model_copy(
    update={"scan": Scan("CT"), "storage": Storage("int16", Calibration((1,), (0,), "HU"))}
)


@pytest.fixture
def copied(tmp_path):
    def translate(path, side=WIDE, target=None):
        model = copier_file(tmp_path / "m", a=side, b=target or side)
        (output,) = ponoms.translate(model, path, out=tmp_path / "out", overwrite=True).outputs
        return output

    return translate


def unzipped(name, folder):
    (folder / name).write_bytes(gzip.decompress((OF_NIBABEL / f"{name}.gz").read_bytes()))
    return folder / name


def header_of(path):
    with open_image(path) as image:
        return image.header


def datasets(path):
    return [*map(pydicom.dcmread, sorted(path.iterdir()) if path.is_dir() else [path])]


@needs_shared
def test_a_mirax_slide_is_not_its_thumbnail():
    assert [x.name for x in find_images(SCANNERS) if "slide" in str(x.relative_to(SCANNERS))] == [
        "slide.mrxs"
    ]
    with pytest.raises(FileError, match=r"slide\.mrxs"):
        planes(SCANNERS / "slide.mrxs")


@needs_shared
def test_czi_is_read_under_zstd():
    np.testing.assert_array_equal(planes(SCANNERS / "zstd.czi"), planes(SCANNERS / "plain.czi"))


@needs_shared
@pytest.mark.parametrize("side", [WIDE, CT])
def test_padding_and_air_do_not_become_water(side, copied):
    before, after = (
        itk.GetArrayFromImage(read_series(x))
        for x in (SCANNERS / "padding_zero", copied(SCANNERS / "padding_zero", side))
    )
    assert before.min() == -1024
    np.testing.assert_allclose(after[before > -1024], before[before > -1024], atol=0.6)
    assert after[before == -1024].max() <= -1023.4
    path = SCANNERS / "scaled_air.nii.gz"
    before, after = (nibabel.load(x).get_fdata() for x in (path, copied(path, side)))
    np.testing.assert_allclose(after, before, atol=0.6)


@needs_shared
def test_monochrome1_masks_its_padding_alone():
    with open_image(SCANNERS / "monochrome1.dcm") as image:
        mask = image.read().mask
    stored = pydicom.dcmread(SCANNERS / "monochrome1.dcm").pixel_array
    np.testing.assert_array_equal(mask, stored != 4095)


@needs_shared
def test_rounded_cosines_make_one_series():
    (first,) = find_images(SCANNERS / "oblique")
    assert len(planes(first)) == len([*first.parent.iterdir()])


@needs_shared
@pytest.mark.parametrize("name", ["jpeg_ls_signed12.dcm", "jpeg_extended12.dcm"])
def test_twelve_bit_codecs_give_what_itk_reads(name, tmp_path):
    path = Path(shutil.copy(SCANNERS / name, tmp_path))  # the two would be one series
    expected = itk.GetArrayFromImage(itk.ReadImage(path))
    np.testing.assert_allclose(planes(path)[..., 0], expected, atol="extended" in name)


@needs_shared
def test_lengths_keep_their_units(copied):
    def scale_of(path):
        attributes = zarr.open_group(path, mode="r").attrs
        (pyramid,) = attributes.get("ome", attributes)["multiscales"]
        steps = pyramid["datasets"][0]["coordinateTransformations"]
        return [x.get("unit") for x in pyramid["axes"]][-3:], [x[x["type"]][-3:] for x in steps]

    assert scale_of(copied(SCANNERS / "angstrom.zarr")) == scale_of(SCANNERS / "angstrom.zarr")
    for path in (SCANNERS / "microns.nrrd", copied(SCANNERS / "microns.nrrd")):
        assert header_of(path).grid.metres_per_pixel == pytest.approx(0.5e-6)
    path = SCANNERS / "one_slice.mha"
    assert_same_grid(itk.ReadImage(copied(path)), itk.ReadImage(path))


@pytest.mark.parametrize("suffix", [".mha", ".nrrd", ".nii"])
def test_a_flat_file_stays_flat(suffix, copied, tmp_path):
    flat = itk.GetImageFromArray(ct()[2])
    flat.SetSpacing((0.5, 0.7))
    itk.WriteImage(flat, tmp_path / f"x{suffix}")
    assert_same_grid(itk.ReadImage(copied(tmp_path / f"x{suffix}")), flat)


def test_a_dose_is_a_volume_in_its_unit(copied):
    path = OF_PYDICOM / "rtdose.dcm"
    assert header_of(path).axes == (("Z", 15),)
    assert planes(path).max() == pytest.approx(1.254)
    (dose,) = datasets(copied(path, WIDE.model_copy(update={"low": (0,), "high": (2,)})))
    assert dose.Modality == "RTDOSE"
    np.testing.assert_allclose(
        dose.pixel_array * float(dose.DoseGridScaling), planes(path)[..., 0], atol=1e-4
    )


def test_a_deflated_file_is_read_up_to_a_limit(monkeypatch):
    path = OF_PYDICOM / "image_dfl.dcm"
    np.testing.assert_array_equal(planes(path)[0, ..., 0], pydicom.dcmread(path).pixel_array)
    monkeypatch.setattr("ponoms.media.formats.dicom.files.MOST_INFLATED", 1000)
    with pytest.raises(FileError, match="a deflated file of over"):
        planes(path)


def test_pet_states_its_unit(tmp_path):
    tags = {"Modality": "PT", "Units": "BQML", "RescaleIntercept": 0}
    assert header_of(series(tmp_path, ct(), **tags) / "0.dcm").calibration.unit == "BQML"


def test_odd_but_readable_files_are_read(tmp_path):
    path = OF_PYDICOM / "J2K_pixelrep_mismatch.dcm"
    file = pydicom.dcmread(path)
    expected = pydicom.pixels.apply_modality_lut(file.pixel_array, file)
    with open_image(path) as image:
        raster = image.read()
    np.testing.assert_array_equal(raster.pixels[raster.full_mask, 0], expected[raster.full_mask])
    assert planes(OF_NIBABEL / "decimal_rescale.dcm").size
    shutil.copy(OF_PYDICOM / "test-SR.dcm", series(tmp_path, ct()))
    assert [x.name for x in find_images(tmp_path)] == ["0.dcm"]


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_a_mosaic_is_a_volume(copied, tmp_path):
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    path = unzipped("siemens_dwi_0.dcm", tmp_path)
    assert planes(path).shape == (48, 128, 128, 1)
    theirs = wrapper_from_file(path)
    origins = [x.ImagePositionPatient for x in datasets(copied(path))]
    expected = nibabel.affines.apply_affine(theirs.affine, [(0, 0, z) for z in range(48)])
    np.testing.assert_allclose(sorted(map(tuple, origins)), sorted(map(tuple, expected)), atol=0.01)


def test_mr_to_ct_gives_ct(tmp_path):
    tags = {"Modality": "MR", "SOPClassUID": pydicom.uid.MRImageStorage, "EchoTime": 12}
    for n in range(3):
        series(tmp_path / f"data/mr/p{n}", ct(n), RescaleIntercept=0, **tags)
        series(tmp_path / f"data/ct/p{n}", ct(n))
    settings = {"method": "regression", "generator": "light", "steps": 1}
    run = train(tmp_path / "data", tmp_path / "run", a="mr", b="ct", **settings)
    (output,) = ponoms.translate(run, tmp_path / "data/mr/p0", out=tmp_path / "out").outputs
    for file in datasets(output):
        assert (file.SOPClassUID, file.Modality) == (pydicom.uid.CTImageStorage, "CT")
        assert (file.RescaleType, "EchoTime" in file) == ("HU", False)


def errors_of(path):
    first = min(path.iterdir()) if path.is_dir() else path
    printed = subprocess.run(["dciodvfy", first], capture_output=True, check=False).stderr
    return {*re.findall(rb"(?m)^Error.*", printed)}


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
@pytest.mark.parametrize("target", [WIDE, CT, Domain(channels=1), Domain()])
@pytest.mark.parametrize(
    "name",
    ["CT_small.dcm", "MR_small.dcm", "rtdose.dcm", "SC_rgb_rle_2frame.dcm", "philips_mprage.dcm"],
)
def test_an_output_has_no_error_that_its_input_lacked(name, target, copied, tmp_path):
    path = OF_PYDICOM / name
    if not path.exists():  # enhanced MR, of which three frames will do
        file = pydicom.dcmread(path := unzipped(name, tmp_path))
        file.PixelData, file.NumberOfFrames = file.pixel_array[:3].tobytes(), 3
        del file.PerFrameFunctionalGroupsSequence[3:]
        file.save_as(path)
    (alone := tmp_path / "in").mkdir()
    path = Path(shutil.copy(path, alone))
    assert errors_of(copied(path, target=target)) <= errors_of(path)


def test_metamorph_stacks_are_found_and_read(tmp_path):
    """Its planes follow the first one, and a private tag counts them."""
    stack = ct(slices=2).astype(np.uint16)
    of_each_plane = (1, 1, 2451545, 0, 2451545, 0)
    tags = [(33628, "I", 2, (0, 0), True), (33629, "I", 12, 2 * of_each_plane, True)]
    path = tmp_path / "a.stk"
    tifffile.imwrite(path, stack, truncate=True, metadata=None, extratags=tags, photometric=1)
    with tifffile.TiffFile(path) as file:
        count_at = file.pages.first.tags[33629].offset + 2
    with path.open("r+b") as file:
        file.seek(count_at)
        file.write(np.array([5], "<u2").tobytes() + np.array([2], "<u4").tobytes())
    assert find_images(tmp_path) == [path]
    np.testing.assert_array_equal(planes(path)[..., 0], stack)
