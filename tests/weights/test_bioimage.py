"""Packages for other viewers, against bioimage.io's own test and runner."""

import zipfile
from io import BytesIO

import numpy as np
import onnx
import onnxruntime
import pytest
import tifffile
import torch
import yaml
from helpers import ROOT, grey_levels_apart, model_file, photo

import ponoms
from ponoms.data.domain import Domain

COUNTS = Domain(channels=1, dtype="uint16", low=(100,), high=(4000,), metres_per_pixel=5e-7)
OWN_RANGE = COUNTS.model_copy(update={"normalise": "file"})
VOLUMES = OWN_RANGE.model_copy(update={"channels": 3, "slices": 3, "has_planes": True})
BELOW_WATER = Domain(channels=1, dtype="int16", low=(-1000,), high=(-200,))


@pytest.mark.filterwarnings("ignore:.*torch.jit.load")
@pytest.mark.parametrize(
    ("generator", "source", "target"),
    [("light", COUNTS, COUNTS), ("resnet", OWN_RANGE, BELOW_WATER), ("resnet", VOLUMES, COUNTS)],
)
def test_a_package_passes_its_test_and_gives_what_translate_gives(
    generator, source, target, tmp_path, cli, monkeypatch
):
    monkeypatch.setenv("BIOIMAGEIO_CACHE_PATH", str(tmp_path / "cache"))
    from bioimageio import core

    spec = {"a": source, "b": target, "crop": "native", "predicts": "image and error"}
    options = {"blocks": 0, "filter_size": 3, "adds_input": source.slices == 1}
    model, out = model_file(tmp_path / "m", generator, spec=spec, **options), tmp_path / "my 1.zip"
    assert cli("export", model, "--out", out).status == 0
    summary = core.test_model(out)
    assert summary.status == "passed", summary.format()
    with zipfile.ZipFile(out) as package:
        given, made = (np.load(BytesIO(package.read(f"test_{x}.npy"))) for x in ("input", "output"))
        graph = onnx.load_from_string(package.read("weights.onnx"))
        script = torch.jit.load(BytesIO(package.read("weights.pt")))
        size = yaml.safe_load(package.read("rdf.yaml"))["inputs"][0]["axes"][-1]["size"]
        assert not any(str(ROOT).encode() in package.read(x) for x in package.namelist())
    assert {x.version for x in graph.opset_import if not x.domain} == {18}
    assert {256, 512} <= {*range(size["min"], 513, size["step"])}
    assert 'Device = prim::Constant[value="cpu"]' not in str(script.inlined_graph)
    axes = "ZYX" if source.has_planes else "YX"
    tifffile.imwrite(tmp_path / "in.tif", given[0, 0], imagej=True, metadata={"axes": axes})
    assert cli("translate", model, tmp_path / "in.tif", "--out", tmp_path / "out").status == 0
    expected = tifffile.imread(tmp_path / "out/in.tif")
    assert np.abs(expected - made[0, 0]).max() < (target.high[0] - target.low[0]) / 255


@pytest.mark.parametrize("bands", [1, 3])
def test_onnx_scales_each_image_by_its_own_range(bands, tmp_path, cli):
    source = Domain(channels=bands, normalise="file")
    model = model_file(tmp_path / "m", spec={"a": source}, norm="none", shortcut="none", blocks=0)
    assert cli("export", model, "--out", tmp_path / "m.onnx").status == 0
    dim = photo(bands=bands) // 4 + 30
    inputs = {"image": Domain(channels=bands).encode(dim)[None]}
    (output,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)
    assert grey_levels_apart(Domain().decode(output[0]), ponoms.load(model).translate(dim)) <= 1


@pytest.mark.parametrize(
    ("source", "name", "reason"),
    [(VOLUMES, "m.onnx", "whole stack"), (Domain(normalise="file"), "m.zip", "widest")],
)
def test_an_export_that_cannot_scale_as_translate_does_is_refused(
    source, name, reason, tmp_path, cli
):
    result = cli("export", model_file(tmp_path / "m", spec={"a": source}), "--out", tmp_path / name)
    assert (result.status, reason in result.err, (tmp_path / name).exists()) == (1, True, False)
