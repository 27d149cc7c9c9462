"""The rules for values, no-data and axes, on files of GDAL, tifffile, Pillow and PyAV."""

import re
import struct
import uuid
from fractions import Fraction

import av
import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from helpers import TINY, grey_levels_apart, model_file, photo, planned, read, refused, save, train
from PIL import Image

import ponoms
from ponoms.data.batches import Batches
from ponoms.data.domain import Domain
from ponoms.data.groups import content_hash
from ponoms.inference.network import Network
from ponoms.media.hdr import HLG, PQ, in_sdr
from ponoms.media.image import ReadOptions
from ponoms.media.raster import Raster
from ponoms.media.registry import open_image, read_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

GREY = Domain(channels=1)
# Its linear start fits these simple tasks before the first step.
LINEAR = {"method": "regression", "generator": "light", "steps": 1, "lr": 1e-9}
PLACE = rasterio.Affine(10, 0, 500000, 0, -10, 4000000)


def grey(seed=0, side=40):
    return photo(seed, side, side, 1)[..., 0]


def tiff(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, **options)
    return path


def geotiff(path, values, transform=PLACE, crs="EPSG:32633", stated=None, colours=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bands = np.moveaxis(np.atleast_3d(values), 2, 0)
    form = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"crs": crs, "transform": transform}
    with rasterio.open(path, "w", dtype=bands.dtype, **form, **place, **options) as file:
        file.write(bands)
        for name, value in (stated or {}).items():
            setattr(file, name, [value])
        if colours:
            file.write_colormap(1, colours)
    return path


def pairs_of(root, input, target, count=3):
    for number in range(count):
        input(root / f"input/{number}.tif", number)
        target(root / f"target/{number}.tif", number)
    return root


def output_of(data, **settings):
    run = train(data, data / "run", **LINEAR | settings)
    return ponoms.translate(run, data / "input", out=data / "out").outputs[0]


def prepared(data, **settings):
    return planned(TINY | {"data": data} | settings)[1]


def counts(path, number):
    return tiff(path, grey(number).astype(np.uint16) * 10)


@pytest.mark.parametrize(("dtype", "gain"), [("float32", 0.003), ("uint16", 120), ("float64", 1)])
def test_outputs_have_the_targets_type_however_much_of_it_they_fill(tmp_path, dtype, gain):
    data = pairs_of(tmp_path, counts, lambda path, n: tiff(path, grey(n).astype(dtype) * gain))
    output = tifffile.imread(output_of(data))
    assert output.dtype == dtype
    assert grey_levels_apart(output / gain, grey()) < 1.5


@pytest.mark.parametrize("writer", [geotiff, tiff, lambda *a: tiff(*a, ome=True)])
def test_outputs_carry_the_targets_scale_offset_and_unit(tmp_path, writer):
    kelvin = {"scales": 0.01, "offsets": 149, "units": "K"}
    data = pairs_of(
        tmp_path,
        lambda path, n: writer(path, grey(n)),
        lambda path, n: geotiff(path, grey(n).astype(np.uint16) * 10 + 14000, stated=kelvin),
    )
    with rasterio.open(output_of(data)) as file:
        values = file.read(1) * file.scales[0] + file.offsets[0]
        assert (file.dtypes[0], file.units[0]) in (("uint16", "K"), ("float32", None))
    assert grey_levels_apart(values, grey() / 10 + 289) < 0.15
    assert grey_levels_apart(ponoms.load(data / "run").translate(grey()), values) < 0.01


def test_imagejs_calibration_is_applied_and_kept(tmp_path):
    stated = {"imagej": True, "metadata": {"cf": 0, "c0": -32768, "c1": 1, "vunit": "HU"}}
    data = pairs_of(tmp_path, counts, lambda p, n: tiff(p, grey(n).astype("u2") + 32668, **stated))
    with tifffile.TiffFile(output_of(data)) as file:
        assert stated["metadata"].items() <= file.imagej_metadata.items()
        assert grey_levels_apart(file.asarray(), grey().astype(int) + 32668) <= 1
    assert ponoms.load(data / "run").output.range[0][0] < 0


def test_an_offset_in_an_input_counts_but_not_for_a_model_that_never_saw_one(tmp_path):
    plain = geotiff(tmp_path / "a.tif", grey().astype(np.uint16))
    moved = geotiff(tmp_path / "b.tif", grey().astype(np.uint16) + 100, stated={"offsets": -100})
    for calibrated in (True, False):
        side = Domain(channels=1, dtype="uint16", high=(400,), calibrated=calibrated)
        model = ponoms.load(model_file(tmp_path / "m", "light", spec={"a": side, "b": side}))
        assert (
            grey_levels_apart(model.translate(plain), model.translate(moved)) == 0
        ) == calibrated


@pytest.mark.parametrize("kind", ["map", "tiff", "png"])
def test_class_codes_stay_codes_with_their_palette(tmp_path, kind):
    table = np.zeros((256, 3), np.uint8)
    table[[10, 40]] = (0, 100, 0), (240, 150, 255)  # and 80 is as black as the unused codes

    def target(path, number):
        codes = np.array([10, 40, 80], np.uint8)[(grey(number, 8) % 3).repeat(5, 0).repeat(5, 1)]
        image = Image.fromarray(codes)
        image.putpalette(table.ravel().tolist())
        path.parent.mkdir(exist_ok=True)
        image.save(path, "png" if kind == "png" else "tiff")

    writer = {"map": geotiff, "tiff": tiff, "png": lambda *a: save(*a, format="png")}[kind]
    data = pairs_of(tmp_path, lambda path, n: writer(path, grey(n)), target)
    with Image.open(output_of(data, generator="resnet")) as output:
        assert (output.mode, output.getpalette()) == ("P", table.ravel().tolist())
        assert set(np.unique(output)) <= {10, 40, 80}
    assert ponoms.load(data / "run").output.labels == ((10,), (40,), (80,))


@pytest.mark.parametrize("options", [{}, {"ome": True}])
def test_a_lookup_table_only_tints(tmp_path, options):
    blue = np.outer([0, 0, 257], np.arange(256)).astype(np.uint16)
    path = tiff(tmp_path / "a.tif", grey(), colormap=blue, photometric="palette", **options)
    np.testing.assert_array_equal(read(path).pixels[..., 0], grey())


def test_two_number_types_in_other_units_stop_the_run(tmp_path):
    def target(path, number):
        tiff(path, grey(number) / np.float32(255)) if number % 2 else counts(path, number)

    with refused("2 images of uint16 and 2 images of float32"):
        prepared(pairs_of(tmp_path, counts, target, 4))


@pytest.mark.parametrize("is_signal", [False, True])
def test_a_bright_tail_flattens_nothing_and_is_not_clipped(tmp_path, is_signal):
    def radar(path, number):
        values = grey(number) / np.float32(999)
        values[:3, :8] = np.linspace(20, 200, 24).reshape(3, 8)
        tiff(path, values)

    side = prepared(pairs_of(tmp_path, radar, radar if is_signal else counts)).a
    encoded = side.encode(read(tmp_path / "input/0.tif").pixels)[0]
    assert (np.diff(encoded[:3, :8].ravel()) > 0).all()
    assert (np.ptp(encoded[3:]) > 1) != is_signal


@pytest.mark.parametrize(
    ("dtype", "marker", "options"),
    [
        ("float32", np.finfo("f4").max, {"nodata": float(np.finfo("f4").max)}),
        ("float32", np.nan, {"compress": "lerc", "tiled": True}),
        ("float32", np.nan, {"compress": "lerc", "crs": None, "transform": None}),
        ("uint8", 15, {"nodata": 15, "nbits": 4}),
        ("float32", -9999, {}),
        ("int16", -32768, {}),
    ],
)
def test_no_data_is_whatever_the_file_declares(tmp_path, dtype, marker, options):
    values = (grey() % 4 + 1).astype(dtype)
    values[:9] = marker
    raster = read(geotiff(tmp_path / "a.tif", values, **options))
    np.testing.assert_array_equal(raster.mask.all(1), np.arange(40) >= 9)
    np.testing.assert_array_equal(raster.pixels[9:, :, 0], values[9:])


def test_a_usual_marker_among_other_values_is_data(tmp_path):
    assert (
        read(
            tiff(tmp_path / "a.tif", grey().astype(np.int16) * 9 - 9999 - 9 * grey().min().item())
        ).mask
        is None
    )


def test_a_maps_alpha_of_0_is_no_data_unless_it_is_chosen_as_a_band(tmp_path, caplog):
    def four(path, number):
        bands = photo(number, bands=4).clip(1, 250)
        bands[:9, :, 3] = 0
        geotiff(path, bands)

    data = pairs_of(tmp_path, four, lambda path, n: tiff(path, photo(n, bands=4)[..., 3]))
    assert prepared(data).has_no_data
    assert "None of its pixels is opaque. If it is data, give `bands_a='1,2,3,4'`" in caplog.text
    with rasterio.open(output_of(data, bands_a="4,1")) as file:
        assert (file.count, file.dataset_mask().all()) == (1, True)
    assert ponoms.load(data / "run").input.bands == 2


def test_an_ignored_label_is_no_class_and_its_input_is_still_seen(tmp_path, caplog):
    def labels(path, number):
        values = (grey(number, 8) % 3).repeat(5, 0).repeat(5, 1)
        values[15:25] = 255
        tiff(path, values)

    prepared(pairs_of(tmp_path, counts, labels))
    assert "give `ignore_label=255`" in caplog.text
    data = prepared(tmp_path, ignore_label=255)
    assert data.b.labels == ((0,), (1,), (2,))
    a, _, mask = Batches(data, 40, "none", 0, pin=False).take(0, 1)
    assert (mask[0, 0].sum(1) == 0).tolist() == [15 <= row < 25 for row in range(40)]
    assert a[..., 15:25, :].std() > 0.1


def channels(path, number, names, order=(0, 1)):
    planes = np.stack([grey(number + 9 * n) for n in order])
    stated = {"axes": "CYX", "Channel": {"Name": [names[n] for n in order]}}
    return tiff(path, planes, ome=True, metadata=stated, photometric="minisblack")


def test_named_channels_are_matched_by_name_and_outputs_have_the_targets(tmp_path):
    data = pairs_of(
        tmp_path,
        lambda path, n: channels(path, n, ["DAPI", "GFP"], (n % 2, 1 - n % 2)),
        lambda path, n: channels(path, n, ["Nuclei", "Membrane"]),
    )
    with tifffile.TiffFile(output_of(data).with_name("1.tif")) as file:
        assert re.findall('Channel [^>]*Name="(.*?)"', file.ome_metadata) == ["Nuclei", "Membrane"]
        assert grey_levels_apart(file.asarray(), tifffile.imread(data / "target/1.tif")) <= 1
    with refused("its channels are GFP, RFP, where DAPI, GFP are needed"):
        ponoms.load(data / "run").translate(channels(tmp_path / "x.tif", 0, ["GFP", "RFP"]))


@pytest.mark.parametrize(("suffix", "slices"), [(".tif", 3), (".tif", 4), (".npy", 3)])
def test_an_ambiguous_stack_says_how_it_was_read_and_takes_its_axes(tmp_path, cli, suffix, slices):
    volume, path = np.stack([grey(n) for n in range(slices)]), tmp_path / f"a{suffix}"
    options = {"photometric": "rgb", "planarconfig": "separate"}  # as tifffile does unasked
    np.save(path, volume) if suffix == ".npy" else tifffile.imwrite(path, volume, **options)
    model = model_file(tmp_path / "m", spec={"a": GREY, "b": GREY})
    command = ["translate", model, path, "--out", tmp_path / "out", "--overwrite"]
    assert re.search(f"{slices} × 40 × 40 are, and is read as .* --axes ZYX", cli(*command).err)
    assert "warning" not in cli(*command, "--axes", "zyx").err
    output = (np.load if suffix == ".npy" else tifffile.imread)(tmp_path / "out" / path.name)
    np.testing.assert_array_equal(output, [*map(ponoms.load(model).translate, volume)])


def test_a_model_of_one_band_takes_each_in_turn(tmp_path):
    model = ponoms.load(model_file(tmp_path / "m", spec={"a": GREY, "b": GREY}))
    source = channels(tmp_path / "a.tif", 0, ["DAPI", "GFP"])
    (output,) = ponoms.translate(model, source, out=tmp_path / "o", each_band=True).outputs
    expected = [*map(model.translate, tifffile.imread(source))]
    np.testing.assert_array_equal(tifffile.imread(output), expected)
    assert read_image(output).header.channel_names == ("DAPI", "GFP")
    both = model.translate(np.dstack(tifffile.imread(source)), each_band=True)
    np.testing.assert_array_equal(both, np.dstack(expected))


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=tmerc +lon_0=15 +k=0.9996 +datum=WGS84"])
def test_partners_are_paired_by_their_ground(tmp_path, crs):
    east = PLACE @ rasterio.Affine.translation(6, 0)
    moved = east if "EPSG" in crs else rasterio.Affine.translation(-500000, 0) @ east
    data = pairs_of(
        tmp_path,
        lambda path, n: geotiff(path, grey(n, 60)[:40, :40]),
        lambda path, n: geotiff(path, grey(n, 60)[:50, 6:], moved, crs),
    )
    assert grey_levels_apart(tifffile.imread(output_of(data)), grey(0, 60)[:40, :40]) <= 1
    assert ponoms.evaluate(data / "run", data, ["l1"])["l1_input"] < 1e-6


def test_partners_with_a_pixel_size_share_their_common_part(tmp_path):
    def micrograph(side):
        stated = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
        return lambda path, n: tiff(path, grey(n, 60)[:side, :50], **stated)

    data = prepared(pairs_of(tmp_path, micrograph(50), micrograph(35)))
    a, b, mask = Batches(data, 50, "none", 0, pin=False).take(0, 1)
    assert mask.sum() == 35 * 50
    np.testing.assert_allclose(a * mask, b, atol=1e-6)


@pytest.mark.parametrize("crop", ["native", "resize"])
def test_larger_targets_give_outputs_of_their_size_and_pixel_size(tmp_path, crop):
    fine = PLACE @ rasterio.Affine.scale(0.5)
    data = pairs_of(
        tmp_path,
        lambda path, n: geotiff(path, grey(n, 20)),
        lambda path, n: geotiff(path, grey(n, 20).repeat(2, 0).repeat(2, 1), fine),
    )
    with rasterio.open(output_of(data, crop=crop)) as file:
        assert (file.shape, file.transform) == ((40, 40), fine)
    assert ponoms.load(data / "run").translate(grey(0, 20)).shape == (40, 40)
    scored = [
        ponoms.evaluate(data / "run", data, ["l1"], outputs=x)["l1"] for x in (None, data / "out")
    ]
    assert scored[0] == scored[1]


def test_a_position_in_an_aux_xml_is_kept_and_no_resolution_is_made_up(tmp_path):
    geotiff(tmp_path / "in/a.png", photo(), driver="PNG")
    geotiff(tmp_path / "in/b.tif", photo(), crs="+proj=eqearth +datum=WGS84")
    save(tmp_path / "in/c.bmp", photo())
    report = ponoms.translate(model_file(tmp_path / "m"), tmp_path / "in", out=tmp_path / "out")
    for source, output in zip(report.translated[:2], report.outputs, strict=False):
        with rasterio.open(source) as before, rasterio.open(output) as after:
            assert before.crs and (after.crs, after.transform) == (before.crs, PLACE)
    assert "dpi" not in Image.open(report.outputs[0]).info


def test_ome_gets_the_units_of_its_schema_and_a_random_uuid(tmp_path):
    stated = {"axes": "TYX", "unit": "Micrometers", "tunit": "seconds", "finterval": 2}
    stack = np.stack([grey(n) for n in range(2)]).astype(np.uint16) * 257
    source = tiff(tmp_path / "a.tif", stack, imagej=True, metadata=stated, resolution=(2, 2))
    (output,) = ponoms.translate(model_file(tmp_path / "m"), source, out=tmp_path / "o").outputs
    with tifffile.TiffFile(output) as file:
        assert set(re.findall('Unit="(.*?)"', file.ome_metadata)) == {"µm", "s"}
        assert uuid.UUID(re.findall('UUID="(.*?)"', file.ome_metadata)[0]).version == 4


def test_copies_have_one_mark_however_they_are_turned():
    image = photo(height=20, width=30)
    turned = [np.rot90(x, n) for x in (image, image[::-1]) for n in range(4)]
    assert len({content_hash(Raster(x)) for x in turned}) == 1
    squares = np.zeros((3, 20, 20, 1), np.uint8)
    for square, (top, left) in zip(squares, [(1, 2), (1, 3), (5, 2)], strict=True):
        square[top : top + 4, left : left + 4] = 1
    assert len({content_hash(Raster(x)) for x in (*squares, image, image[..., ::-1])}) == 5


@pytest.mark.parametrize("name", ["{field}_{turn}", "patient{field}/{turn}"])
def test_copies_and_subfolders_are_held_out_together(tmp_path, cli, name):
    for field, turn in np.ndindex(4, 3):
        pixels = np.rot90(photo(field), turn) if "_" in name else photo(9 * field + turn)
        for side, values in (("input", pixels), ("target", ~pixels)):
            save(tmp_path / f"data/{side}/{name.format(field=field, turn=turn)}.png", values)
    held = [sample.name for sample in prepared(tmp_path / "data").held_out.b]
    assert held == [name.format(field=2, turn=turn) for turn in range(3)]
    run = train(tmp_path / "data", tmp_path / "run")
    assert (
        "Files: 3; groups of files: 1."
        in cli("evaluate", run, tmp_path / "data", "--metrics", "l1").out
    )


def test_copies_in_a_users_split_are_named_and_not_scored(tmp_path, cli):
    images = {
        "train/0": photo(0),
        "train/1": photo(1),
        "val/a": photo(1)[:, ::-1],
        "val/b": photo(2),
    }
    for name, pixels in images.items():
        for side, values in (("input", pixels), ("target", ~pixels)):
            save(tmp_path / f"data/{name.replace('/', f'/{side}/')}.png", values)
    run = train(tmp_path / "data", tmp_path / "run", twin=True)
    result = cli("evaluate", run, tmp_path / "data", "--metrics", "l1")
    assert re.search("copies of training images.*val/input/a.png", result.err)
    assert "1 images" in result.out
    assert "1 images" in cli("compare", run, "--metrics", "l1", "--out", tmp_path / "r.html").out


def zeroed(path, start, length):
    content = bytearray(path.read_bytes())
    content[start : start + length] = bytes(length)
    path.write_bytes(content)


def clip(path, codec, frames, pixel_format="yuv420p", **tags):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 25)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.codec_context.gop_size = pixel_format, 5
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(format=pixel_format, dst_colorspace="ITU709")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            frame.colorspace = tags.get("colorspace", 2)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def damaged_files(folder):
    pages = tiff(folder / "pages.tif", np.stack([grey(n) for n in range(9)]), metadata=None)
    with tifffile.TiffFile(pages) as file:
        zeroed(pages, file.pages[4].offset, 200)
    for path in (
        tiff(folder / "tile.tif", photo(0, 64, 64), compression="jpeg", tile=(32, 32)),
        geotiff(folder / "map.tif", photo(0, 64, 64), compress="jpeg"),
    ):
        with tifffile.TiffFile(path) as file:
            start, length = file.pages.first.dataoffsets[0], file.pages.first.databytecounts[0]
        zeroed(path, start + length // 2, length - length // 2)
    frames = [photo(n, 32, 32) for n in range(60)]
    for path in (
        clip(folder / "hole.mkv", "mpeg4", frames),
        clip(folder / "hole.avi", "mpeg4", frames),
    ):
        with av.open(path) as file:
            places = [packet.pos for packet in file.demux()]
        zeroed(path, places[30] - 8, places[35] - places[30] - 12)
    claim = tiff(folder / "claim.tif", grey(), ome=True)
    text = tifffile.tiffcomment(claim).replace('SizeT="1"', 'SizeT="100000000"')
    tifffile.tiffcomment(claim, text)
    tifffile.tiffcomment(tiff(folder / "shape.tif", grey()), '{"shape": [1000000000, 40, 40]}')
    gif = save(folder / "canvas.gif", photo()).read_bytes()
    (folder / "canvas.gif").write_bytes(gif[:6] + struct.pack("<HH", 60000, 60000) + gif[10:])
    save(folder / "plate.zarr/0/preview.png", photo())
    return sorted(path.name for path in folder.iterdir() if path.name != ".ponoms")


def test_every_damaged_or_foreign_input_is_named_and_gives_nothing(tmp_path):
    names = damaged_files(tmp_path / "in")
    with pytest.raises(ponoms.PonomsError) as caught:
        ponoms.translate(model_file(tmp_path / "m"), tmp_path / "in", out=tmp_path / "out")
    assert [failure.path.name for failure in caught.value.report.failed] == names
    assert not any(path.is_file() for path in (tmp_path / "out").rglob("*"))


def test_an_input_that_is_replaced_while_it_is_read_gives_nothing(tmp_path, monkeypatch):
    source, run = tiff(tmp_path / "a.tif", np.stack([grey(n) for n in range(9)])), Network.run

    def replacing(*arguments):
        tiff(tmp_path / "new.tif", np.stack([grey(20)] * 9)).replace(source)
        return run(*arguments)

    monkeypatch.setattr(Network, "run", replacing)
    with pytest.raises(ponoms.PonomsError) as caught:
        ponoms.translate(model_file(tmp_path / "m"), source, out=tmp_path / "out")
    assert caught.value.report.failed[0].problem == "it changed while it was read"
    assert not any(path.is_file() for path in (tmp_path / "out").rglob("*"))


def test_a_folder_that_cannot_be_written_is_blamed_itself(pairs, tmp_path, monkeypatch):
    model, source = model_file(tmp_path / "m"), save(tmp_path / "a.png", photo())
    with refused("Nothing can be written in .*a.png/out.* Choose another --out"):
        ponoms.translate(model, source, out=source / "out")
    monkeypatch.setenv("PONOMS_CACHE", str(source))
    with refused("Set PONOMS_CACHE"):
        train(pairs, tmp_path / "run")


def test_aperios_tiles_without_subsampling_are_ycbcr(tmp_path):
    rgb = photo(0, 32, 32)
    ycbcr = np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    tile = imagecodecs.jpeg2k_encode(ycbcr, codecformat="j2k", mct=False, reversible=True)
    form = {"shape": rgb.shape, "dtype": "uint8", "tile": (32, 32), "photometric": "rgb"}
    path = tiff(tmp_path / "a.svs", iter([tile]), compression=33003, **form)
    assert grey_levels_apart(read(path).pixels, rgb) <= 3


def test_hdr_greys_come_out_where_bt_2408_puts_them():
    """Its 18% grey card, at 26 nits beside a white of 203."""
    for transfer, signal in ((HLG, 0.38), (PQ, 0.38)):
        found = in_sdr(np.full((1, 1, 3), round(signal * 65535)), transfer)
        assert grey_levels_apart(found, 255 * (26 / 203) ** (1 / 2.4)) < 1.5
    ramp = in_sdr(np.arange(0, 65536, 64)[None, :, None].repeat(3, 2), PQ)[0, :, 1].astype(int)
    assert (np.diff(ramp) >= 0).all() and ramp[-1] >= 254


def test_video_becomes_rec_709_and_says_that_alpha_is_lost(tmp_path, cli):
    colour, model = np.full((16, 1280, 3), (200, 60, 40), np.uint8), model_file(tmp_path / "m")
    with open_image(clip(tmp_path / "wide.mp4", "libx264", [colour] * 2), ReadOptions()) as image:
        assert grey_levels_apart(image.read().pixels, colour) <= 2
    hdr = {"color_trc": HLG, "color_primaries": 9, "colorspace": 9}
    source = clip(tmp_path / "hdr.mov", "libx264", [photo()] * 2, **hdr)
    with av.open(ponoms.translate(model, source, out=tmp_path / "out").outputs[0]) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.color_trc, codec.color_primaries, codec.colorspace) == (1, 1, 1)
    source = clip(tmp_path / "alpha.mkv", "ffv1", [photo()] * 2, "yuva420p")
    assert (
        "alpha.mkv: its alpha is lost"
        in cli("translate", model, source, "--out", tmp_path / "out").err
    )


def test_only_the_sound_track_that_cannot_be_copied_is_left_out(tmp_path, cli):
    with av.open(tmp_path / "a.mov", "w") as file:
        stream = file.add_stream("libx264", 25)
        stream.height = stream.width = 40
        tracks = [file.add_stream(name, 48000, layout="mono") for name in ("aac", "alac")]
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(photo(), "rgb24")), *stream.encode()])
        for track in tracks:
            tone = av.AudioFrame.from_ndarray(np.ones((1, 1920), "f4") / 9, "flt", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            file.mux([*track.encode(tone), *track.encode()])
    (tmp_path / "a.mov").write_bytes((tmp_path / "a.mov").read_bytes().replace(b"alac", b"zzzz"))
    result = cli(
        "translate", model_file(tmp_path / "m"), tmp_path / "a.mov", "--out", tmp_path / "o"
    )
    assert "sound track 2 cannot be copied" in result.err
    with av.open(tmp_path / "o/a.mov") as file:
        assert [track.codec_context.name for track in file.streams.audio] == ["aac"]
