"""Packages for other viewers, against bioimage.io's own test and runner."""

import zipfile
from io import BytesIO

import numpy as np
import onnx
import pytest
from helpers import ROOT, model_file

import ponoms
from ponoms.data.domain import Domain

COUNTS = Domain(channels=1, dtype="uint16", low=(100,), high=(4000,), metres_per_pixel=5e-7)
OWN_RANGE = COUNTS.model_copy(update={"normalise": "file"})


@pytest.mark.parametrize(("generator", "source"), [("light", COUNTS), ("resnet", OWN_RANGE)])
def test_a_package_passes_its_test_and_gives_what_translate_gives(
    generator, source, tmp_path, cli, monkeypatch
):
    monkeypatch.setenv("BIOIMAGEIO_CACHE_PATH", str(tmp_path / "cache"))
    from bioimageio import core

    spec = {"a": source, "b": COUNTS, "crop": "native", "predicts": "image and error"}
    model = model_file(
        tmp_path / "m", generator, spec=spec, blocks=0, filter_size=3, adds_input=True
    )
    assert cli("export", model, "--out", tmp_path / "my cells.zip").status == 0
    summary = core.test_model(tmp_path / "my cells.zip")
    assert summary.status == "passed", summary.format()
    with zipfile.ZipFile(tmp_path / "my cells.zip") as package:
        given, made = (np.load(BytesIO(package.read(f"test_{x}.npy"))) for x in ("input", "output"))
        graph = onnx.load_from_string(package.read("weights.onnx"))
        assert not any(str(ROOT).encode() in package.read(x) for x in package.namelist())
    assert {x.version for x in graph.opset_import if not x.domain} == {18}
    expected = ponoms.load(model).translate(given[0, 0].astype(np.uint16))
    assert np.abs(expected - made[0, 0]).max() < 3900 / 255
