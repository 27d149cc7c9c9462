"""Files as GDAL, ImageJ and OME tools write them, checked with those tools' own readers."""

import shutil

import numpy as np
import pytest
import pyvips
import rasterio
import tifffile
from helpers import SHARED, grey_levels_apart, model_file, needs_shared, photo, read, save, train
from PIL import Image

import ponoms
from ponoms import PonomsError
from ponoms.data.domain import Domain

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SCIENCE = SHARED / "inputs/science"
RGB = photo(height=32, width=48)


@pytest.fixture
def translated(tmp_path, cli):
    def run(path, *flags, **spec):
        model = model_file(tmp_path / "m.safetensors", spec=spec)
        result = cli("translate", model, path, "--out", tmp_path / "out", "--overwrite", *flags)
        assert result.status == 0, result.err
        return tmp_path / "out" / path.name

    return run


@pytest.mark.parametrize("compression", ["zstd", "lzma", "lerc", "lzw"])
def test_palettes_under_any_codec(tmp_path, compression):
    colours = np.zeros((3, 256), np.uint16)
    colours[:, :3] = np.eye(3) * 65535
    classes = RGB[..., 0] % 3
    tifffile.imwrite(
        tmp_path / "a.tif", classes, colormap=colours, compression=compression, tile=(64, 64)
    )
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, np.eye(3)[classes] * 255)


@pytest.mark.parametrize(
    ("mode", "compression"), [("1", "group4"), ("YCbCr", "raw"), ("RGB", "jpeg"), ("P", "raw")]
)
def test_other_kinds_of_tiff_are_as_pillow_shows_them(tmp_path, mode, compression):
    image = Image.fromarray(RGB).convert(mode)
    image.save(
        tmp_path / "a.tif", compression=compression, **{"quality": 100} if mode == "RGB" else {}
    )
    assert grey_levels_apart(read(tmp_path / "a.tif").pixels, image.convert("RGB")) <= 4


def test_white_as_zero_lab_and_premultiplied_alpha(tmp_path):
    tifffile.imwrite(tmp_path / "white.tif", ~RGB[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read(tmp_path / "white.tif").pixels, RGB[..., :1])
    pyvips.Image.new_from_array(RGB, interpretation="srgb").colourspace("labs").tiffsave(
        tmp_path / "lab.tif"
    )
    assert grey_levels_apart(read(tmp_path / "lab.tif").pixels / 257, RGB) <= 2
    faded = np.dstack([RGB // 3, np.full_like(RGB[..., 0], 85)])
    tifffile.imwrite(tmp_path / "faded.tif", faded, extrasamples=["assocalpha"])
    assert grey_levels_apart(read(tmp_path / "faded.tif").pixels, RGB) <= 2


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_colour_profiles_are_honoured(tmp_path, name):
    srgb = pyvips.Image.new_from_array(RGB, interpretation="srgb")
    options = {"Q": 100, "subsample_mode": "off"} if "jpg" in name else {}
    srgb.icc_transform("p3", input_profile="srgb").write_to_file(tmp_path / name, **options)
    with Image.open(tmp_path / name) as image:
        assert np.abs(np.asarray(image).astype(int) - RGB).mean() > 4
    assert np.abs(read(tmp_path / name).pixels.astype(int) - RGB).mean() < 1.5


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_strokes_on_a_transparent_canvas_reach_the_network(tmp_path, ink, paper):
    strokes, translate = RGB[..., 0] > 170, ponoms.load(model_file(tmp_path / "m")).translate
    drawing = np.dstack([np.full_like(RGB, ink), strokes * np.uint8(255)])
    expected = translate(np.where(strokes[..., None], ink, paper).astype(np.uint8).repeat(3, 2))
    for image in (drawing, Image.fromarray(drawing), save(tmp_path / "a.png", drawing)):
        np.testing.assert_array_equal(translate(image), expected)


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_channels_as_pages_are_bands_and_the_pixel_size_stays(tmp_path, translated, dialect):
    channels = np.moveaxis(photo(bands=4), 2, 0).astype(np.uint16)
    stated = (
        {"unit": "um"} if dialect == "imagej" else {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    )
    options = {"metadata": {"axes": "CYX"} | stated, "resolution": (4, 2), dialect: True}
    tifffile.imwrite(tmp_path / "a.tif", channels, photometric="minisblack", **options)
    np.testing.assert_array_equal(np.moveaxis(read(tmp_path / "a.tif").pixels, 2, 0), channels)
    output = translated(tmp_path / "a.tif", a=Domain(channels=4), b=Domain(channels=2))
    with tifffile.TiffFile(output) as file:
        assert (file.series[0].axes, file.series[0].shape) == ("CYX", (2, 40, 40))
        if dialect == "imagej":
            assert (file.imagej_metadata["unit"], file.pages.first.resolution) == ("um", (4, 2))
        else:
            found = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
            assert [found[f"PhysicalSize{key}"] for key in ("X", "Y", "XUnit")] == [0.25, 0.5, "µm"]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize(("orientation", "expected"), [(1, (600, 300)), (6, (300, 600))])
def test_dpi_stays_and_turns_with_the_image(tmp_path, translated, name, orientation, expected):
    exif = Image.Exif()
    exif[0x0112] = orientation
    with Image.open(translated(save(tmp_path / name, RGB, dpi=(600, 300), exif=exif))) as output:
        assert output.info["dpi"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("shape", [(32, 48), (32, 48, 5), (5, 32, 48)])
def test_arrays_come_back_in_their_own_order(tmp_path, translated, shape):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random(shape, np.float32))
    side = Domain(channels=5 if len(shape) == 3 else 1)
    output = np.load(translated(tmp_path / "a.npy", a=side, b=side))
    assert (output.shape, output.dtype) == (shape, np.float32)


def test_what_looks_like_data_is_named_or_translated(tmp_path, cli):
    save(tmp_path / "in/no suffix", RGB, format="PNG")
    files = {"a.nii.gz": b"x", "b.h5": b"x", "IM01": bytes(128) + b"DICM", "notes.txt": b"x"}
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    np.save(tmp_path / "in/objects.npy", np.array([[{}]]))
    result = cli(
        "translate", model_file(tmp_path / "m"), tmp_path / "in", "--out", tmp_path / "out"
    )
    assert ("1 translated" in result.out, "4 failed" in result.out) == (True, True)
    assert all(name in result.err for name in ("a.nii.gz", "b.h5", "IM01", "objects.npy"))


def test_a_mask_beside_the_file_counts(tmp_path, translated):
    valid, form = RGB[..., 0] > 99, {"width": 48, "height": 32, "count": 3, "dtype": "uint8"}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(tmp_path / "a.tif", "w", **form) as file,
    ):
        file.write(np.moveaxis(RGB, 2, 0))
        file.write_mask(valid)
    assert (tmp_path / "a.tif.msk").exists()
    with rasterio.open(translated(tmp_path / "a.tif")) as file:
        np.testing.assert_array_equal(file.dataset_mask() > 0, valid)


def test_three_unrelated_bands_are_not_rgb(tmp_path):
    model = model_file(tmp_path / "m", spec={"a": Domain(colour=False)})
    with pytest.raises(PonomsError, match="has 1 band, but the model takes 3"):
        ponoms.load(model).translate(RGB[..., 0])
    tifffile.imwrite(tmp_path / "a.tif", RGB, photometric="minisblack", planarconfig="contig")
    with pytest.raises(PonomsError, match="has 3 bands, but the model takes 1"):
        ponoms.load(model_file(tmp_path / "m", spec={"a": Domain(channels=1)})).translate(
            tmp_path / "a.tif"
        )


@needs_shared
def test_the_shared_files_show_what_they_hold():
    original = read(SCIENCE / "tfw.tif").pixels.astype(int)
    for name in ("ycbcr_j2k.tif", "p3.jpg"):
        assert np.abs(read(SCIENCE / name).pixels - original).mean() < 3, name
    with rasterio.open(SCIENCE / "cog_jpeg_128.tif") as file:
        theirs = file.read().transpose(1, 2, 0).astype(int)
    assert np.abs(read(SCIENCE / "cog_jpeg_128.tif").pixels - theirs).mean() < 1.5
    for path in SCIENCE.glob("landcover*"):
        with rasterio.open(path) as file:
            colours = np.array([file.colormap(1)[n][:3] for n in range(256)])[file.read(1)]
        np.testing.assert_array_equal(read(path).pixels, colours)


@needs_shared
@pytest.mark.parametrize("name", ["crs_accent", "rpc", "tfw", "mask", "dem_nodata"])
def test_the_shared_maps_keep_their_place_and_their_gaps(translated, name):
    path = SCIENCE / f"{name}.tif"
    output = translated(path, b=Domain(channels=1, dtype="float32", high=(9,)))
    with rasterio.open(path) as before, rasterio.open(output) as after:
        for fact in ("crs", "transform", "rpcs"):
            assert getattr(after, fact) == getattr(before, fact)
        assert before.nodata in (None, after.nodata)
        np.testing.assert_array_equal(after.dataset_mask(), before.dataset_mask())


@needs_shared
def test_nuclei_go_from_their_stacks_to_a_calibrated_image(tmp_path, cli):
    data = SHARED / "data/nuclei"
    sides = {"data": data, "a": "brightfield", "b": "dapi", "method": "pix2pix", "recipe": "paper"}
    run = ponoms.train(
        sides | {"out": tmp_path / "run", "size": 32, "width": 2, "blocks": 0, "steps": 1}
    )
    source = shutil.copy(data / "brightfield/field1.tif", tmp_path)
    assert cli("translate", run, source, "--out", tmp_path / "out").status == 0
    with (
        tifffile.TiffFile(source) as before,
        tifffile.TiffFile(tmp_path / "out/field1.tif") as after,
    ):
        assert (after.series[0].shape, after.series[0].dtype) == ((1024, 1344), np.uint16)
        assert after.pages.first.resolution == pytest.approx(before.pages.first.resolution)
        assert after.imagej_metadata["unit"] == "um"


def test_a_few_large_images_keep_their_own_pixel_size(tmp_path, cli):
    stated = {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}
    for side in ("input", "target"):
        (tmp_path / side).mkdir()
        tifffile.imwrite(tmp_path / side / "a.tif", photo(0, 300, 520, 1)[..., 0], **stated)
    run = train(tmp_path, tmp_path / "run")
    assert ponoms.load(run).input.metres_per_pixel == pytest.approx(0.25e-6)
    assert "warning" not in cli("translate", run, tmp_path / "input", "--out", tmp_path / "o").err
