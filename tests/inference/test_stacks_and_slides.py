"""Stacks, slides and large maps, read back by tifffile's own parsers and by rasterio."""

import math
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import SHARED, grey_levels_apart, model_file, needs_shared, photo, planned, train
from rasterio.enums import Resampling

import ponoms
from ponoms.data.batches import Batches
from ponoms.data.domain import Domain
from ponoms.inference.tiling.stream import Stream
from ponoms.media.image import FIRST_PLANE, Image

GREY = Domain(channels=1)
SCENE = photo(height=610, width=700)


@pytest.fixture
def translated(tmp_path, cli):
    """The output's path, and the model."""

    def run(path, *flags, generator="light", status=0, **spec):
        model = model_file(tmp_path / "m.safetensors", generator, spec={"crop": "native"} | spec)
        run.result = cli("translate", model, path, "--out", tmp_path / "out", "--overwrite", *flags)
        assert run.result.status == status, run.result.err
        return next((tmp_path / "out").glob("[!.]*"), None), ponoms.load(model)

    return run


@pytest.fixture
def windows(monkeypatch):
    """Makes small files count as large, and lists the areas that are read."""
    areas, read = [], Image.read
    for module in ("image", "formats.tiff.reading"):
        monkeypatch.setattr(f"ponoms.media.{module}.MOST_MEGAPIXELS_HELD", 0.07)

    def watched(image, region=FIRST_PLANE):
        raster = read(image, region)
        areas.append(math.prod(raster.size))
        return raster

    monkeypatch.setattr(Image, "read", watched)
    return areas


def planes(*shape):
    return np.reshape([photo(n, 20, 24, 1) for n in range(np.prod(shape))], (*shape, 20, 24))


def slide(path, pixels=SCENE, **options):
    """With a pyramid, and with a label that has a name on it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Name": "Jane Doe"}
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as file:
        options = {"tile": (64, 64), "compression": "zlib"} | options
        file.write(pixels, subifds=1, metadata=size, **options)
        file.write(pixels[::2, ::2], subfiletype=1, **options)
        file.write(photo(9), metadata={"Name": "label"})
    return path


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"truncate": True}])
def test_an_imagej_hyperstack_keeps_its_axes_and_calibration(tmp_path, translated, options):
    stack = planes(2, 3, 2)
    stated = {
        "axes": "TZCYX",
        "unit": "um",
        "spacing": 1.5,
        "finterval": 0.25,
        "tunit": "min",
        "fps": 7,
    }
    tifffile.imwrite(
        tmp_path / "a.tif", stack, imagej=True, metadata=stated, resolution=(4, 4), **options
    )
    output, model = translated(tmp_path / "a.tif", a=Domain(channels=2), b=GREY)
    with tifffile.TiffFile(output) as file:
        assert (file.series[0].axes, file.pages.first.resolution) == ("TZYX", (4, 4))
        assert all(file.imagej_metadata[key] == stated[key] for key in stated.keys() - {"axes"})
        for index in np.ndindex(2, 3):
            expected = model.translate(np.moveaxis(stack[index], 0, 2))[..., 0]
            np.testing.assert_array_equal(file.asarray()[index], expected)


@pytest.mark.parametrize("axes", ["CZT", "TCZ", "ZTC"])
def test_an_ome_stack_keeps_its_order_and_times(tmp_path, translated, axes):
    shape = [{"C": 2, "Z": 3, "T": 4}[axis] for axis in axes]
    stack, times = planes(*shape), np.indices(shape)[axes.index("T")].ravel() * 1.5
    stated = {"axes": axes + "YX", "PhysicalSizeZ": 2.5, "TimeIncrement": 1.5}
    metadata = stated | {"Plane": {"DeltaT": times.tolist()}}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, photometric="minisblack", metadata=metadata)
    output, model = translated(tmp_path / "a.ome.tif", a=Domain(channels=2), b=Domain(channels=2))
    with tifffile.TiffFile(output) as file:
        found = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (file.series[0].axes, found["PhysicalSizeZ"], found["TimeIncrement"]) == (
            *stated.values(),
        )
        assert [plane["DeltaT"] for plane in found["Plane"]] == times.tolist()
        before, after = (np.moveaxis(x, axes.index("C"), 4) for x in (stack, file.asarray()))
    for index in np.ndindex(before.shape[:2]):
        assert grey_levels_apart(after[index], model.translate(before[index])) <= 1


def test_plain_pages_and_planes_as_bands(tmp_path, translated):
    stack = planes(5)
    for plane in stack:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    output, model = translated(tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(output), [*map(model.translate, stack)])
    translated(tmp_path / "a.tif", "--format", "png", status=1)
    assert "PNG cannot hold 5 planes" in translated.result.err
    stack = planes(2, 5)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    output, model = translated(tmp_path / "a.tif", a=Domain(channels=5, stack=True), b=GREY)
    expected = [model.translate(np.moveaxis(x, 0, 2))[..., 0] for x in stack]
    np.testing.assert_array_equal(tifffile.imread(output), expected)


def test_an_array_with_its_bands_last_is_not_a_stack_of_rows(tmp_path, translated):
    tifffile.imwrite(tmp_path / "a.tif", photo(bands=5))
    output, model = translated(tmp_path / "a.tif", a=Domain(channels=5))
    np.testing.assert_array_equal(tifffile.imread(output), model.translate(photo(bands=5)))


def test_one_reading_of_the_units_holds_for_all_planes(tmp_path, translated):
    counts = planes(5).astype(np.uint16) * 10
    counts[1] = counts[1] / 2000  # by itself, this could be a picture on the scale of 0 to 1
    side, outputs = Domain(channels=1, dtype="uint16", high=(2550,)), []
    for values in (counts, counts + np.float32(0.01)):
        tifffile.imwrite(tmp_path / "a.tif", values)
        outputs.append(tifffile.imread(translated(tmp_path / "a.tif", a=side, b=side)[0]))
    assert grey_levels_apart(*outputs) <= 1


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"metadata": None}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_that_was_cut_short_is_refused(tmp_path, translated, options, compression):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, planes(9), compression=compression, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert translated(path, a=GREY, status=1)[0] is None
    assert "truncated" in translated.result.err


def test_pages_of_different_sizes_in_a_plain_tiff_are_refused(tmp_path, translated):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=False) as file:
        for side in (40, 20):
            file.write(photo(side, side, side), metadata=None)
    translated(tmp_path / "a.tif", status=1)
    assert "2 separate images" in translated.result.err


@pytest.mark.parametrize("generator", ["light", "resnet"])
def test_a_slide_goes_by_window_to_a_pyramid_without_its_label(
    tmp_path, translated, windows, generator
):
    output, model = translated(slide(tmp_path / "a.ome.tif"), "--tile", 50, generator=generator)
    assert max(windows) < 0.7 * SCENE[..., 0].size
    with tifffile.TiffFile(output) as file:
        (series,) = file.series
        levels = [level.asarray() for level in series.levels]
        assert all(
            level.keyframe.is_tiled and level.keyframe.compression > 1 for level in series.levels
        )
        assert 'PhysicalSizeX="0.5"' in file.ome_metadata
    assert b"Jane" not in output.read_bytes()
    assert grey_levels_apart(levels[0], model.translate(SCENE)) <= 1
    assert [level.shape[:2] for level in levels] == [(610, 700), (305, 350), (153, 175)]
    assert grey_levels_apart(levels[1], levels[0].reshape(305, 2, 350, 2, 3).mean((1, 3))) <= 0.5


def test_a_level_has_its_own_pixel_size_and_a_far_one_gets_a_warning(tmp_path, translated):
    source, side = slide(tmp_path / "a.ome.tif"), Domain(metres_per_pixel=1e-6)
    translated(source, a=side)
    assert "0.5 µm, and the model was trained on 1 µm" in translated.result.err
    output, model = translated(source, "--level", 1, a=side)
    assert "warning" not in translated.result.err
    with tifffile.TiffFile(output) as file:
        assert 'PhysicalSizeX="1.0"' in file.ome_metadata
        np.testing.assert_array_equal(file.asarray(), model.translate(SCENE[::2, ::2]))
    translated(source, "--level", 2, status=1)
    assert "highest --level is 1" in translated.result.err


def geotiff(path, pixels, point=False, mask=None, **options):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500, 0, -10, 9000)}
    shape = dict(zip(("height", "width", "count"), pixels.shape, strict=True))
    with rasterio.open(path, "w", dtype=pixels.dtype, **shape, **place, **options) as file:
        file.update_tags(AREA_OR_POINT="Point" if point else "Area")
        file.write(np.moveaxis(pixels, 2, 0))
        if mask is not None:
            file.write_mask(mask)
        file.build_overviews([2, 4], Resampling.average)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"nodata": 0, "tiled": True, "compress": "zstd", "interleave": "band", "sparse_ok": True},
        {"nodata": 0, "compress": "lzw", "predictor": 2},
        {"nodata": 0},
        {"tiled": True},
    ],
)
def test_a_map_keeps_its_place_and_gaps_and_skips_empty_tiles(
    tmp_path, translated, windows, monkeypatch, options
):
    valid = np.ones(SCENE.shape[:2], bool)
    valid[:, :330] = valid[500:] = False
    mask = None if "nodata" in options else valid
    source = geotiff(tmp_path / "a.tif", SCENE.clip(1) * valid[..., None], mask=mask, **options)
    computed, window = [], Stream.window
    monkeypatch.setattr(Stream, "window", lambda s, w: computed.append(w) or window(s, w))
    output, model = translated(source, "--tile", 64)
    assert sum(len(rows) * len(columns) for rows, columns in computed) < 1.2 * valid.sum()
    with rasterio.open(source) as before, rasterio.open(output) as after:
        assert (after.crs, after.transform) == (before.crs, before.transform)
        assert (after.block_shapes[0], after.overviews(1)) == ((256, 256), [2, 4])
        np.testing.assert_array_equal(after.dataset_mask() > 0, valid)
        pixels = np.moveaxis(after.read(), 0, 2)
    with rasterio.open(output, overview_level=0) as overview:
        np.testing.assert_array_equal(overview.dataset_mask() > 0, valid[::2, ::2])
    assert grey_levels_apart(pixels[valid], np.asarray(model.translate(source))[valid]) <= 1


@pytest.mark.parametrize("point", [False, True])
def test_a_maps_overview_lies_where_the_map_does(tmp_path, translated, point):
    source = geotiff(tmp_path / "a.tif", SCENE[:101, :150], point)
    with (
        rasterio.open(source, overview_level=1) as before,
        rasterio.open(translated(source, "--level", 2)[0]) as after,
    ):
        assert after.shape == before.shape
        assert after.bounds == pytest.approx(before.bounds)


def test_blank_glass_is_skipped_on_request_but_not_a_single_cell(tmp_path, translated, windows):
    glass = np.random.default_rng(0).integers(236, 245, SCENE.shape, np.uint8)
    glass[300:304, 410:414] = 90
    output, model = translated(slide(tmp_path / "a.ome.tif", glass), "--tile", 128, "--skip-blank")
    pixels, whole = tifffile.imread(output), model.translate(glass)
    assert grey_levels_apart(pixels[256:384, 384:512], whole[256:384, 384:512]) <= 1
    flat = model.translate(np.full_like(glass, 240))
    assert (
        grey_levels_apart(pixels[:256], flat[:256])
        <= 1
        < grey_levels_apart(whole[:256], flat[:256])
    )


def test_sampled_statistics_need_no_scratch_and_say_so(tmp_path, translated, windows, monkeypatch):
    texture = np.tile(photo(height=50, width=70), (12, 10, 1))
    source = slide(tmp_path / "a.ome.tif", texture)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=9))
    assert translated(source, generator="resnet", status=1)[0] is None
    assert "--approximate" in translated.result.err
    results = []
    for tile in (100, 512):
        output, model = translated(source, "--approximate", "--tile", tile, generator="resnet")
        results.append(tifffile.imread(output))
    assert "results are approximate" in translated.result.err
    assert grey_levels_apart(*results) <= 1
    assert np.abs(results[0] - model.translate(texture).astype(int)).mean() < 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_file_leaves_nothing(tmp_path, translated, windows, monkeypatch, number):
    window = Stream.window

    def interrupted(stream, wanted):
        if wanted[0].start > 400:
            assert [path.suffix for path in (tmp_path / "out").glob(".ponoms-*")] == [".part"]
            signal.raise_signal(number)
        return window(stream, wanted)

    monkeypatch.setattr(Stream, "window", interrupted)
    translated(slide(tmp_path / "a.ome.tif"), "--tile", 64, status=128 + number)
    assert {path.name for path in (tmp_path / "out").iterdir()} <= {".ponoms"}


@needs_shared
def test_the_shared_slide(translated):
    source = SHARED / "data/large/CMU-1-Small-Region.svs"
    output, model = translated(source)
    with tifffile.TiffFile(output) as file:
        assert (output.name, len(file.series)) == ("CMU-1-Small-Region.ome.tif", 1)
        assert 'PhysicalSizeX="0.499"' in file.ome_metadata
    expected = model.translate(tifffile.imread(source)[:1200, :1200])[:900, :900]
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(output) as file:
        pixels = np.moveaxis(file.read(window=((0, 900), (0, 900))), 0, 2)
    assert np.abs(pixels - expected.astype(int)).mean() < 0.5 * expected.std()


def prepared(data, **settings):
    return planned({"data": data, "recipe": "paper", "size": 16} | settings)[:2]


def test_planes_are_samples_and_a_stack_is_never_divided(tmp_path, cli, caplog):
    for number, count in enumerate((3, 4, 5, 6)):
        stack = planes(count) // 2 + number
        for side, values in (("input", stack), ("target", ~stack[: count - (count == 6)])):
            (tmp_path / side).mkdir(exist_ok=True)
            tifffile.imwrite(
                tmp_path / f"{side}/{number}.tif", values, imagej=True, metadata={"axes": "ZYX"}
            )
    _, data = prepared(tmp_path, crop="native", slices=3)
    assert "3.tif: it has 6 planes" in caplog.text
    assert [(x.name, x.plane) for x in data.held_out.b] == [("1", n) for n in range(4)]
    assert [x.name for x in data.train.a] == ["0"] * 3 + ["2"] * 5
    a, b, _ = Batches(data, 16, "all", 0, pin=False).take(0, 8)
    np.testing.assert_allclose(a[:, 1:2], -b, atol=1e-6)  # the middle one of three slices
    run = train(tmp_path, tmp_path / "run", twin=True)
    assert "4 images" in cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html").out
    assert cli("resume", run, "--steps", 3).status == 0


def test_slides_are_trained_on_and_scored_by_window(tmp_path, cli, windows, monkeypatch):
    monkeypatch.setattr("ponoms.data.samples.HELD_OUT_SIDE", 64)
    tissue = np.full_like(SCENE, 240)
    tissue[:300] = SCENE[:300]
    slide(tmp_path / "input/a.ome.tif", tissue)
    slide(tmp_path / "target/a.ome.tif", ~tissue)
    config, data = prepared(tmp_path, size=32)
    assert (config.crop, data.division.origin, data.a.metres_per_pixel) == (
        "native",
        "regions",
        5e-7,
    )
    a, b, _ = Batches(data, 32, "all", 0, pin=False).take(0, 40)
    np.testing.assert_allclose(a, -b, atol=1e-6)
    assert (a.flatten(1).std(1) < 1e-3).sum() < 8
    run = train(tmp_path, tmp_path / "run")
    assert "6 images" in cli("evaluate", run, tmp_path, "--metrics", "l1").out
    assert max(windows) <= 256**2
