import pytest
import torch
from helpers import (
    OF_TWO_SIDES,
    STYLED,
    assert_identical,
    batch_for,
    make_learner,
    state,
    train,
)
from torch import nn

from ponoms.training.muon import MOMENTUM, Muon
from ponoms.training.step import Acceleration, Step


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (24, 8, 1, 1)])
def test_convs_move_as_torchs_muon_moves_their_matrices(shape, layout, precision):
    convs = [nn.Parameter(torch.zeros(shape).to(memory_format=layout)) for _ in range(2)]
    matrices = [nn.Parameter(torch.zeros(shape).flatten(1)) for _ in convs]
    ours = Muon(convs, 0.01, weight_decay=0)
    ours.precision = precision
    # That scaling aims at a root mean square of a fifth of the rate.
    theirs = torch.optim.Muon(matrices, 0.05, 0, MOMENTUM, adjust_lr_fn="match_rms_adamw")
    for step in range(3):
        for index, (conv, matrix) in enumerate(zip(convs, matrices, strict=True)):
            conv.grad = noise(*shape, seed=2 * step + index) * 100**index
            matrix.grad = conv.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    for conv, matrix in zip(convs, matrices, strict=True):
        assert (conv.flatten(1) - matrix).norm() < 0.05 * matrix.norm()


def test_weak_and_strong_directions_move_alike_and_by_the_rate():
    left, _, right = torch.linalg.svd(noise(16, 64), full_matrices=False)
    weight = nn.Parameter(torch.zeros(16, 64))
    weight.grad = left * torch.logspace(0, 2, 16) @ right
    Muon([weight], 0.01, weight_decay=0).step()
    along_each = -(left.T @ weight @ right.T).diag() / (0.01 * 64**0.5)
    assert 0.6 < along_each.min() < along_each.max() < 1.3
    assert weight.square().mean().sqrt().item() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("decay", [0, 1e-4, 0.5])
def test_without_a_gradient_a_weight_shrinks_by_its_decay_and_not_by_a_whole_step(decay):
    weight = nn.Parameter(torch.eye(8))
    weight.grad = torch.zeros(8, 8)
    Muon([weight], 0.1, decay).step()
    torch.testing.assert_close(weight.data, torch.eye(8) * (1 - 0.1 * decay))


@pytest.mark.parametrize("method", STYLED)
def test_style_encoders_are_left_to_adam(method):
    by_muon = [
        x for x in make_learner(method, optimizer="muon", width=8).state_dict() if "muon" in x
    ]
    assert any(".content." in name for name in by_muon)
    assert not any(".style." in name for name in by_muon)


def moves_in_a_step(method, step):
    learner = make_learner(method, optimizer="muon", width=8, lr=1e-3)
    run = Step(learner, Acceleration())
    before = {name: p.clone() for name, p in learner.method.named_parameters()}
    learner.begin_step(step, 100)
    run(*batch_for(learner))
    return learner, {name: p - before[name] for name, p in learner.method.named_parameters()}


@pytest.mark.parametrize("method", OF_TWO_SIDES)
def test_each_parameter_has_one_optimiser_and_both_follow_the_schedule(method):
    learner, moves = moves_in_a_step(method, 0)
    saved = learner.state_dict()
    by_muon = {name for name in moves if f"muon.{name}.momentum" in saved}
    by_adam = {name for name in moves if f"adam.{name}.exp_avg" in saved}
    assert by_muon and by_adam == moves.keys() - by_muon
    assert [name for name, move in moves.items() if move.ndim > 1 and not move.any()] == []

    _, late = moves_in_a_step(method, 95)
    for names in (by_muon, by_adam):
        full, tenth = (torch.cat([m[name].flatten() for name in names]) for m in (moves, late))
        assert (tenth.norm() / full.norm()).item() == pytest.approx(0.1, rel=0.2)


def test_resuming_is_exact_and_the_optimiser_cannot_change_on_the_way(pairs, tmp_path, cli):
    whole = train(pairs, tmp_path / "whole", optimizer="muon", steps=4)
    cut = train(pairs, tmp_path / "cut", optimizer="muon", steps=2)
    assert cli("resume", cut, "--steps", 4).status == 0
    assert_identical(state(cut), state(whole))

    config = cut / "config.toml"
    config.write_text(config.read_text().replace('"muon"', '"adam"'))
    assert "`optimizer` cannot change" in cli("resume", cut, "--steps", 5).err
    assert_identical(state(cut), state(whole))
