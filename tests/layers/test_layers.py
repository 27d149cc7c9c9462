from typing import get_args

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import gradcheck

from ponoms.layers import (
    PONO,
    BatchChannelNorm2d,
    DynamicMomentShortcut,
    MomentShortcut,
    moment_shortcut,
    pono,
)
from ponoms.layers.norms import NORMS, make_norm
from ponoms.settings.choices import NormName


@pytest.fixture
def x():
    torch.manual_seed(0)
    return (torch.randn(3, 8, 4, 5, dtype=torch.float64) * 2 + 1).requires_grad_()


def standardised(values, axes):
    return (values - values.mean(axes, keepdims=True)) / np.sqrt(
        values.var(axes, keepdims=True) + 1e-5
    )


def test_pono_follows_its_equation(x):
    values = x.detach().numpy()
    mean = values.mean(1, keepdims=True)
    std = np.sqrt(values.var(1, ddof=1, keepdims=True) + 1e-5)
    for ours, expected in zip(PONO()(x), ((values - mean) / std, mean, std), strict=True):
        np.testing.assert_allclose(ours.detach(), expected, rtol=1e-10)


def test_the_shortcut_undoes_pono(x):
    torch.testing.assert_close(MomentShortcut()(*pono(x)), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_moments_of_half_precision_are_float32(x, dtype):
    normalised, mean, std = pono((x * 1000).to(dtype))
    assert (normalised.dtype, mean.dtype, std.dtype) == (dtype, torch.float32, torch.float32)
    assert std.isfinite().all()


@pytest.mark.parametrize("channels", [1, 4])
def test_pono_of_a_blank_image_has_finite_gradients(channels):
    blank = torch.ones(1, channels, 2, 2, requires_grad=True)
    sum(part.sum() for part in pono(blank)).backward()
    assert blank.grad.isfinite().all()


def test_gradcheck(x):
    x = x[:2, :4, :2, :2]
    mean, std = (moment.detach().requires_grad_() for moment in pono(x)[1:])
    large = torch.randn(2, 2, 4, 4, dtype=torch.float64, requires_grad=True)
    bcn = BatchChannelNorm2d(4).double()
    nn.init.uniform_(bcn.iota)
    assert gradcheck(pono, x)
    assert gradcheck(moment_shortcut, (x, mean, std))
    assert gradcheck(DynamicMomentShortcut(2).double(), (large, mean, std))
    assert gradcheck(bcn, x)


def test_dms_predicts_the_shift_first_and_the_scale_second():
    dms = DynamicMomentShortcut(2)
    nn.init.zeros_(dms.predict[3].weight)
    dms.predict[3].bias.data = torch.tensor([1.0, -2.0, 3.0, 4.0])
    result = dms(torch.full((1, 2, 4, 4), 10.0), torch.rand(1, 1, 2, 2), torch.rand(1, 1, 2, 2))
    assert result[0, :, 0, 0].tolist() == [31.0, 40.0]  # the ReLU removes the negative shift


def test_bcn_follows_its_equation_and_ignores_the_batch_in_evaluation(x):
    bcn = BatchChannelNorm2d(8).double()
    assert (bcn.iota == 1).all()
    iota, gamma, beta = (
        nn.init.normal_(p).detach().numpy()[:, None, None] for p in (bcn.iota, bcn.gamma, bcn.beta)
    )
    values = x.detach().numpy()
    mixed = iota * standardised(values, (0, 2, 3)) + (1 - iota) * standardised(values, (1, 2, 3))
    np.testing.assert_allclose(bcn(x).detach(), gamma * mixed + beta, atol=1e-10)
    np.testing.assert_allclose(bcn.batch.running_mean, 0.1 * values.mean((0, 2, 3)))
    torch.testing.assert_close(bcn.eval()(x)[:1], bcn(x[:1]))


@pytest.mark.parametrize(
    ("name", "axes"),
    [("batch", (0, 3, 4)), ("syncbatch", (0, 3, 4)), ("instance", (3, 4)), ("layer", (1, 2, 3, 4)),
     ("group", (2, 3, 4)), ("bcn", (0, 3, 4))],
)  # fmt: skip
def test_each_norm_standardises_its_axes(x, name, axes):
    expected = standardised(x.detach().numpy().reshape(3, 2, 4, 4, 5), axes).reshape(x.shape)
    np.testing.assert_allclose(make_norm(name, 8).double()(x).detach(), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["instance", "layer", "group"])
def test_the_form_for_compiling_is_the_same_norm(x, name):
    norm = make_norm(name, 8).double()
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    torch.testing.assert_close(norm._from_reductions(x), norm(x))


def test_the_flag_offers_the_whole_table():
    assert set(get_args(NormName)) == set(NORMS)
