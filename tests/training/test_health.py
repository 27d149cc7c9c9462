import pytest
import torch
from helpers import CPU, STYLED, make_learner, train

from ponoms.training.health import copies_its_input, has_collapsed, is_due, symptoms
from ponoms.training.previews import Shown

SOURCE, TARGET = torch.rand(2, 4, 3, 16, 16, generator=torch.Generator().manual_seed(0)) * 2 - 1


def test_checks_come_early_thin_out_and_end_the_run():
    assert [step for step in range(1, 501) if is_due(step, 500)] == [50, 100, 200, 400, 500]
    assert not is_due(2, 2)


def test_a_flat_output_and_one_picture_for_all_inputs_have_collapsed():
    assert has_collapsed(SOURCE, SOURCE.mean((2, 3), keepdim=True).expand_as(SOURCE), TARGET)
    assert has_collapsed(SOURCE, TARGET[:1].expand_as(SOURCE), TARGET)
    assert not has_collapsed(SOURCE, 0.2 * TARGET, TARGET)


def test_blank_targets_and_a_single_image_are_no_collapse():
    assert not has_collapsed(SOURCE, 0 * TARGET, 0 * TARGET)
    assert not has_collapsed(SOURCE[:1], TARGET[:1], TARGET[:1])


def test_a_small_change_is_enough_where_the_partner_is_near():
    output, partner = SOURCE + 0.005 * TARGET, SOURCE + 0.01 * TARGET
    assert copies_its_input(SOURCE, output, None)
    assert not copies_its_input(SOURCE, output, partner)


@pytest.mark.parametrize(
    ("method", "symptom"),
    [("pix2pix", "has collapsed to a constant"), ("cut", "has not left its input")],
)
def test_a_dead_run_says_so_at_step_50(pairs, tmp_path, caplog, method, symptom):
    train(pairs, tmp_path, method=method, generator="light", size=16, lr=1e-9, steps=51)
    assert f"at step 50, the A → B output {symptom}" in caplog.text


def test_a_living_run_says_nothing(pairs, tmp_path, caplog):
    train(pairs, tmp_path, generator="light", size=16, lr=2e-3, steps=50)
    assert "output has" not in caplog.text


@pytest.mark.parametrize("method", STYLED)
def test_a_dead_style_encoder_is_noticed(method):
    model = make_learner(method, width=8).model(0)
    torch.manual_seed(0)
    shown = [
        Shown(images * 0.3 + images[:, :, :1, :1] * 0.7, torch.ones(4, 1, 32, 32, dtype=torch.bool))
        for images in torch.rand(2, 4, 3, 32, 32) * 2 - 1
    ]

    def complaints():
        found = map(str, symptoms(model, *shown, CPU, finished=True))
        return [text.partition(" output")[0] for text in found if "style example" in text]

    assert complaints() == []
    model.tensors["a_to_b.style.convs.2.weight"].zero_()
    assert complaints() == ["the A → B"]
