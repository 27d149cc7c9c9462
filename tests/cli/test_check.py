import logging
import runpy

import pytest
import torch
from helpers import ROOT

from ponoms import PonomsError
from ponoms.basics.devices import choose_device, tf32
from ponoms.checkup import trials
from ponoms.training.step import Step


@pytest.fixture
def check(cli, monkeypatch, offline):
    monkeypatch.setattr(trials, "TINY", trials.TINY | {"size": 32, "width": 4, "blocks": 1})
    monkeypatch.setattr("shutil.which", lambda name: None)
    yield lambda *arguments: cli("check", *arguments)
    logging.getLogger("ponoms").setLevel(logging.INFO)


@pytest.fixture
def old_card(monkeypatch):
    def no_kernel(*arguments, **options):
        raise torch.AcceleratorError("CUDA error: no kernel image is available\nmore")

    card = type("Card", (), {"name": "GTX 1080", "major": 6, "minor": 1, "total_memory": 8e9})
    stand_ins = {"is_available": True, "device_count": 1, "get_device_properties": card,
                 "get_arch_list": ["sm_75", "sm_90"]}  # fmt: skip
    for name, value in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    monkeypatch.setattr(torch, "empty", no_kernel)
    monkeypatch.delenv("PONOMS_DEVICE")


def test_a_sound_machine_passes_even_offline(check):
    result = check()
    assert result.status == 0, result.out
    lines = dict(line.split(":", 1) for line in result.out.splitlines()[:-1])
    assert f"torch {torch.__version__.split('+')[0]}" in lines["Packages"]
    assert "--recipe paper" in lines["DINOv2"]
    assert "agrees" in lines["Batching the passes"]
    assert "not used" in lines["A CUDA graph"]
    assert "step 4 of 4" in lines["Resuming"]
    assert {"Device", "A small step", "Translating"} < lines.keys()


def test_every_failure_is_reported_and_the_trials_go_on(check, monkeypatch):
    each = Step.each
    monkeypatch.setattr(Step, "each", lambda s, *a: each(s, *a)[:: -1 if s.batch_passes else 1])
    monkeypatch.setattr(trials.launch, "start", lambda config: 1 / 0)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = check()
    assert result.status == 1
    assert "Failed: GPU, Batching the passes, Twin run." in result.err
    assert "ZeroDivisionError" in result.out


def test_a_card_too_old_for_the_build_is_named(old_card, check):
    with pytest.raises(PonomsError, match=r"GTX 1080, sm_61.*no kernel image.*sm_75.*device='cpu'"):
        choose_device()
    result = check()
    assert result.status == 1
    assert "GTX 1080" in result.out.splitlines()[-1]


def test_tf32_is_put_back():
    def flags():
        return torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32

    before = flags()
    with tf32(True):
        with tf32(False):
            assert flags() == (False, False)
        assert flags() == (True, True)
    assert flags() == before


def test_a_gpu_figure_goes_into_its_row_and_changes_nothing_else(tmp_path):
    fill = runpy.run_path(ROOT / "benchmarks/gpu_figures.py")["fill"]
    (page := tmp_path / "results.md").write_text("Text.\n")
    for title, measured in (("Cost of PONO-MS", "9%"), ("Device", "x"), ("Cost of PONO-MS", "1%")):
        fill(page, title, measured)
    first, *_, device, cost = page.read_text("utf-8").splitlines()
    assert (first, device, cost) == (
        "Text.",
        "| Device |  | x |",
        "| Cost of PONO-MS | under 3% | 1% |",
    )
    assert "9%" not in page.read_text("utf-8")
