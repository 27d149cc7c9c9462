import pytest
import torch
from helpers import assert_identical, batch_for, make_learner, random_model
from torch.utils.flop_counter import FlopCounterMode

from ponoms.layers import PONO
from ponoms.networks.architecture import Architecture
from ponoms.networks.colour import with_bands
from ponoms.networks.generators import make_generator
from ponoms.networks.light import LightGenerator
from ponoms.networks.light_encoder import (
    IMAGENET_GAIN,
    REPOSITORY,
    LightEncoder,
    imagenet_encoder,
)
from ponoms.training.step import Acceleration, Step

twins = pytest.mark.parametrize("shortcut", ["none", "ms"])


def reach(blocks):
    """As docs/reference/methods.md states it."""
    return 180 + 32 * blocks


def test_it_takes_under_four_gmac_at_256_px():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        make_generator(Architecture(**LightGenerator.defaults, generator="light"), 3, 3)(
            torch.zeros(1, 3, 256, 256)
        )
    assert 3e9 < counter.get_total_flops() / 2 < 4e9


@twins
@pytest.mark.parametrize("blocks", [0, 2])
def test_nothing_beyond_the_stated_reach_has_any_effect(shortcut, blocks):
    generator = random_model("light", shortcut=shortcut, blocks=blocks, width=8).generator()
    x = torch.rand(16, 3, 32, 640, requires_grad=True)
    columns = 320 + torch.arange(16)  # one image for each phase of the strides
    generator.train()(x)[torch.arange(16), :, :, columns].sum().backward()
    image, seen = x.grad.abs().sum((1, 2)).nonzero().T
    farthest = (seen - columns[image]).abs().max()
    assert reach(blocks) - 32 < farthest <= reach(blocks)


@twins
def test_a_crop_agrees_with_the_whole(shortcut):
    generator = random_model("light", shortcut=shortcut).generator()
    x = torch.rand(1, 3, 32, 800) * torch.linspace(-1, 1, 800)
    inside = slice(reach(1), 560 - reach(1))
    whole, crop = generator(x)[..., 160:720], generator(x[..., 160:720])
    torch.testing.assert_close(crop[..., inside], whole[..., inside], atol=1e-4, rtol=0)


@twins
@pytest.mark.parametrize("grey", [-1, 0, 0.7])
def test_a_blank_image_gives_a_blank_one_that_faint_noise_hardly_changes(shortcut, grey):
    generator = random_model("light", shortcut=shortcut).generator()
    blank = torch.full((1, 3, 64, 80), float(grey))
    output = generator(blank)
    assert output.std((2, 3)).max() < 1e-4
    assert (generator(blank + 1e-3 * torch.randn_like(blank)) - output).abs().max() < 0.02


def test_twins_have_the_same_weights_and_only_one_has_pono():
    none, ms = (
        make_learner("cut", generator="light", shortcut=shortcut).method
        for shortcut in ("none", "ms")
    )
    assert_identical(none.state_dict(), ms.state_dict())
    assert [sum(isinstance(m, PONO) for m in twin.modules()) for twin in (none, ms)] == [0, 4]


@pytest.mark.parametrize("bands", [(1, 1), (1, 3), (6, 2)])
def test_an_unpaired_model_starts_as_its_input_and_learns_with_any_band_count(bands):
    learner = make_learner("cut", generator="light", bands=bands)
    generator, (a, b, _) = learner.method.generators.a_to_b, batch_for(learner)
    assert torch.equal(generator(a), with_bands(a, bands[1]))
    learner.begin_step(0, 10)
    Step(learner, Acceleration())(a, b)
    assert not torch.equal(generator(a), with_bands(a, bands[1]))


def test_bands_that_the_encoder_sees_as_one_are_still_told_apart():
    generator = random_model("light", spec={"a": {"channels": 6}}).generator()
    x = torch.rand(1, 6, 32, 32)
    assert (generator(x) - generator(x[:, [1, 0, 2, 3, 4, 5]])).abs().max() > 0.01


def test_the_imagenet_encoder_gives_timms_features_away_from_the_edges(hub):
    import timm

    published = hub(REPOSITORY)
    ours, theirs = LightEncoder(64), timm.create_model("resnet18").eval()
    ours.load_state_dict(imagenet_encoder(published))
    theirs.load_state_dict(published)
    x = torch.rand(1, 3, 256, 256) * 2 - 1
    with torch.no_grad():
        expected = theirs.forward_intermediates(ours.prepare(x), 5, intermediates_only=True)
        for features, reference in zip(ours(x), expected[:4], strict=True):
            middle = features.shape[2] // 2
            torch.testing.assert_close(
                features[..., middle, middle],
                IMAGENET_GAIN * reference[..., middle, middle],
                atol=1e-3,
                rtol=1e-3,
            )
