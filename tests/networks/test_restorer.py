import numpy as np
import pytest
import torch
from helpers import photo, random_model

from ponoms.data.domain import Domain
from ponoms.inference.translator import Translator
from ponoms.networks.predictions import image_and_log_scale


def restorer(bands=1, is_relative=True, **architecture):
    side = Domain(channels=bands, is_relative=is_relative)
    spec = {"method": "regression", "predicts": "image and error", "crop": "native"}
    return random_model("restorer", spec=spec | {"a": side, "b": side}, **architecture)


@pytest.mark.parametrize("shortcut", ["none", "ms"])
def test_a_gain_and_an_offset_pass_through_and_the_error_takes_the_gain(shortcut):
    generator, x = restorer(3, shortcut=shortcut).generator(), torch.randn(2, 3, 32, 48)
    image, log_scale = image_and_log_scale(generator(x))
    assert (image - x).std() > 0.01
    for gain, offset in ((300.0, 5.0), (0.01, -0.3)):
        other, other_log_scale = image_and_log_scale(generator(gain * x + offset))
        assert torch.allclose((other - offset) / gain, image, atol=1e-3)
        assert torch.allclose(other_log_scale - np.log(gain), log_scale, atol=0.02)


@pytest.mark.parametrize(
    ("model", "bands"),
    [
        (restorer(blocks=2), 1),
        (restorer(blocks=3), 3),
        (restorer(blocks=0), 5),
        (restorer(3, stride=3), 3),
        (restorer(is_relative=False, filter_size=1), 1),
    ],
)
def test_tiles_give_the_whole_images_result(model, bands):
    image = np.dstack([photo(0, 150, 203, 1) / 2.0] * bands) + photo(1, 150, 203, bands) / 8
    translate = Translator(model, torch.device("cpu")).translate
    whole, tiled = (translate(image, axes="YXC", uncertainty=True, tile=x) for x in (None, 48))
    np.testing.assert_allclose(tiled, whole, atol=1e-3)
