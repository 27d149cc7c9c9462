"""The manual's generated pages are current, and its tutorials run."""

import re
import runpy
import shlex

import pytest
from helpers import ROOT

from ponoms.networks import dino, light_encoder


def test_the_generated_pages_are_current():
    pages = runpy.run_path(ROOT / "scripts/reference.py")["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text("utf-8") != text] == []


@pytest.mark.parametrize(
    ("name", "made"),
    [
        ("measured-pairs", "denoised/2_uncertainty.tif"),
        ("photos", "runs/report.html"),
        ("notebook", "runs/stack/report/figure.pdf"),
    ],
)
def test_a_tutorial_runs_as_it_is_written_but_shorter(name, made, tmp_path, cli, hub, monkeypatch):
    for network in (dino, light_encoder):
        hub(network.REPOSITORY)
    (tmp_path / "models").symlink_to(ROOT / "models")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / f"docs/tutorials/{name}.md").read_text("utf-8")
    names = {}
    for language, code in re.findall(r"(?s)```(python|sh)\n(.*?)```", text):
        if language == "python":
            exec(code.replace('"minutes": 2', '"steps": 1'), names)
            continue
        shortened = re.sub(r"--minutes \d+", "--steps 1", code.replace("\\\n", ""))
        result = cli(*shlex.split(shortened)[1:])
        assert result.status == 0, result.err
    assert (tmp_path / made).exists()
