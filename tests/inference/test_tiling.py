import shutil
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import CPU, STYLED, grey_levels_apart, photo, random_model
from torch import nn

from ponoms import PonomsError
from ponoms.inference import tiling
from ponoms.inference.cpu_layers import NarrowConv, WinogradConv
from ponoms.inference.translator import Translator
from ponoms.layers.norms import NORMS

# Brighter on one side, so that no tile has the statistics of the whole.
IMAGE = (photo(height=75, width=101) / 255 * np.linspace(0.1, 1, 101)[:, None]).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "shortcut", "norm"),
    [
        *product(["resnet"], ["none", "ms", "dms"], NORMS),
        *product(["unet"], ["none", "ms", "dms"], ["instance", "batch"]),
        *product(STYLED, ["none", "ms"], ["instance"]),
    ],
)
def test_tiles_give_the_whole_image_result(kind, shortcut, norm):
    translator = Translator(random_model(kind, shortcut=shortcut, norm=norm), CPU)
    style = {"style_image": photo(3)} if kind in STYLED else {}
    whole = translator.translate(IMAGE, **style)
    assert whole.std() > 0.005
    assert 255 * grey_levels_apart(translator.translate(IMAGE, tile=37, **style), whole) < 0.05


@pytest.fixture
def maps(monkeypatch):
    """Every scratch file that was opened, and the most bytes that they held at once."""
    seen = SimpleNamespace(files=[], peak=0)

    class Watched(tiling.StoredMap):
        def write(self, *arguments):
            super().write(*arguments)
            seen.files += {self.file} - set(seen.files)
            seen.peak = max(seen.peak, sum(f.seek(0, 2) for f in seen.files if not f.closed))

    monkeypatch.setattr(tiling, "StoredMap", Watched)
    return seen


def test_large_images_are_tiled_unasked_within_the_space_that_was_checked(monkeypatch, maps):
    translator, checked = Translator(random_model(blocks=3), CPU), []
    whole = translator.translate(IMAGE)
    assert not maps.files
    monkeypatch.setattr("ponoms.inference.network.HOST_MEMORY_BUDGET", 1000)
    require = tiling.require_space
    monkeypatch.setattr(tiling, "require_space", lambda f, n: (require(f, n), checked.append(n)))
    assert 255 * grey_levels_apart(translator.translate(IMAGE), whole) < 0.05
    assert checked == [maps.peak]
    assert all(file.closed for file in maps.files)


def test_too_little_scratch_space_is_refused_first(monkeypatch, maps):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(PonomsError, match="--scratch"):
        Translator(random_model(), CPU).translate(IMAGE, tile=32)
    assert not maps.files


def test_scratch_is_released_after_a_failure(maps):
    def fail(*arguments):
        if maps.files:
            raise KeyboardInterrupt

    translator = Translator(random_model(), CPU)
    translator.network().generator.up[0].conv.register_forward_hook(fail)
    with pytest.raises(KeyboardInterrupt):
        translator.translate(IMAGE, tile=32)
    assert maps.files
    assert all(file.closed for file in maps.files)


@pytest.mark.parametrize("mode", ["zeros", "reflect"])
@pytest.mark.parametrize("shape", [(1, 4, 4), (2, 13, 22), (1, 70, 81)])
@pytest.mark.parametrize(("quick", "kernel"), [(WinogradConv, 3), (NarrowConv, 7)])
def test_the_quick_convs_are_the_same_convs(quick, kernel, shape, mode):
    torch.manual_seed(0)
    conv = nn.Conv2d(6, 3, kernel, padding=kernel // 2, padding_mode=mode).requires_grad_(False)
    x = torch.randn(shape[0], 6, *shape[1:])
    torch.testing.assert_close(quick(conv)(x), conv(x), atol=5e-5, rtol=0)


def test_a_sped_up_wide_generator_matches_the_plain_one_whole_and_tiled():
    model = random_model(width=16, blocks=2)
    translator = Translator(model, CPU)
    assert isinstance(translator.network().generator.blocks[0].conv1, WinogradConv)
    image = IMAGE[:72, :100]
    plain = (model.generator()(torch.from_numpy(image * 2 - 1).permute(2, 0, 1)[None])[0] + 1) / 2
    for tile in (None, 40):
        assert (
            255 * grey_levels_apart(translator.translate(image, tile=tile), plain.permute(1, 2, 0))
            < 0.1
        )
