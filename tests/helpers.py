"""Small data, models and runs for the tests."""

import os
import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

import ponoms
from ponoms.basics.errors import PonomsError, as_flag
from ponoms.data.batches import Batch
from ponoms.data.dataset import Treatment
from ponoms.data.domain import Domain
from ponoms.media.image import HeldImage
from ponoms.media.raster import Raster
from ponoms.media.registry import read_image, write_image
from ponoms.methods import table
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.networks import dino
from ponoms.networks.architecture import Architecture
from ponoms.planning.completion import complete, model_spec
from ponoms.planning.plan import make_plan
from ponoms.runs.log import is_score, read_log
from ponoms.settings.training import TrainConfig
from ponoms.training.learner import Learner
from ponoms.training.live_run import LiveRun
from ponoms.training.world import World
from ponoms.weights.model_file import Model, ModelSpec

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")

CPU = torch.device("cpu")
METHODS = list(table.METHODS)
OF_TWO_SIDES = [name for name in METHODS if name != "denoise"]
ADVERSARIAL = [name for name in OF_TWO_SIDES if name != "regression"]
STYLED = ("munit", "drit")
TINY = {"recipe": "paper", "size": 32, "width": 4, "blocks": 1, "device": "cpu"}


class Trap:
    """Unpickled freely, it makes a folder."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


@contextmanager
def refused(pattern):
    """With an error that the command line would word like this."""
    with pytest.raises(PonomsError) as caught:
        yield
    assert re.search(pattern, caught.value.worded(as_flag))


def flags(settings):
    return [part for k, v in settings.items() for part in (f"--{k.replace('_', '-')}", str(v))]


def photo(seed=0, height=40, width=40, bands=3):
    """Smooth colours with some grain."""
    random = np.random.default_rng(seed)
    coarse = torch.from_numpy(random.uniform(0, 255, (1, bands, 4, 4)))
    smooth = torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    grain = random.normal(0, 8, (height, width, bands))
    return (smooth[0].permute(1, 2, 0).numpy() + grain).clip(0, 255).astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.squeeze(pixels) if pixels.shape[2:] == (1,) else pixels).save(
        path, **options
    )
    return path


def write(path, pixels, alpha=None, format="png"):
    """With our own writer, for what Pillow cannot save."""
    write_image(path, HeldImage.of(Raster(pixels, alpha), format))
    return path


def read(path):
    return read_image(path).raster


def joined_folder(root, train=8, val=4):
    """B is the negative of A."""
    for split, numbers in (("train", range(train)), ("val", range(100, 100 + val))):
        for number in numbers:
            save(root / split / f"{number}.png", np.hstack([photo(number), 255 - photo(number)]))
    return root


def train(data, out, **settings):
    length = {} if {"epochs", "minutes"} & settings.keys() else {"steps": 2}
    return ponoms.train({"data": data, "out": out} | TINY | length | settings)


def planned(settings):
    """A new run's config, data and plan."""
    return make_plan(TrainConfig.checked(settings), CPU)


def state(run):
    return safetensors.torch.load_file(run / "state.safetensors")


def assert_identical(first, second):
    assert first.keys() == second.keys()
    assert [key for key in first if not torch.equal(first[key], second[key])] == []


def grey_levels_apart(first, second):
    return np.abs(np.asarray(first).astype(float) - np.asarray(second)).max()


def random_model(generator="resnet", seed=0, spec=None, **architecture):
    """Untrained, but with every weight and running statistic away from its neutral value."""
    arch = Architecture(
        **{"generator": generator, "width": 4, "blocks": 1, "levels": 4} | architecture
    )
    facts = {"method": "pix2pix", "architecture": arch, "size": 40, "knows_scale": False} | (
        spec or {}
    )
    spec = ModelSpec(**{"paired": facts["method"] == "pix2pix"} | facts)
    torch.manual_seed(seed)
    tensors = spec.make_generators().state_dict()
    for tensor in tensors.values():
        if tensor.ndim == 1:
            tensor += torch.rand_like(tensor) * 0.3
    return Model(spec, tensors)


def model_file(path, *arguments, **options):
    random_model(*arguments, **options).save(path)
    return path


def copier_file(path, **spec):
    """A model that gives back its input."""
    model = random_model("light", spec={"crop": "native"} | spec, adds_input=True)
    for name, tensor in model.tensors.items():
        tensor *= "levels.0.up" not in name
    model.save(path)
    return path


def make_learner(method, world=None, frozen=None, bands=(3, 3), **settings):
    size = {"size": 64, "width": 4, "blocks": 2} if method in STYLED else {}
    if method == "denoise":
        settings, bands = settings | {"generator": "restorer"}, (1, 1)
    config = complete(TrainConfig.checked(TINY | size | settings | {"method": method}))
    spec = model_spec(
        config,
        SimpleNamespace(
            a=Domain(channels=bands[0], is_relative=method == "denoise"),
            b=Domain(channels=bands[1], is_relative=method == "denoise"),
            names=None,
            treatment=Treatment(),
        ),
    )
    world = world or World(CPU)
    return Learner(config, spec, frozen or FrozenNetworks.for_recipe(config, world.device), world)


def batch_for(learner, seed=0):
    random = torch.Generator().manual_seed(seed)
    count, size = learner.samples_per_step, learner.config.size
    shapes = [(count, side.channels, size, size) for side in (learner.spec.a, learner.spec.b)]
    return Batch(*(torch.rand(shape, generator=random) * 2 - 1 for shape in shapes))


def photos_for(learner, seed=0):
    """A batch of RGB images whose colours differ from one seed to the next."""
    count, size = learner.samples_per_step, learner.config.size
    domain = Domain(channels=1 if learner.config.method == "denoise" else 3)
    images = [domain.encode(photo(100 * seed + n, size, size)) for n in range(2 * count)]
    return Batch(*torch.from_numpy(np.stack(images)).chunk(2))


def random_frozen_networks():
    """A short DINOv2 with random weights, for tests in which only the operations matter."""

    def freeze(network, *arguments):
        for weight in network.parameters():
            torch.nn.init.normal_(weight, 0, 0.02)
        network.eval().requires_grad_(False)

    with mock.patch.multiple(dino, hub_weights=lambda *_: {}, load_frozen=freeze):
        return FrozenNetworks(dino.Dino(28, blocks=4))


def gradients(learner):
    return {name: p.grad for name, p in learner.method.named_parameters() if p.requires_grad}


def single_threaded():
    """The environment for child processes whose results are compared bit for bit."""
    return os.environ | {"OMP_NUM_THREADS": "1"}


def at_step(monkeypatch, number, action):
    step = LiveRun.step

    def step_and_act(twin, *arguments):
        step(twin, *arguments)
        if twin.steps_done == number:
            action(twin)

    monkeypatch.setattr(LiveRun, "step", step_and_act)


def loss_rows(run):
    """The log without its rows of scores."""
    return [row for row in read_log(run) if not any(map(is_score, row))]
