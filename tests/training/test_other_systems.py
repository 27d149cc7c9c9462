"""The faults of MPS, Windows and mirrors, each through a stand-in."""

import hashlib
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import lpips
import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import (
    ADVERSARIAL,
    METHODS,
    TINY,
    Trap,
    batch_for,
    make_learner,
    photo,
    planned,
    random_model,
    refused,
    train,
    write,
)
from timm.optim.muon import zeropower_via_newtonschulz
from torch.overrides import TorchFunctionMode

from ponoms.basics import devices
from ponoms.basics.files import write_atomically
from ponoms.inference.network import Network
from ponoms.networks import pretrained, resampling
from ponoms.training import cpu_check
from ponoms.training.muon import NEWTON_SCHULZ, orthogonalised
from ponoms.training.step import Acceleration, Step


class Watching(TorchFunctionMode):
    def __init__(self, name, see):
        super().__init__()
        self.name, self.see = name, see

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ == self.name:
            self.see(*args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("is_mps", [False, True])
def test_no_channels_last_pool_needs_a_gradient_on_mps(is_mps, monkeypatch):
    learner, last = make_learner("cyclegan", generator="light"), []
    monkeypatch.setattr(torch.Tensor, "is_mps", is_mps, raising=False)
    with Watching(
        "avg_pool2d", lambda x, *_, **__: last.append(x.requires_grad and x.stride(1) == 1)
    ):
        Step(learner, Acceleration())(*batch_for(learner))
    assert any(last) != is_mps


@pytest.mark.parametrize("shape", [(2, 12, 30), (3, 30, 12)])
def test_muon_iterates_as_timm_does_without_reading_empty_memory(shape):
    matrices, betas = torch.randn(shape, generator=torch.Generator().manual_seed(0)), []
    with Watching("baddbmm", lambda *_, beta, **__: betas.append(beta)):
        found = orthogonalised(matrices)
    expected = zeropower_via_newtonschulz(matrices, 5, [NEWTON_SCHULZ], dtype=torch.float32)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert all(betas)


@pytest.mark.parametrize("method", METHODS)
def test_a_sound_device_agrees_with_the_cpu(method):
    learner = make_learner(method, batch_size=3, diff_augment=method in ADVERSARIAL)
    cpu_check.require_agreement_with_cpu(learner, batch_for(learner))


def test_a_fault_that_the_plain_step_shares_is_found(monkeypatch):
    def step_with_a_wrong_pool(learner, how):
        def wrong(x, stride=1):
            right = resampling.neighbour_mean(x, stride)
            return right.detach() - 9 * (right - right.detach())

        class Faulty(Step):
            def __call__(self, *batch):
                with monkeypatch.context() as patch:
                    patch.setattr("ponoms.networks.light.neighbour_mean", wrong)
                    return super().__call__(*batch)

        return Faulty(learner, how)

    monkeypatch.setattr(cpu_check, "Step", step_with_a_wrong_pool)
    learner = make_learner("regression", generator="light")
    with refused("disagrees with the same step on the CPU .*gradient.*--device cpu"):
        cpu_check.require_agreement_with_cpu(learner, batch_for(learner))


@pytest.mark.parametrize(("dtype", "is_reduced"), [(np.uint8, True), (np.uint16, False)])
def test_deep_data_is_not_trained_in_bfloat16(dtype, is_reduced, tmp_path):
    for side in ("input", "target"):
        write(tmp_path / f"{side}/a.png", photo().astype(dtype) * (np.iinfo(dtype).max // 255))
    assert planned(TINY | {"data": tmp_path})[0].bf16 == is_reduced


def test_translating_turns_tf32_off_meanwhile():
    network, seen = Network(random_model(), False, torch.device("cpu")), []
    precision = lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision)  # noqa: E731
    network.generator.register_forward_pre_hook(precision)
    with devices.tf32(True):
        network.run(np.zeros((1, 3, 16, 16), np.float32), None)
        precision()
    assert [x == "tf32" for x in seen] == [False, True]


def held_on_windows(monkeypatch, name, times):
    replace, refusals = Path.replace, iter(range(times))

    def refusing(source, target):
        if Path(target).name == name and next(refusals, None) is not None:
            error = PermissionError(13, "Access is denied")
            error.winerror = 5
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr("ponoms.basics.files.time", SimpleNamespace(sleep=lambda _: None))


def test_a_file_that_windows_holds_for_a_moment_is_replaced(tmp_path, monkeypatch):
    held_on_windows(monkeypatch, "a", 3)
    write_atomically(tmp_path / "a", "new")
    assert [x.read_text() for x in tmp_path.iterdir()] == ["new"]


def test_a_viewer_on_the_curves_does_not_end_the_training(pairs, tmp_path, monkeypatch):
    held_on_windows(monkeypatch, "losses.png", 1000)
    run = train(pairs, tmp_path / "run")
    assert ((run / "model.safetensors").exists(), [*run.glob("*.part")]) == (True, [])


def test_a_card_that_torch_cannot_use_is_named(monkeypatch, caplog):
    monkeypatch.delenv("PONOMS_DEVICE")
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    devices._warn_once.cache_clear()
    assert devices.choose_device().type == "cpu"
    assert "NVIDIA driver is installed, but this torch cannot use it: it has no CUDA" in caplog.text


def test_windows_words_for_no_memory_are_known():
    text = "DefaultCPUAllocator: not enough memory: you tried to allocate 9663676416 bytes."
    assert devices.is_out_of_memory(RuntimeError(text))


@pytest.mark.parametrize(("main", "pinned"), [(1, None), (2, 1), (2, None), (2, 2)])
def test_downloads_go_by_their_digest(main, pinned, tmp_path, monkeypatch):
    for number in (1, 2):
        safetensors.torch.save_file({"x": torch.tensor(number)}, tmp_path / f"{number}.safetensors")

    def mirror(repository, name, revision, local_files_only=False, **_):
        served = main if revision == "main" else pinned
        if local_files_only or served is None:
            raise FileNotFoundError
        return str(tmp_path / f"{served}.safetensors")

    digest = hashlib.sha256((tmp_path / "1.safetensors").read_bytes()).hexdigest()
    monkeypatch.setitem(pretrained.PINNED, "a/b", ("commit", digest))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", mirror)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: None)
    if 1 in (main, pinned):
        assert pretrained.hub_weights("a/b", None, "weights")["x"] == 1
    else:
        with refused("not the expected file"):
            pretrained.hub_weights("a/b", None, "weights")


def save_as_of_old(content, path):
    try:
        torch.save(content, path, _use_new_zipfile_serialization=False)
    except (TypeError, RuntimeError):
        pytest.skip("this torch no longer writes the old format")
    return path


def test_old_files_are_read_without_torchs_reader(tmp_path, monkeypatch):
    whole = torch.arange(24.0).reshape(4, 6)
    tensors = torch.nn.BatchNorm2d(2).state_dict()
    tensors |= {"part": whole[1:, ::2].T, "same": torch.nn.Parameter(whole), "half": whole.half()}
    path = save_as_of_old(tensors, tmp_path / "old.pth")
    monkeypatch.delattr(torch, "load")
    torch.testing.assert_close(dict(pretrained.read_tensors(path)), dict(tensors))
    heads = pretrained.read_tensors(Path(lpips.__file__).with_name("weights") / "v0.1/vgg.pth")
    assert [x.shape[1] for x in heads.values()] == [64, 128, 256, 512, 512]
    assert all((x >= 0).all() and x.any() for x in heads.values())
    os.truncate(path, path.stat().st_size - 1)
    with refused("damaged"):
        pretrained.read_tensors(path)


def test_an_old_file_runs_no_code(tmp_path):
    trap = Trap(tmp_path / "sprung")
    (tmp_path / "plain.pth").write_bytes(pickle.dumps(trap))
    for path in (tmp_path / "plain.pth", save_as_of_old({"x": trap}, tmp_path / "old.pth")):
        with refused("unsafe to open"):
            pretrained.read_tensors(path)
    assert not (tmp_path / "sprung").exists()
