"""The command, Python, the page and scoring give one result, for any format in the registry."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import CPU, model_file, photo, random_model, read, save

import ponoms
from ponoms import PonomsError
from ponoms.basics.errors import FileError, Phrase
from ponoms.data.domain import Domain
from ponoms.inference.network import Network
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.tasks import plan_tasks
from ponoms.media import registry
from ponoms.media.format import Format
from ponoms.media.image import Axis, Header, Image, Limit, ReadOptions
from ponoms.media.raster import Raster
from ponoms.media.registry import open_image
from ponoms.media.tiles import whole_planes
from ponoms.settings.translation import TranslationSettings
from ponoms.web.archive import translate_files
from ponoms.web.offers import find_offers
from ponoms.web.request import DEFAULT_LOOK
from ponoms.web.site import Site
from ponoms.web.uploads import SentFile

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500, 0, -10, 9000)}


def add_inputs(folder):
    save(folder / "photo.png", photo(0, 48, 40))
    stack = np.stack([photo(number) for number in range(3)])
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "ZYXS"})
    with tifffile.TiffWriter(folder / "slide.tif", ome=True) as file:
        file.write(photo(4, 128, 128), subifds=1, tile=(32, 32))
        file.write(photo(5, 64, 64), subfiletype=1, tile=(32, 32))
    form = {"height": 40, "width": 40, "count": 3, "dtype": "uint8", "nodata": 0}
    with rasterio.open(folder / "map.tif", "w", **form, **PLACE) as file:
        file.write(np.moveaxis(photo(6).clip(1), 2, 0) * (np.arange(40) > 9))


@pytest.mark.parametrize("side", [Domain(), Domain(bands=(2, 3, 1), file_bands=3, level=1)])
def test_all_front_ends_give_the_same_files(tmp_path, cli, side):
    model = model_file(tmp_path / "m/model.safetensors", spec={"a": side, "crop": "native"})
    add_inputs(inputs := tmp_path / "in")
    assert cli("translate", model, inputs, "--out", tmp_path / "command").status == 0
    report = ponoms.translate(model, inputs, out=tmp_path / "python")
    site = Site(find_offers([str(model)], CPU), tmp_path, 16, 1, shows_data=False)
    uploads = [site.upload(SentFile(name=x.name, path=str(x))) for x in report.translated]
    with site.request("m", False, True) as request:
        zipfile.ZipFile(translate_files(request, uploads, "all", DEFAULT_LOOK).path).extractall(
            tmp_path
        )
        downloads = [
            request.compare(request.read(x), x.name).results[0].download
            for x in uploads
            if x.name != "stack.tif"
        ]
    assert len(report.outputs) == 4
    for output in report.outputs:
        others = [tmp_path / "command" / output.name, tmp_path / "ms" / output.name]
        for other in others + [x for x in downloads if x.name.startswith(output.name)]:
            with open_image(output) as ours, open_image(other) as theirs:
                assert ours.header == theirs.header
                np.testing.assert_array_equal(ours.sample().pixels, theirs.sample().pixels)
    with rasterio.open(downloads[0]) as file:
        assert (file.crs, file.transform, file.nodata) == (*PLACE.values(), 0)
    slide = read(tmp_path / "python/slide.tif").pixels
    assert slide.shape[0] == 128 >> side.level
    np.testing.assert_array_equal(ponoms.load(model).translate(inputs / "slide.tif"), slide)

    for name in ("slide.tif",) if side.level else ("photo.png", "stack.tif", "slide.tif"):
        for folder, origin in (("input", inputs), ("target", tmp_path / "command")):
            (tmp_path / "data/val" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(origin / name, tmp_path / "data/val" / folder)
    assert ponoms.evaluate(model, tmp_path / "data", ["l1"])["l1"] == 0


def test_python_translates_the_rest_and_then_raises_with_the_report(tmp_path):
    model = ponoms.load(model_file(tmp_path / "m"))
    save(tmp_path / "in/good.png", photo())
    (tmp_path / "in/bad.png").write_text("oops")
    with pytest.raises(PonomsError, match="1 of 2 files failed") as caught:
        ponoms.translate(model, tmp_path / "in", out=tmp_path / "out", format="tif")
    report = caught.value.report
    assert report.outputs == [tmp_path / "out/good.tif"]
    assert [(x.path.name, x.problem) for x in report.failed] == [("bad.png", "not an image file")]
    with pytest.raises(PonomsError, match="did you mean 'resize'"):
        ponoms.translate(model, tmp_path / "in", out=tmp_path / "out", resise=5)


def test_tasks_settings_headers_and_failures_pickle(tmp_path):
    add_inputs(tmp_path / "in")
    settings = TranslationSettings(resize=32)
    pipeline = Pipeline(Network(random_model(), False, CPU), settings)
    tasks = plan_tasks(pipeline, tmp_path / "in", tmp_path / "out")
    plans = []
    for task in tasks:
        with open_image(task.input) as image:
            plans.append(pipeline.plan(image))
    assert pickle.loads(pickle.dumps((tasks, settings, plans))) == (tasks, settings, plans)
    failure = FileError("a.png", "it is large", Phrase("Use {tile}.", tile=8))
    assert str(pickle.loads(pickle.dumps(failure))) == "a.png: it is large. Use `tile=8`."


class Planes(Image):
    def __init__(self, path, files, format):
        self.files = files
        header = Header.of(self._whole(0), format, axes=(Axis("Z", len(files)),), metadata="kept")
        super().__init__(path, header, Limit())

    def _whole(self, plane):
        return Raster(np.array(json.loads(self.files[plane].read_text()), np.uint8))

    def _read(self, plane, window):
        return self._whole(plane).window(window)


class Folder(Format):
    """A folder with a JSON file for each plane."""

    def recognises(self, path, start):
        return path.suffix in self.suffixes

    def open(self, path, options):
        return Planes(path, self.files_of(path), self.name)

    def write(self, path, header, tiles):
        assert header.metadata == "kept"
        path.mkdir()
        for number, raster in enumerate(whole_planes(tiles, header.size)):
            (path / f"{number}").write_text(json.dumps(raster.pixels.tolist()))


class Series(Folder):
    """Such files side by side."""

    def files_of(self, path, image=None):
        return sorted(path.parent.glob("*.plane"))


def test_an_image_can_be_a_folder_or_a_series_of_files(tmp_path, monkeypatch):
    folder = Folder("folder", (".planes",), holds_stacks=True, is_folder=True)
    monkeypatch.setattr(
        registry,
        "FORMATS",
        [folder, Series("series", (".plane",), spans_files=True), *registry.FORMATS],
    )
    model, inputs = ponoms.load(model_file(tmp_path / "m")), tmp_path / "in"
    files = [inputs / name for name in ("a.planes/0", "a.planes/1", "b/0.plane", "b/1.plane")]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(photo(number).tolist()))
    expected = [model.translate(photo(number)) for number in range(4)]
    report = ponoms.translate(model, inputs, out=tmp_path / "tiff", format="tif")
    np.testing.assert_array_equal(np.vstack([*map(tifffile.imread, report.outputs)]), expected)
    for _ in range(2):
        ponoms.translate(model, inputs / "a.planes", out=tmp_path / "own", overwrite=True)
    assert [path.name for path in (tmp_path / "own").glob("[!.]*")] == ["a.planes"]
    assert json.loads((tmp_path / "own/a.planes/1").read_text()) == expected[1].tolist()
    for file in files[1::2]:
        file.write_text(json.dumps(photo(9).tolist()))
    with pytest.raises(PonomsError, match="2 stale"):
        ponoms.translate(model, inputs, out=tmp_path / "tiff", format="tif")


def test_a_map_cannot_make_us_read_another_file(tmp_path):
    add_inputs(tmp_path)
    with rasterio.open(tmp_path / "map.tif", "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(tmp_path / "slide.tif"))
    with pytest.raises(PonomsError, match="overviews from another file"):
        open_image(tmp_path / "map.tif", ReadOptions(level=1))


def test_a_stack_of_integers_declares_a_marker_for_its_no_data(tmp_path):
    stack = np.stack([photo(number)[..., 0] for number in range(5)]).astype(np.float32) / 255
    stack[:, :9] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", stack)
    model = model_file(tmp_path / "m", spec={"b": Domain(channels=1, dtype="uint16", high=(99,))})
    (output,) = ponoms.translate(model, tmp_path / "a.tif", out=tmp_path / "out").outputs
    with tifffile.TiffFile(output) as file:
        np.testing.assert_array_equal(file.asarray() == file.pages.first.nodata, np.isnan(stack))
