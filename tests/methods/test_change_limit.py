import pytest
import torch
from helpers import joined_folder, random_frozen_networks, state, train
from torch import nn

from ponoms.methods.change_limit import ChangeLimit, allowed_change
from ponoms.methods.frozen_networks import FrozenNetworks

SOURCE = torch.zeros(1, 3, 128, 128)
HORSE, SKY = (..., slice(64, 96), slice(32, 96)), (..., slice(0, 32), slice(None))


class Painter(nn.Module):
    def __init__(self):
        super().__init__()
        self.paint = nn.Parameter(torch.zeros(128, 128))

    def forward(self, x):
        return x + self.paint


def stray(limit, painter, horse, sky):
    painter.paint.data[HORSE], painter.paint.data[SKY] = horse, sky
    return limit(painter, SOURCE, painter(SOURCE))


def settled(horse, sky):
    """After wild steps, and then steps that jitter about these changes."""
    limit = ChangeLimit(painter := Painter())
    for step in range(600):
        jitter = 1 if step < 400 else 0.1 * (-1) ** step
        assert stray(limit, painter, horse + jitter, sky + jitter) == 0
    return limit, painter


def test_a_place_that_was_left_alone_costs_its_change_for_as_long_as_training_goes_on():
    limit, painter = settled(horse=0.4, sky=0)
    for _ in range(300):
        term = stray(limit, painter, horse=0.7, sky=0.5)
    assert term.item() == pytest.approx(0.5 / 4, rel=1e-3)
    (pull,) = torch.autograd.grad(term, painter.paint)
    assert (pull[SKY] > 0).all() and (pull[HORSE] == 0).all()


def test_a_task_that_repaints_everything_may_go_on_more_boldly():
    limit, painter = settled(horse=0.3, sky=0.2)
    assert stray(limit, painter, horse=-0.5, sky=0.33) == 0


def test_a_bold_change_may_grow_and_spread_but_a_faint_tint_may_not():
    change = torch.full((1, 1, 32, 32), 0.05)
    change[..., 10, 10] = 0.5
    expected = change.clone()
    expected[..., 8:13, 8:13] = 0.94
    torch.testing.assert_close(allowed_change(change), expected)


@pytest.mark.parametrize("method", ["cut", "cyclegan"])
def test_fine_tuning_keeps_the_limit_only_on_the_same_images(pairs, tmp_path, monkeypatch, method):
    monkeypatch.setattr(FrozenNetworks, "for_recipe", lambda *_, **__: random_frozen_networks())
    monkeypatch.setattr("ponoms.methods.change_limit.SETTLED_AT", 2)
    settings = {"method": method, "content": "self_similarity", "generator": "light"}
    first = train(pairs, tmp_path / "first", **settings)
    same, other = (
        train(data, tmp_path / name, init=first, **settings)
        for name, data in (("same", pairs), ("other", joined_folder(tmp_path / "data", train=7)))
    )
    for way in ("a_to_b", "b_to_a")[: 1 + (method == "cyclegan")]:
        key = f"method.change_limits.{way}.settled.levels.0.up.smooth.weight"
        heads = [state(run)[key] for run in (first, same, other)]
        assert heads[0].any() and heads[0].equal(heads[1]) and not heads[0].equal(heads[2])
