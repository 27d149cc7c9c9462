import pytest
import torch

from ponoms.methods.changed_area import area_price, changed_area


def test_a_tint_everywhere_costs_more_than_a_bold_change_in_one_place():
    source, bold = torch.zeros(2, 1, 3, 32, 32)
    bold[..., :8, :16] = 0.94
    assert changed_area(source, bold).item() == pytest.approx(0.94 / 8)
    assert changed_area(source, source + 0.06).item() == pytest.approx(0.5)


@pytest.mark.parametrize(("steps", "free"), [(100, 20), (1000, 200), (100_000, 200)])
def test_a_long_run_is_not_free_for_longer(steps, free):
    prices = [area_price(step, steps) for step in (free, 3 * free // 2, 2 * free, steps)]
    assert prices == [0, 0.5, 1, 1]
