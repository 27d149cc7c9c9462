import itertools
import shutil

import numpy as np
import pytest
import tifffile
from helpers import (
    CPU,
    SHARED,
    STYLED,
    grey_levels_apart,
    model_file,
    needs_shared,
    photo,
    random_model,
    read,
    save,
    write,
)
from PIL import Image

import ponoms
from ponoms import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.network import Network
from ponoms.inference.translator import Translator
from ponoms.media.raster import change_dtype
from ponoms.media.registry import read_image

RGB = photo(width=50)


@pytest.fixture
def model(tmp_path):
    return model_file(tmp_path / "model.safetensors", dropout=True)


def names(folder):
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and path.parent.name != ".ponoms"
    )


@pytest.mark.parametrize("kind", ["resnet", "unet", *STYLED])
def test_every_size_from_one_pixel_comes_back(kind):
    translator = Translator(random_model(kind), CPU)
    for height, width in [(1, 1), (1, 9), (2, 3), (17, 5), (33, 47)]:
        assert translator.translate(RGB[:height, :width]).shape == (height, width, 3)
    assert translator.translate(RGB[:1], tile=8).shape == (1, 50, 3)
    assert translator.translate(RGB, resize=16).shape == RGB.shape


def test_the_api_returns_the_kind_that_it_is_given(model, tmp_path):
    translate = ponoms.load(model).translate
    array = translate(RGB)
    assert (type(array), array.dtype) == (np.ndarray, np.uint8)
    for image in (Image.fromarray(RGB), save(tmp_path / "a.png", RGB), str(tmp_path / "a.png")):
        assert translate(image).tobytes() == array.tobytes()
    rgba = np.dstack([RGB, RGB[..., 0]])
    for result in (translate(rgba), translate(Image.fromarray(rgba))):
        np.testing.assert_array_equal(result, np.dstack([array, RGB[..., 0]]))
    assert translate(RGB[..., 0]).shape == RGB.shape
    with pytest.raises(PonomsError, match="5 bands, but the model takes 3"):
        translate(photo(bands=5), axes="YXC")


def test_outputs_keep_path_name_format_size_depth_and_alpha(model, tmp_path, cli):
    inputs = {
        "sub/deep 写真 [1].png": (change_dtype(RGB, "uint16"), RGB[..., 0].astype("u2"), "png"),
        "float.TIF": (change_dtype(RGB, "float32"), None, "tiff"),
        "png_named.jpg": (RGB, None, "png"),
        "lossless.webp": (RGB, RGB[..., 1], "webp"),
        "plain.bmp": (RGB, None, "bmp"),
        "photo.jpeg": (RGB, None, "jpeg"),
    }
    for name, content in inputs.items():
        write(tmp_path / "in" / name, *content)
    assert cli("translate", model, tmp_path / "in", "--out", tmp_path / "out").status == 0
    assert names(tmp_path / "out") == sorted(inputs)
    expected = ponoms.load(model).translate(RGB)
    for name, (pixels, alpha, format) in inputs.items():
        image = read_image(tmp_path / "out" / name)
        output = image.raster
        assert (image.header.format, output.pixels.dtype) == (format, pixels.dtype)
        assert output.pixels.shape == RGB.shape
        np.testing.assert_array_equal(output.alpha, alpha)
        if format != "jpeg":
            assert grey_levels_apart(change_dtype(output.pixels, "uint8"), expected) <= 1


def test_a_models_range_maps_units_in_and_out(tmp_path, cli):
    sides = {
        "a": Domain(dtype="uint16", low=(100,), high=(4180,)),
        "b": Domain(dtype="float32", low=(-20,), high=(80,)),
    }
    model = model_file(tmp_path / "m.safetensors", spec=sides)
    unit = Translator(random_model(), CPU).translate(change_dtype(RGB, "float32"))
    write(tmp_path / "a.png", RGB.astype(np.uint16) * 16 + 100)
    command = ["translate", model, tmp_path / "a.png", "--out", tmp_path / "out"]
    assert cli(*command).status == 0
    np.testing.assert_allclose(tifffile.imread(tmp_path / "out/a.tif"), unit * 100 - 20, atol=0.01)
    assert "lose the units" in cli(*command, "--format", "png").err
    assert grey_levels_apart(read(tmp_path / "out/a.png").pixels, unit * 65535) < 2


def test_unlike_inputs_get_warnings_that_name_the_flag(model, tmp_path, cli):
    twelve_bits = photo(height=60, width=60).astype(np.uint16) * 16
    for name in "ab":
        write(tmp_path / f"in/{name}.png", twelve_bits)
    command = ["translate", model, tmp_path / "in", "--out", tmp_path / "out", "--overwrite"]
    warned = cli(*command).err
    assert (warned.count("--resize 40"), warned.count("--input-range")) == (1, 2)
    assert "warning" not in cli(*command, "--resize", 40, "--input-range", 0, 4095).err


def test_bad_files_are_named_done_ones_skipped_and_outputs_not_read_back(model, tmp_path, cli):
    folder = tmp_path / "in"
    for number in range(60):
        save(folder / f"{number}.png", photo(number, 16, 16))
    (folder / "3.png").write_bytes(b"")
    command = ["translate", model, folder, "--out", folder / "out"]
    first = cli(*command)
    assert first.status == 1
    assert "3.png: the file is empty" in first.err
    assert "59 translated" in first.out
    save(folder / "3.png", RGB)
    (folder / "out/4.png").write_text("mine")
    second = cli(*command)
    assert (second.status, second.out.split()[0]) == (0, "1")
    assert "59 skipped" in second.out
    assert (folder / "out/4.png").read_text() == "mine"
    assert "60 translated" in cli(*command, "--overwrite").out
    assert len(names(folder / "out")) == 60


def test_plans_that_would_lose_a_file_are_refused_before_writing(model, tmp_path, cli):
    folder = tmp_path / "in"
    for name in ("a.png", "a.jpg", "0.png"):
        save(folder / name, RGB)
    assert (
        "both become"
        in cli("translate", model, folder, "--out", tmp_path / "out", "--format", "png").err
    )
    assert not (tmp_path / "out").exists()
    (tmp_path / "link").symlink_to(folder)
    for source, out in ((folder, folder), (folder / "a.png", folder), (folder, tmp_path / "link")):
        assert cli("translate", model, source, "--out", out, "--overwrite").status == 1
    np.testing.assert_array_equal(read(folder / "a.png").pixels, RGB)


@pytest.mark.parametrize("norm", ["instance", "batch", "bcn"])
def test_a_result_does_not_depend_on_its_batch_or_queue(tmp_path, cli, monkeypatch, norm):
    model, batches = model_file(tmp_path / "m.safetensors", norm=norm), []
    images = [photo(number, 20, 60 if number == 5 else 20) for number in range(8)]
    for number, image in enumerate(images):
        save(tmp_path / f"in/{number}.png", image)
    alone = [ponoms.load(model).translate(image) for image in images]
    run = Network.run
    monkeypatch.setattr(Network, "batch_limit", lambda *_: 4)
    monkeypatch.setattr(Network, "run", lambda s, x, *a: batches.append(len(x)) or run(s, x, *a))
    monkeypatch.setattr("ponoms.inference.runner.MOST_MEGAPIXELS_QUEUED", 0.001)
    assert cli("translate", model, tmp_path / "in", "--out", tmp_path / "out").status == 0
    assert batches == [4, 1, 1, 2]
    for number, expected in enumerate(alone):
        assert grey_levels_apart(Image.open(tmp_path / f"out/{number}.png"), expected) <= 1


def test_the_pixel_limit_is_a_flag(model, tmp_path, cli):
    command = ["translate", model, save(tmp_path / "a.png", RGB), "--out", tmp_path / "out"]
    assert "--max-megapixels" in cli(*command, "--max-megapixels", 0.001).err
    assert cli(*command, "--max-megapixels", 0.002).status == 0


def test_reverse_uses_the_other_generator_and_domain(tmp_path, cli):
    model = model_file(tmp_path / "m.safetensors", spec={"two_way": True, "a": Domain(channels=1)})
    source = save(tmp_path / "a.png", RGB)
    for bands, extra in ((3, []), (1, ["--reverse"])):
        assert cli("translate", model, source, "--out", tmp_path / str(bands), *extra).status == 0
        assert read(tmp_path / f"{bands}/a.png").pixels.shape == (40, 50, bands)


@pytest.mark.parametrize("kind", STYLED)
def test_styles(tmp_path, cli, kind):
    model, source = model_file(tmp_path / "m.safetensors", kind), save(tmp_path / "a.png", RGB)
    translate = ponoms.load(model).translate
    assert cli("translate", model, source, "--out", tmp_path / "n", "--styles", 3).status == 0
    written = [np.asarray(Image.open(tmp_path / f"n/a_style{n}.png")) for n in (1, 2, 3)]
    np.testing.assert_array_equal(translate(RGB, styles=2), written[:2])
    example = save(tmp_path / "look.png", photo(7))
    assert (
        cli("translate", model, source, "--out", tmp_path / "e", "--style-image", example).status
        == 0
    )
    looks = [translate(RGB, style_image=image) for image in (example, photo(8) // 4)]
    np.testing.assert_array_equal(Image.open(tmp_path / "e/a.png"), looks[0])
    np.testing.assert_array_equal(translate(RGB), translate(RGB))
    results = [*written, *looks, translate(RGB), *translate(RGB, styles=1, seed=1)]
    assert len({result.tobytes() for result in results}) == len(results)


@needs_shared
def test_the_shared_files(model, tmp_path, cli):
    for side, kind in itertools.product("AB", ("good", "bad")):
        folder = tmp_path / "data" / side / kind
        shutil.copytree(SHARED / "inputs" / kind, folder, copy_function=shutil.copyfile)
    result = cli("translate", model, tmp_path / "data/A", "--out", tmp_path / "out")
    assert result.status == 1
    assert all(path.name in result.err for path in (SHARED / "inputs/bad").iterdir())
    assert names(tmp_path / "out/good") == names(SHARED / "inputs/good")
    assert Image.open(tmp_path / "out/good/phone_rotated.JPG").size == (96, 64)
    small = ["--size", 32, "--width", 4, "--blocks", 1, "--recipe", "paper", "--epochs", 1]
    trained = cli(
        "train", tmp_path / "data", "--out", tmp_path / "run", "--method", "pix2pix", *small
    )
    assert trained.status == 0
    assert trained.err.count("Left out") == 8
