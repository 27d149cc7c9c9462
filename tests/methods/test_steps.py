from itertools import product

import pytest
import torch
from helpers import (
    METHODS,
    STYLED,
    assert_identical,
    batch_for,
    gradients,
    make_learner,
    random_frozen_networks,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ponoms.layers.norms import NORMS
from ponoms.methods.diff_augment import diff_augment
from ponoms.methods.pool import ImagePool
from ponoms.training.step import Acceleration, Step

VARIANTS = [
    *product(["pix2pix", "cyclegan"], ["resnet", "unet"], ["none", "ms", "dms"], NORMS),
    *product(["cut"], ["resnet", "unet"], ["none", "ms", "dms"], ["instance", "batch"]),
    *product(["pix2pix", "cyclegan", "cut"], ["light"], ["none", "ms"], ["instance"]),
    *product(STYLED, ["resnet"], ["none", "ms"], ["instance"]),
    *product(STYLED, ["resnet"], ["ms"], ["batch", "bcn"]),
]


@pytest.mark.parametrize(("method", "generator", "shortcut", "norm"), VARIANTS)
def test_every_variant_takes_a_step_that_reaches_every_parameter(method, generator, shortcut, norm):
    learner = make_learner(method, generator=generator, shortcut=shortcut, norm=norm, batch_size=2)
    before = {name: p.clone() for name, p in learner.method.named_parameters()}
    learner.begin_step(0, 10)
    # Layers that start at zero hide those before them for a step each.
    for _ in range(3 if generator == "light" else 1):
        assert Step(learner, Acceleration())(*batch_for(learner)).isfinite().all()
    assert [name for name, gradient in gradients(learner).items() if gradient is None] == []
    weights = [(name, p) for name, p in learner.method.named_parameters() if p.ndim > 1]
    assert [name for name, p in weights if not p.grad.any()] == []
    moved = {p for name, p in weights if not torch.equal(p, before[name])}
    assert all(moved.intersection(group.parameters) for group in learner.groups.values())


def fresh_generators(method, recipe, **settings):
    return make_learner(method, recipe=recipe, critic=False, **settings).method.generators.eval()


@pytest.mark.parametrize("recipe", ["paper", "fast"])
@pytest.mark.parametrize("method", STYLED)
def test_both_domains_and_both_twins_start_from_the_same_weights(method, recipe):
    generators, twin = (fresh_generators(method, recipe, shortcut=s) for s in ("ms", "none"))
    assert_identical(generators.a_to_b.state_dict(), generators.b_to_a.state_dict())
    assert_identical(generators.state_dict(), twin.state_dict())


@pytest.mark.parametrize("shortcut", ["none", "ms"])
def test_the_fast_recipe_starts_drit_without_a_checkerboard(shortcut):
    def unevenness(recipe):
        generator = fresh_generators("drit", recipe, shortcut=shortcut).a_to_b
        inside = generator(torch.full((1, 3, 32, 32), 0.5), torch.ones(1, 8))[..., 4:-4, 4:-4]
        return inside.std((2, 3)).max()

    assert unevenness("fast") < 0.001 < 0.05 < unevenness("paper")


def test_the_fast_recipe_starts_munit_with_styles_that_shift_the_code_but_do_not_scramble_it():
    generator = fresh_generators("munit", "fast").a_to_b
    styles = torch.randn(100, 8, generator=torch.Generator().manual_seed(0))
    scales, shifts = generator.mlp(styles).unflatten(1, generator.affine_shape).unbind(3)
    assert scales.min() > 0
    assert scales.mean().item() == pytest.approx(1, abs=0.05)
    assert shifts.std(0).mean() > 0.5


def test_munits_decoder_convs_are_slowed_down_for_adam_alone():
    adam, muon, paper = (
        fresh_generators("munit", recipe, optimizer=optimizer).a_to_b.up[0].conv.weight
        for recipe, optimizer in (("fast", "adam"), ("fast", "muon"), ("paper", "adam"))
    )
    assert torch.equal(muon, paper)
    assert torch.equal(adam, 4 * paper)


class Recording(TorchDispatchMode):
    """Every operation with its shapes and constants: all that a CUDA graph would keep."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if "profiler" not in str(operation):
            shapes = tree_map_only(torch.Tensor, lambda x: tuple(x.shape), (arguments, options))
            self.calls.append((str(operation), repr(shapes)))
        return operation(*arguments, **(options or {}))


@pytest.mark.parametrize(
    ("method", "recipe", "optimizer"),
    [
        *product(METHODS, ["paper", "fast"], ["adam"]),
        *product(["pix2pix", "cyclegan", "cut"], ["quick"], ["muon"]),
        ("munit", "paper", "muon"),
    ],
)
def test_a_step_is_fit_for_a_cuda_graph(method, recipe, optimizer):
    learner = make_learner(
        method,
        frozen=random_frozen_networks(),
        recipe=recipe,
        optimizer=optimizer,
        batch_size=1,
        dropout=True,
    )
    step, recordings = Step(learner, Acceleration(batch_passes=True)), []
    places = {key: tensor.data_ptr() for key, tensor in learner.state_dict().items()}
    for number in (0, 7):
        batch = batch_for(learner, number)
        learner.begin_step(number, 100)
        with Recording() as recording:
            step(*batch)
        recordings.append(recording.calls)
        for module in learner.method.modules():
            if isinstance(module, ImagePool):
                module.filled.fill_(50)
    assert recordings[0] == recordings[1]
    waits_or_uploads = (
        "_local_scalar_dense",
        "nonzero",
        "lift_fresh",
        "is_nonzero",
        "masked_select",
    )
    assert [name for name, _ in recordings[0] if any(w in name for w in waits_or_uploads)] == []
    assert places == {key: tensor.data_ptr() for key, tensor in learner.state_dict().items()}
    assert [name for name, gradient in gradients(learner).items() if gradient is None] == []


def test_the_pool_fills_and_then_swaps_half_the_time():
    torch.manual_seed(0)
    pool = ImagePool(2, 1, 1)
    fakes = torch.arange(2000.0).view(-1, 2, 1, 1, 1)
    returned = torch.stack([pool(batch) for batch in fakes]).flatten()
    assert torch.equal(returned[:50], torch.arange(50.0))
    assert 0.45 < (returned[50:] != fakes.flatten()[50:]).float().mean() < 0.55
    # Nothing is lost or doubled: what came in has gone out, or is still in the pool.
    assert sorted([*returned[50:].tolist(), *pool.images.flatten().tolist()]) == list(range(2000))


def test_augmentation_keeps_pairs_aligned_stays_in_bounds_and_passes_gradients():
    torch.manual_seed(0)
    grey = torch.full((200, 1, 16, 16), 0.5, requires_grad=True)
    first, second = diff_augment(grey, grey.repeat(1, 3, 1, 1))
    torch.testing.assert_close(first.expand_as(second), second)
    assert (first[:, :, 2:-2, 2:-2] - 0.5).abs().max().item() == pytest.approx(0.25, abs=0.01)
    assert (first == 0).sum((1, 2, 3)).max() == 256 - 14 * 14
    assert torch.autograd.grad(first.sum(), grey)[0].any()
