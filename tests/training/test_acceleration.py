import subprocess
import sys

import pytest
import torch
from helpers import (
    METHODS,
    ROOT,
    TINY,
    assert_identical,
    flags,
    gradients,
    loss_rows,
    make_learner,
    photos_for,
    single_threaded,
    state,
    train,
)
from torch.nn import functional

from ponoms.settings.training import TrainConfig
from ponoms.training.acceleration import accelerated
from ponoms.training.compiling import repays_compiling
from ponoms.training.step import Acceleration


def one_step(method, how, **settings):
    # A tiny rate, since Adam would turn rounding errors into whole steps between the updates.
    learner = make_learner(method, lr=1e-9, batch_size=2, **settings)
    with accelerated([learner], how, [photos_for(learner, 1)], check=False) as fast:
        assert fast.how == how
        learner.begin_step(0, 10)
        return fast.steps[0](*photos_for(learner)), gradients(learner)


def assert_alike(first, second, losses, gradient):
    torch.testing.assert_close(first[0], second[0], rtol=losses, atol=losses / 10)
    ours, plain = (torch.cat([x.flatten() for x in found.values()]) for _, found in (first, second))
    assert (ours - plain).norm() < gradient * plain.norm()


@pytest.mark.parametrize("norm", ["instance", "batch", "bcn"])
@pytest.mark.parametrize("method", METHODS)
def test_batched_passes_change_nothing(method, norm):
    plain = one_step(method, Acceleration(), norm=norm)
    assert_alike(one_step(method, Acceleration(batch_passes=True), norm=norm), plain, 1e-5, 1e-3)


@pytest.mark.parametrize(
    ("method", "generator"), [*((method, "resnet") for method in METHODS), ("cut", "light")]
)
def test_bf16_is_close(method, generator, monkeypatch):
    """Rounding flips kinks from one side to the other, which hides all else; so they are smooth
    here."""
    for owner, name in ((torch.Tensor, "relu"), (functional, "relu"), (functional, "leaky_relu")):
        monkeypatch.setattr(owner, name, lambda x, *_, **__: functional.silu(x))
    for module in ("pix2pix", "cyclegan", "munit", "drit"):
        monkeypatch.setattr(f"ponoms.methods.{module}.l1_loss", functional.mse_loss)
    rounded, plain = (
        one_step(method, Acceleration(bf16=bf16), generator=generator) for bf16 in (True, False)
    )
    assert not torch.equal(rounded[0], plain[0])
    # MUNIT encodes its own outputs again, which compounds the error.
    assert_alike(rounded, plain, 0.02, 0.15 if method == "munit" else 0.05)


def test_compiled_regions_change_nothing(monkeypatch):
    compile = torch.compile
    monkeypatch.setattr(  # the same tracing, without minutes in the C++ compiler
        torch, "compile", lambda f, **options: compile(f, backend="aot_eager", **options)
    )
    compiled = one_step("pix2pix", Acceleration(batch_passes=True, compile=True))
    assert_alike(compiled, one_step("pix2pix", Acceleration()), 1e-5, 1e-3)


def test_only_long_runs_are_compiled():
    assert repays_compiling(TrainConfig(steps=10_000, batch_size=2))
    assert repays_compiling(TrainConfig(minutes=5))
    assert not repays_compiling(TrainConfig(steps=600, batch_size=4, size=64))
    assert not repays_compiling(TrainConfig(minutes=1))


def torchrun(*arguments):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    result = subprocess.run(
        [*command, *map(str, arguments)],
        env=single_threaded(),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_processes_agree_match_one_on_the_joined_batch_and_resume(pairs, tmp_path):
    output = torchrun(ROOT / "tests/training/two_ranks.py", pairs, tmp_path)
    assert output.count("Decision ") == 1

    ranks = [torch.load(tmp_path / f"weights-{rank}.pt") for rank in (0, 1)]
    assert_identical(*ranks)

    # After one step, Adam's first moment is half the gradient.
    alone = state(train(pairs, tmp_path / "alone", steps=1, batch_size=4, lr=1e-9))
    together = state(tmp_path / "one-step")
    first, second = (
        torch.cat([tensors[key].flatten() for key in alone if key.endswith("exp_avg")])
        for tensors in (alone, together)
    )
    assert (first - second).norm() < 1e-4 * first.norm()
    assert [row["images"] for row in loss_rows(tmp_path / "one-step")] == [4]

    assert_identical(state(tmp_path / "whole"), state(tmp_path / "resumed"))
    assert any(key.startswith("rank1.") for key in state(tmp_path / "whole"))


def test_train_py_runs_under_torchrun(pairs, tmp_path):
    torchrun(ROOT / "train.py", pairs, "--out", tmp_path, "--twin", "--steps", 2, *flags(TINY))
    assert [row["images"] for row in loss_rows(tmp_path / "ms")] == [4]
