"""The napari widget's logic, on stand-ins for layers. `make test-napari` tries the real ones."""

import ast
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, copier_file, photo

import ponoms
from ponoms.viewer import jobs


def layer(data, rgb=False, **attributes):
    count = data.ndim - rgb
    usual = {"scale": np.ones(count), "translate": np.zeros(count), "units": ["pixel"] * count}
    usual |= {"axis_labels": range(-count, 0), "rotate": None, "affine": None, "multiscale": False}
    return SimpleNamespace(data=data, rgb=rgb, name="cells", **usual | attributes)


def test_it_uses_only_the_public_api():
    for file in (ROOT / "translate/ponoms/viewer").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ponoms"):
                assert node.module == "ponoms.viewer"
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "ponoms":
                assert node.attr in ponoms.__all__


@pytest.mark.parametrize(
    ("given", "axes"),
    [
        (layer(photo(), rgb=True), "YXC"),
        (layer(np.zeros((2, 3, 8, 8))), "TZYX"),
        (layer(np.zeros((3, 8, 8)), axis_labels=("time", "y", "x")), "TYX"),
    ],
)
def test_axes_follow_the_layer(given, axes):
    assert jobs.usual_axes(given) == axes


def test_a_result_and_its_uncertainty_lie_over_their_input():
    stack = np.stack([photo(n, bands=1)[..., 0] for n in range(2)])
    given = layer(stack, scale=np.array([2, 0.5, 0.5]), units=["micrometer"] * 3)
    assert jobs.pixel_size(given, "ZYX") == ("2.0 micrometer", "0.5 micrometer", "0.5 micrometer")
    result, widths = jobs.translated(given, jobs.model_names()[0], "ZYX", lambda *_: True)
    assert (result[0] == ponoms.load("denoise").translate(stack, axes="ZYX")).all()
    assert [x[1]["name"] for x in (result, widths)] == [
        "cells denoise",
        "cells denoise uncertainty",
    ]
    assert result[1]["scale"].tolist() == widths[1]["scale"].tolist() == [2, 0.5, 0.5]


def test_an_enlarged_result_has_the_same_edges(tmp_path):
    model = str(copier_file(tmp_path / "m.safetensors", enlargement=2))
    ((data, place, _),) = jobs.translated(layer(photo(), rgb=True), model, "YXC", lambda *_: True)
    assert data.shape == (80, 80, 3) and place["rgb"]
    assert (place["scale"].tolist(), place["translate"].tolist()) == ([0.5] * 2, [-0.25] * 2)


def test_one_layer_is_denoised_and_two_are_pairs(tmp_path):
    noisy, clean = (layer(photo(0, 64, 64, 1)[..., 0] // n) for n in (1, 2))
    for target, method in ((None, "denoise"), (clean, "regression")):
        plan = ponoms.plan(jobs.training_config(noisy, target, "YX", 1, tmp_path / "run"))
        assert plan["method"].value == method
    assert not (tmp_path / "run").exists()
