import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import CPU, STYLED, grey_levels_apart, photo, random_model
from torch import nn

from ponoms import PonomsError
from ponoms.inference.cpu_layers import NarrowConv, PointwiseConv, WinogradConv, speed_up_for_cpu
from ponoms.inference.network import Network
from ponoms.inference.tiling import layerwise
from ponoms.inference.tiling.stream import Stream
from ponoms.inference.tiling.tracing import TracedGenerator
from ponoms.inference.translator import Translator
from ponoms.layers.norms import NORMS
from ponoms.media.raster import slices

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


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class FlippingConv(nn.Conv2d):
    def forward(self, x):
        return super().forward(x).flip(3)


def with_blocks(*layers):
    translator = Translator(random_model(), CPU)
    translator.network().generator.blocks = nn.Sequential(*layers).eval()
    return translator


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Conv2d(16, 16, 3, padding=4, dilation=4)],
        lambda: [nn.Conv2d(16, 16, (1, 7), padding=(0, 3), groups=4)],
        lambda: [nn.Conv2d(16, 16, 1, 2), nn.ConvTranspose2d(16, 16, 8, 2, 3)],
        lambda: [nn.Conv2d(16, 16, 3, 2, 2, dilation=2), nn.Upsample(None, 2, "bilinear")],
    ],
)
def test_convs_of_any_even_geometry_tile_exactly(layers):
    translator, image = with_blocks(*layers()), np.tile(IMAGE[:72, :96], (2, 2, 1))
    assert (
        255 * grey_levels_apart(*(translator.translate(image, tile=t) for t in (None, 37))) < 0.05
    )


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (nn.AvgPool2d(3, 1, 1), "AvgPool2d"),
        (nn.MaxPool2d(3, 1, 1), "MaxPool2d"),
        (nn.InstanceNorm2d(16), "InstanceNorm2d"),
        (nn.BatchNorm2d(16, track_running_stats=False), "BatchNorm2d"),
        (nn.Conv2d(16, 16, 3, padding=1, padding_mode="circular"), "circular"),
        (FlippingConv(16, 16, 1), "conv2d"),
        (Calls(lambda x: x - x.mean((2, 3), keepdim=True)), "mean"),
        (Calls(lambda x: x + x[:, :, :1]), "getitem"),
        (Calls(lambda x: x.roll(1, 2)), "roll"),
    ],
)
def test_tiling_refuses_what_it_does_not_know(layer, named):
    translator = with_blocks(layer)
    assert translator.translate(IMAGE).shape == IMAGE.shape
    with pytest.raises(PonomsError, match=f"cannot be tiled exactly.*{named}"):
        translator.translate(IMAGE, tile=37)


def test_a_generator_that_does_not_state_how_it_tiles_is_not_tiled(monkeypatch):
    monkeypatch.delattr("ponoms.networks.resnet.ResNetGenerator.tiling")
    with pytest.raises(PonomsError, match="does not state how"):
        Translator(random_model(), CPU).translate(IMAGE, tile=37)


@pytest.mark.parametrize(
    "geometry",
    [
        {"padding": 2, "dilation": 2},
        {"padding": 0},
        {"padding": 1, "groups": 2},
        {"padding": "same"},
    ],
)
@pytest.mark.parametrize(("outputs", "kernel"), [(64, 3), (2, 7)])
def test_the_cpu_layers_leave_other_convs_alone(outputs, kernel, geometry):
    network = nn.Sequential(nn.Conv2d(64, outputs, kernel, **geometry)).requires_grad_(False)
    x = torch.randn(1, 64, 20, 20)
    plain = network(x)
    speed_up_for_cpu(network)
    torch.testing.assert_close(network(x), plain, atol=5e-5, rtol=0)


@pytest.fixture
def maps(monkeypatch):
    """Every scratch file that was opened, and the most bytes that they held at once."""
    seen = SimpleNamespace(files=[], peak=0)

    class Watched(layerwise.StoredMap):
        def write(self, *arguments):
            super().write(*arguments)
            seen.files += {self.file} - set(seen.files)
            seen.peak = max(seen.peak, sum(f.seek(0, 2) for f in seen.files if not f.closed))

    monkeypatch.setattr(layerwise, "StoredMap", Watched)
    return seen


def test_large_images_are_tiled_unasked_within_the_space_that_was_checked(monkeypatch, maps):
    translator, checked = Translator(random_model(blocks=3), CPU), []
    whole = translator.translate(IMAGE)
    assert not maps.files
    monkeypatch.setattr("ponoms.inference.network.HOST_MEMORY_BUDGET", 1000)
    require = layerwise.require_space
    monkeypatch.setattr(layerwise, "require_space", lambda *x: (require(*x), checked.append(x[1])))
    assert 255 * grey_levels_apart(translator.translate(IMAGE), whole) < 0.05
    assert checked == [maps.peak]
    assert all(file.closed for file in maps.files)


@pytest.mark.parametrize(("shortcut", "blocks", "tile"), [("none", 0, 37), ("ms", 2, 64)])
def test_the_light_generator_tiles_exactly_with_no_scratch(shortcut, blocks, tile, maps):
    translator = Translator(random_model("light", shortcut=shortcut, blocks=blocks), CPU)
    image = np.tile(IMAGE, (7, 6, 1))
    whole = translator.translate(image)
    assert 255 * grey_levels_apart(translator.translate(image, tile=tile), whole) < 0.05
    assert not maps.files


def test_a_stream_repeats_little_and_takes_windows_in_any_order():
    generator, image = random_model("light").generator(), torch.rand(1, 3, 768, 320) * 2 - 1
    whole, random, read = generator(image), np.random.default_rng(0), []

    def window_of(window):
        read.append(len(window[0]))
        return image[:, :, *slices(window)]

    stream = Stream(generator.stages(), window_of, (768, 320), 512)
    in_order = [(range(top, top + 128), range(320)) for top in range(0, 768, 128)]
    scattered = [[range(n, n + 90) for n in random.integers((678, 230))] for _ in range(12)]
    for window in in_order + scattered:
        torch.testing.assert_close(
            stream.window(window), whole[:, :, *slices(window)], atol=1e-4, rtol=0
        )
        if window == in_order[-1]:
            assert sum(read) == 768


@pytest.mark.parametrize("shade", [0, 77, 255])
def test_a_blank_image_has_one_result_whole_or_tiled(shade):
    blank = np.full((100, 132, 3), shade, np.uint8)
    translate = Translator(random_model(width=8, blocks=4), CPU).translate
    assert grey_levels_apart(translate(blank), translate(blank, tile=48)) <= 1


def test_too_little_scratch_space_is_refused_first(monkeypatch, maps):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(PonomsError, match="`scratch`"):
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


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate"])
@pytest.mark.parametrize("shape", [(1, 4, 4), (2, 13, 22), (1, 70, 81)])
@pytest.mark.parametrize(
    ("quick", "kernel"), [(WinogradConv, 3), (NarrowConv, 7), (PointwiseConv, 1)]
)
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


@pytest.mark.parametrize("kind", ["resnet", "unet", "light", "munit", "drit"])
def test_a_large_card_tiles_before_any_tensor_has_too_many_elements(kind, monkeypatch):
    network = Network(random_model(kind, width=16), False, torch.device("cpu"))
    generator, sizes = random_model(kind, width=16).generator(), []
    for layer in generator.modules():
        if not [*layer.children()]:
            layer.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    generator(torch.zeros(1, 3, 256, 256), *[torch.zeros(1, 8)] * bool(generator.style_size))
    side = math.isqrt(2**31 * 256**2 // max(sizes))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1e15, 1e15))
    network.device = torch.device("cuda")
    assert (network.batch_limit(side, side), network.batch_limit(side // 4, side)) == (0, 1)


def test_tracing_leaves_other_threads_networks_alone():
    network, other, results = random_model().generator(), torch.nn.Conv2d(1, 1, 1), []

    def meanwhile(*_):
        with ThreadPoolExecutor(1) as pool:
            results.append(pool.submit(other, torch.ones(1, 1, 2, 2)).result())

    forward = type(network).forward
    with mock.patch.object(type(network), "forward", lambda x, y: meanwhile() or forward(x, y)):
        TracedGenerator(network, torch.zeros(1, 3, 32, 32))
    assert [type(x) for x in results] == [torch.Tensor]
