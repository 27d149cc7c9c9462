import gc
import os
from types import SimpleNamespace

import pytest
import torch
from helpers import joined_folder, train
from pretend_cuda import PretendCuda

from ponoms.basics.allocator import reuse_freed_memory
from ponoms.basics.progress import show_messages
from ponoms.cli.main import run
from ponoms.networks.pretrained import WeightsUnavailable, hub_weights


def pytest_addoption(parser):
    parser.addoption("--gpu", help="the device for the tests in tests/gpu, such as cuda")
    parser.addoption("--browser", choices=["chromium", "firefox"], default="chromium")


@pytest.fixture(scope="session", autouse=True)
def _surroundings(tmp_path_factory):
    os.environ["PONOMS_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PONOMS_DEVICE"] = "cpu"  # also in child processes
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child compiles the package anew
    reuse_freed_memory()
    torch.set_num_threads(1)  # quicker for tiny networks, and the same as in child processes
    show_messages()


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """Every run ends with a garbage collection, which need not walk all that was ever imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_loss_curves(monkeypatch):
    """Drawing them takes longer than a tiny run. `twin_run` and child processes still do."""
    monkeypatch.setattr("ponoms.training.saving.loss_curves", lambda rows: b"")


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    return joined_folder(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="session")
def twin_run(tmp_path_factory, pairs):
    return train(pairs, tmp_path_factory.mktemp("runs") / "twins", twin=True, steps=20, lr=2e-3)


@pytest.fixture(scope="session")
def hub():
    """Skips the test where a model's real weights cannot be had. In CI, that fails it."""

    def require(repository):
        try:
            return hub_weights(repository, None, "")
        except WeightsUnavailable:
            if os.environ.get("CI"):
                raise
            pytest.skip(f"{repository} cannot be downloaded here")

    return require


@pytest.fixture
def pretend_cuda(monkeypatch):
    return PretendCuda(monkeypatch)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise FileNotFoundError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)
