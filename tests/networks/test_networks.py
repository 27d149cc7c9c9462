from itertools import islice

import pytest
import torch
from helpers import STYLED, make_learner, random_model

from ponoms.layers import PONO
from ponoms.networks.architecture import Architecture
from ponoms.networks.colour import as_three_channels
from ponoms.networks.dino import REPOSITORY, Dino
from ponoms.networks.discriminators import PatchGAN
from ponoms.networks.generators import make_generator
from ponoms.networks.resampling import antialiased
from ponoms.networks.styles import default_style, random_styles


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_parameter_counts_are_those_that_the_reference_code_prints():
    with torch.device("meta"):
        for shortcut in ("none", "ms"):
            assert count(make_generator(Architecture(shortcut=shortcut), 3, 3)) == 11_378_179
        assert count(PatchGAN(3, 64, "instance", 256)) == 2_764_737
        assert round(count(make_generator(Architecture(generator="unet"), 3, 3)) / 1e6, 2) == 54.41


@pytest.mark.parametrize(
    ("kind", "shortcut", "places"),
    [("resnet", "ms", 2), ("resnet", "dms", 2), ("unet", "ms", 2), ("unet", "dms", 2),
     ("light", "ms", 4), ("munit", "ms", 3), ("drit", "ms", 3)],
)  # fmt: skip
def test_every_moment_changes_the_output(kind, shortcut, places):
    generator = random_model(kind, shortcut=shortcut).generator()
    inputs = [torch.randn(1, 3, 32, 32), *([torch.randn(1, 8)] if kind in STYLED else [])]
    before = generator(*inputs)
    layers = [module for module in generator.modules() if isinstance(module, PONO)]
    assert len(layers) == places
    for layer in layers:
        for change in (
            lambda _, __, out: (out[0], out[1] + torch.randn_like(out[1]), out[2]),
            lambda _, __, out: (out[0], out[1], out[2] + torch.rand_like(out[2])),
        ):
            with layer.register_forward_hook(change):
                assert (generator(*inputs) - before).abs().max() > 1e-3


@pytest.mark.parametrize("shortcut", ["none", "ms"])
@pytest.mark.parametrize("kind", STYLED)
def test_the_style_changes_the_output(kind, shortcut):
    generator, x = random_model(kind, shortcut=shortcut).generator(), torch.randn(1, 3, 32, 32)
    first, second = torch.randn(2, 1, 8)
    assert torch.equal(generator(x, first), generator(x, first))
    assert (generator(x, first) - generator(x, second)).abs().max() > 0.01


def test_any_band_count_becomes_three_channels():
    def shown(bands):
        return as_three_channels(torch.arange(float(bands)).view(1, -1, 1, 1)).flatten().tolist()

    assert (shown(1), shown(2), shown(6)) == ([0, 0, 0], [0, 0.5, 1], [0.5, 2.5, 4.5])


def test_dino_matches_transformers(hub):
    hub(REPOSITORY)
    from transformers import AutoModel

    ours, images = Dino(112), torch.rand(1, 3, 112, 112) * 2 - 1
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(REPOSITORY)(
            ours.prepare(images), output_hidden_states=True
        )
    expected = [*(theirs.hidden_states[block] for block in (3, 6, 9, 12)), theirs.last_hidden_state]
    torch.testing.assert_close(ours(images), torch.stack(expected, 1), atol=2e-3, rtol=1e-3)


def test_shrinking_with_gradients_equals_torchs_antialiasing():
    images = torch.rand(2, 3, 50, 70, requires_grad=True)
    expected = torch.nn.functional.interpolate(images, (14, 14), mode="bilinear", antialias=True)
    torch.testing.assert_close(antialiased(images, 14), expected)


def test_munits_default_style_is_as_long_as_a_drawn_one_and_central_among_them():
    generator = make_learner("munit").model(0).generator()
    style, drawn = default_style(generator), torch.cat([*islice(random_styles(generator, 1), 500)])
    assert style.norm().item() == pytest.approx(drawn.norm(dim=1).median().item(), rel=0.05)
    ours, others = (generator.mlp(2.71 * x / x.norm(dim=1, keepdim=True)) for x in (style, drawn))
    assert torch.cdist(ours, others).mean() < torch.cdist(others, others).mean(1).quantile(0.1)
    assert torch.equal(style, default_style(generator))
