"""Inputs are brought to the scale of training, by every front end, and results come back sharp."""

import numpy as np
import pytest
import tifffile
from helpers import CPU, grey_levels_apart, model_file, photo, random_model, refused, save

import ponoms
from ponoms.data.domain import Domain
from ponoms.inference.network import Network
from ponoms.inference.scaling import working_size
from ponoms.inference.translator import Translator
from ponoms.media.grid import Grid, PixelSize
from ponoms.media.image import Header
from ponoms.media.raster import Raster, resized_window, slices
from ponoms.settings.translation import TranslationSettings

TRAINED = {"knows_scale": True}
MICRON = Domain(metres_per_pixel=1e-6)


def header(size, microns=None, **facts):
    grid = Grid(microns and PixelSize(microns, microns, "um", is_measured=True))
    return Header("tiff", size, 3, "uint8", grid=grid, **facts)


@pytest.mark.parametrize(
    ("image", "spec", "flags", "expected"),
    [
        (header((400, 600)), {}, {}, (40, 60)),
        (header((20, 30)), {}, {}, (40, 60)),
        (header((55, 90)), {}, {}, (55, 90)),
        (header((400, 600)), {}, {"own_size": True}, (400, 600)),
        (header((400, 600)), {}, {"resize": 100}, (100, 150)),
        (header((400, 600)), {"knows_scale": False}, {}, (400, 600)),
        (header((400, 600)), {"crop": "native"}, {}, (400, 600)),
        (header((400, 600), 0.5), {"crop": "native", "a": MICRON}, {}, (200, 300)),
        (header((400, 600), 0.8), {"a": MICRON}, {}, (400, 600)),
        (header((400, 600), 0.5, is_scene=True), {}, {}, (400, 600)),
        (header((400, 600), 2, is_scene=True), {"a": MICRON}, {}, (800, 1200)),
    ],
)
def test_the_working_size(image, spec, flags, expected):
    spec = random_model(spec=TRAINED | spec).spec
    assert working_size(image, spec, spec.a, TranslationSettings(**flags)) == expected


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("new", [(23, 31), (150, 201)])
def test_windows_of_a_resized_image_are_those_of_the_whole(new, labels):
    raster = Raster(photo(0, 70, 90), mask=photo(1, 70, 90)[..., 0] > 99)
    whole = raster.resized(new, labels)
    for window in [(range(9), range(5, 20)), (range(11, new[0]), range(17, new[1]))]:
        part = resized_window(raster.window, raster.size, new, window, labels)
        assert grey_levels_apart(part.pixels, whole.pixels[slices(window)]) <= 1
        np.testing.assert_array_equal(part.mask, whole.mask[slices(window)])


def test_the_command_says_it_and_scoring_does_the_same(tmp_path, cli, monkeypatch):
    model, seen, run = model_file(tmp_path / "m", spec=TRAINED), [], Network.run
    monkeypatch.setattr(Network, "run", lambda s, x, *a: seen.append(x.shape[2:]) or run(s, x, *a))
    source = save(tmp_path / "data/val/input/a.png", photo(0, 120, 180))
    said = cli("translate", model, source, "--out", tmp_path / "data/val/target").out
    assert "180×120" in said and "60×40" in said and "--own-size" in said
    assert ponoms.evaluate(model, tmp_path / "data", ["l1"])["l1"] == 0
    ponoms.load(model).translate(source)
    assert ponoms.evaluate(model, tmp_path / "data", ["l1"], own_size=True)["l1"] > 0
    assert seen == [(40, 60)] * 3 + [(120, 180)]


def test_a_correction_is_carried_to_the_full_size_input():
    model = random_model("light", adds_input=True, spec=TRAINED)
    for name, tensor in model.tensors.items():
        tensor *= "levels.0.up" not in name
    model.tensors["a_to_b.levels.0.up.smooth.bias"] += 20 / 127.5
    grain = np.random.default_rng(0).integers(200, size=(700, 500, 3), dtype=np.uint8)
    assert grey_levels_apart(Translator(model, CPU).translate(grain), grain + 20) <= 1


@pytest.mark.parametrize(
    ("generator", "adds_input"), [("light", False), ("light", True), ("resnet", False)]
)
def test_a_slide_is_rescaled_by_window_with_the_whole_image_result(
    tmp_path, monkeypatch, generator, adds_input
):
    spec = TRAINED | {"a": MICRON, "crop": "native"}
    model = model_file(tmp_path / "m", generator, adds_input=adds_input, spec=spec)
    stated = {"PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(photo(0, 610, 700), subifds=1, tile=(64, 64), metadata=stated)
        file.write(photo(0, 305, 350), subfiletype=1, tile=(64, 64))
    whole = ponoms.load(model).translate(tmp_path / "a.ome.tif")
    monkeypatch.setattr("ponoms.media.image.MOST_MEGAPIXELS_HELD", 0.07)
    monkeypatch.delattr("ponoms.inference.pipeline.Pipeline.translate_planes")
    flags = {"tile": 64, "scratch": tmp_path / "scratch"}
    (output,) = ponoms.translate(model, tmp_path / "a.ome.tif", out=tmp_path / "o", **flags).outputs
    assert (tmp_path / "scratch").exists() == (generator == "resnet")
    assert grey_levels_apart(tifffile.imread(output), whole) <= 1


def test_strength_scales_the_correction_at_any_size(tmp_path):
    spec = {"method": "cut", "knows_scale": True}
    model = ponoms.load(model_file(tmp_path / "m", "light", spec=spec, adds_input=True))
    for image in (photo().astype(np.float32) / 255, photo(0, 90, 120).astype(np.float32) / 255):
        none, usual, double = (model.translate(image, strength=x) for x in (0, 1, 2))
        assert np.abs(usual - image).mean() > 0.01
        np.testing.assert_allclose([none, double], [image, 2 * usual - image], atol=1e-5)
    with refused("--strength needs a light generator"):
        ponoms.load(model_file(tmp_path / "other")).translate(image, strength=2)
