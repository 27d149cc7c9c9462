import pytest
import torch
from helpers import joined_folder, random_frozen_networks, state, train

from ponoms.methods.changed_area import AreaPrice, changed_area
from ponoms.methods.frozen_networks import FrozenNetworks


def test_a_tint_everywhere_costs_more_than_a_bold_change_in_one_place():
    source, bold = torch.zeros(2, 1, 3, 32, 32)
    bold[..., :8, :16] = 0.94
    assert changed_area(source, bold).item() == pytest.approx(0.94 / 8)
    assert changed_area(source, source + 0.06).item() == pytest.approx(0.5)


def areas_and_prices(appetite, steps):
    """Of a generator that changes as much as it can afford at the last step's price."""
    held, price, history = AreaPrice(), 0.0, []
    for step in range(steps):
        held.begin_step(step, steps)
        area = torch.tensor(min(appetite(step) / max(price, 0.5), 1.0), requires_grad=True)
        term = held(area)
        assert term.item() == area.item()
        price = torch.autograd.grad(term, area)[0].item()
        history.append((area.item(), price))
    return history


def test_a_generator_that_grows_stronger_changes_no_more_than_it_had_settled_at():
    history = areas_and_prices(lambda step: 0.24 if step < 700 else 0.4, 1500)
    assert history[705][0] > 0.35
    assert history[-1] == pytest.approx((0.24, 0.4 / 0.24), rel=0.01)


@pytest.mark.parametrize("appetite", [lambda step: 0.9, lambda step: 0.9 if step < 700 else 0.2])
def test_repainting_everything_or_less_than_before_has_the_plain_price(appetite):
    assert areas_and_prices(appetite, 900)[-1] == pytest.approx((appetite(900), 1), rel=0.01)


@pytest.mark.parametrize(("steps", "free"), [(100, 20), (1000, 200), (100_000, 200)])
def test_a_long_run_is_not_free_for_longer(steps, free):
    held, shares = AreaPrice(), []
    for step in (free, 3 * free // 2, 2 * free, steps):
        held.begin_step(step, steps)
        shares.append(held.share.item())
    assert shares == [0, 0.5, 1, 1]


def test_fine_tuning_keeps_the_limit_only_on_the_same_images(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(FrozenNetworks, "for_recipe", lambda *_, **__: random_frozen_networks())
    monkeypatch.setattr("ponoms.methods.changed_area.SETTLING_STEPS", 1)
    settings = {"method": "cut", "content": "self_similarity"}
    first = train(pairs, tmp_path / "first", **settings)
    same, other = (
        train(data, tmp_path / name, init=first, **settings)
        for name, data in (("same", pairs), ("other", joined_folder(tmp_path / "data", train=7)))
    )
    limits = [state(run)["method.area_prices.b.limit"] for run in (first, same, other)]
    assert 0 < limits[0] == limits[1] != limits[2]
