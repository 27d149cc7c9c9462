"""An array goes the way of a file."""

import dask.array
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from helpers import copier_file, model_file, photo, refused, save, state
from PIL import ExifTags, Image

import ponoms
from ponoms.data.domain import Domain
from ponoms.runs.run import Run

GREY = Domain(channels=1, dtype="uint16", low=(0,), high=(4000,))
STACK = np.stack([[photo(3 * t + z, 24, 40, 2) for z in range(3)] for t in range(2)]) * np.uint16(9)
OWN_AXES = "TZYXC"


def arranged(stack, axes):
    return stack.transpose([OWN_AXES.index(name) for name in axes])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It sees neighbouring slices, scales by the whole file, and knows its pixel size."""
    stated = {"channels": 3, "slices": 3, "colour": False, "normalise": "file"}
    sides = {"a": GREY.changed(**stated, metres_per_pixel=1e-6), "b": GREY, "crop": "native"}
    sides["knows_scale"] = True
    return ponoms.load(model_file(tmp_path_factory.mktemp("m") / "m.safetensors", spec=sides))


@pytest.fixture(scope="module")
def from_file(model, tmp_path_factory):
    folder, stated = tmp_path_factory.mktemp("stack"), {"axes": "TZCYX", "unit": "um"}
    pixels = arranged(STACK, "TZCYX")
    tifffile.imwrite(folder / "a.tif", pixels, imagej=True, metadata=stated, resolution=(0.5, 0.5))
    ponoms.translate(model, folder / "a.tif", out=folder / "b.tif", each_band=True)
    assert (model.translate(folder / "a.tif", each_band=True)[..., 1] > 0).any()
    return tifffile.imread(folder / "b.tif").transpose(0, 1, 3, 4, 2)


@pytest.mark.parametrize("axes", ["TZYXC", "TZCYX", "XYCZT", "ZCTXY"])
def test_any_order_of_axes_gives_what_the_file_gives(model, from_file, axes):
    result = model.translate(arranged(STACK, axes), axes=axes, pixel_size=2, each_band=True)
    np.testing.assert_array_equal(result, arranged(from_file, axes))
    other = model.translate(arranged(STACK, axes), axes=axes, pixel_size="1 um", each_band=True)
    assert (other != result).any()


def test_an_xarray_gives_its_axes_and_pixel_size_and_keeps_its_coordinates(model, from_file):
    coords = {x: (x, 0.002 * np.arange(n), {"units": "mm"}) for x, n in (("y", 24), ("x", 40))}
    given = xarray.DataArray(STACK, coords | {"time": [5, 7]}, ("time", "z", "y", "x", "channel"))
    result = model.translate(given, each_band=True)
    np.testing.assert_array_equal(result, from_file)
    assert result.dims == given.dims and result.time.values.tolist() == [5, 7]
    with refused("contradicts the array's own"):
        model.translate(given, axes="ZTYXC")


def test_an_enlarged_xarray_gets_coordinates_within_the_same_edges(tmp_path):
    model = ponoms.load(copier_file(tmp_path / "m.safetensors", enlargement=2))
    result = model.translate(xarray.DataArray(photo(), {"x": np.arange(40.0)}, ("y", "x", "rgb")))
    assert result.shape == (80, 80, 3)
    assert result.x.values[[0, 1, -1]].tolist() == [-0.25, 0.25, 39.25]


def test_dask_and_zarr_arrays_are_translated_lazily(model, from_file, monkeypatch):
    calls, run = [], type(model.network()).run
    monkeypatch.setattr(type(model.network()), "run", lambda *x: calls.append(1) or run(*x))
    stored = zarr.create_array({}, data=STACK, dimension_names=[*"tzyxc"])
    for given, axes in ((dask.array.from_array(STACK, 7), OWN_AXES), (stored, None)):
        calls.clear()
        result = model.translate(given, axes=axes, pixel_size=2, each_band=True)
        assert isinstance(result, dask.array.Array) and not calls
        np.testing.assert_allclose(result[1, 2].compute(), from_file[1, 2], atol=1)
        assert len(calls) == 2  # one plane's bands


def test_a_large_lazy_plane_goes_by_blocks(monkeypatch):
    for module in ("given_arrays", "image"):
        monkeypatch.setattr(f"ponoms.media.{module}.MOST_MEGAPIXELS_HELD", 0.01)
    denoise, plane = ponoms.load("denoise").translate, photo(0, 150, 100).astype(np.float32)
    result, widths = denoise(dask.array.from_array(plane, 50), tile=32, uncertainty=True)
    assert result.numblocks == widths.numblocks == (3, 1, 1)
    np.testing.assert_allclose(
        dask.compute(result, widths), denoise(plane, uncertainty=True), atol=0.01
    )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "does not say what its axes are.*--axes ZYX"),
        ({"each_band": True}, "does not say what its axes are"),
        ({"axes": "TZYX"}, "does not fit the shape"),
        ({"axes": "ZYX", "pixel_size": "3 parsecs"}, "is no size"),
        ({"axes": "ZYX", "format": "png"}, "--format belongs to ponoms.translate"),
        ({"axes": "ZYX", "device": "cpu"}, "--device belongs to ponoms.load"),
        ({"axes": "ZYX", "level": 1}, "Only a file has a pyramid"),
        ({"axes": "ZYX", "seed": 1}, "--seed decides the variations"),
        ({"axes": "ZYX", "max_megapixels": 1e-4}, "over the limit"),
    ],
)
def test_nothing_is_guessed_or_ignored(model, keywords, cause):
    with refused(cause):
        model.translate(STACK[0, ..., 0], **keywords)


def test_progress_counts_planes_and_can_cancel(model, tmp_path, monkeypatch):
    monkeypatch.setattr("ponoms.inference.network.CPU_BATCH_PIXELS", 1)
    told = []
    model.translate(STACK[..., 0], axes="TZYX", progress=lambda *x: told.append(x))
    assert told == [(done, 6) for done in range(7)]
    with pytest.raises(ponoms.Cancelled):
        model.translate(STACK[..., 0], axes="TZYX", progress=lambda done, _: done < 2)
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, ..., 0], imagej=True, metadata={"axes": "ZYX"})
    told.clear()
    with pytest.raises(ponoms.Cancelled):
        ponoms.translate(
            model,
            tmp_path / "a.tif",
            out=tmp_path / "out",
            progress=lambda *x: told.append(x) or x[0] < 0.5,
        )
    assert told == [(0, 1), (1 / 3, 1), (2 / 3, 1)]
    assert not [*(tmp_path / "out").glob("*.tif")]


def test_a_warning_comes_once_for_a_call(tmp_path, caplog):
    model = ponoms.load(model_file(tmp_path / "m.safetensors", spec={"a": GREY, "b": GREY}))
    for given, axes in ((STACK[0, ..., 0] + 9000, "ZYX"), ([*STACK[0, ..., 0] + 9000], None)):
        caplog.clear()
        model.translate(given, axes=axes)
        assert caplog.text.count("far from the model's range") == 1


def test_training_takes_arrays_and_a_callback_stops_it_resumably(tmp_path, cli):
    inputs = [STACK[n, ..., 0] for n in range(2)]
    settings = {"a": inputs, "b": [x // 2 for x in inputs], "axes": "ZYX", "pixel_size": 0.5}
    settings |= {"method": "regression", "recipe": "paper", "size": 16, "width": 4, "blocks": 1}
    settings |= {"steps": 4, "out": tmp_path / "run"}
    with refused("no folder beside"):
        ponoms.train(settings | {"b": tmp_path})
    with refused("cannot train"):
        ponoms.train(settings | {"method": "pix2pix", "generator": "restorer"})
    with pytest.raises(ponoms.Cancelled, match="ponoms resume"):
        ponoms.train(settings, progress=lambda step, steps: step < steps / 2)
    assert Run.open(tmp_path / "run").progress().spec.step == 2
    assert cli("resume", tmp_path / "run").status == 0 and state(tmp_path / "run")
    assert ponoms.load(tmp_path / "run").input.metres_per_pixel == pytest.approx(5e-7)


def test_one_image_can_be_given_its_outputs_name(tmp_path, cli):
    model, given = copier_file(tmp_path / "m.safetensors"), save(tmp_path / "a.png", photo())
    assert cli("translate", model, given, "--out", tmp_path / "out/b.jpg").status == 0
    assert [*(tmp_path / "out").iterdir()] == [tmp_path / "out/b.jpg"]
    assert Image.open(tmp_path / "out/b.jpg").format == "JPEG"
    assert (
        "--overwrite replaces"
        in cli("translate", model, given, "--out", tmp_path / "out/b.jpg").err
    )
    assert "one of the inputs" in cli("translate", model, given, "--out", given, "--overwrite").err


@pytest.mark.parametrize("name", ["b.jpg", "b.png", "b.webp"])
def test_a_photo_keeps_its_date_but_not_its_position_and_rescaling_is_no_warning(
    tmp_path, cli, name
):
    tags, date = Image.Exif(), {ExifTags.Base.DateTimeOriginal: "2021:06:05 04:03:02"}
    tags.update({ExifTags.IFD.Exif: date, ExifTags.IFD.GPSInfo: {1: "N"}, ExifTags.Base.Make: "x"})
    given = save(tmp_path / "a.jpg", photo(0, 90, 120), exif=tags)
    model = model_file(tmp_path / "m.safetensors", spec={"knows_scale": True})
    told = cli("translate", model, given, "--out", tmp_path / name)
    assert "translated at that scale" in told.out and "warning" not in told.err
    kept = Image.open(tmp_path / name).getexif()
    assert kept.get_ifd(ExifTags.IFD.Exif).items() >= date.items()
    assert not kept.get_ifd(ExifTags.IFD.GPSInfo) and ExifTags.Base.Make not in kept
