"""The faults that only a GPU would show, looked for without one."""

import gc
import os
import signal
import weakref
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest import mock

import pytest
import torch
import torchgen
import yaml
from helpers import ADVERSARIAL, METHODS, batch_for, make_learner, random_frozen_networks, train
from pretend_cuda import RaceFinder, tensors_in
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd.graph import get_gradient_edge
from torch.utils._python_dispatch import TorchDispatchMode

from ponoms.layers.norms import make_norm
from ponoms.methods.base import Method
from ponoms.networks.resampling import neighbour_mean
from ponoms.training import launch, world
from ponoms.training.acceleration import accelerated
from ponoms.training.live_run import LiveRun
from ponoms.training.step import Acceleration, Step

CUDA = torch.device("cuda", 0)
RECIPES = [*product(METHODS, ["fast"]), *product(["pix2pix", "cyclegan", "cut"], ["quick"])]


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        unfaked = "_fused_adam" in str(operation) and isinstance(arguments[0][0], FakeTensor)
        results = None if unfaked else operation(*arguments, **(options or {}))
        if operation.namespace == "aten":
            self.calls.append((operation, arguments, tensors_in(arguments, options, results)))
        return results


@pytest.fixture
def fake_cuda(monkeypatch):
    """Tensors with a device, a shape and a type, but no values."""

    def move(network, function, recurse=True):  # `Module.to` cannot swap in fake parameters
        for layer in network.modules():
            for name, weight in [*layer.named_parameters(recurse=False)]:
                if not weight.is_cuda:
                    moved = function(weight.detach())
                    setattr(layer, name, torch.nn.Parameter(moved, weight.requires_grad))
            for name, buffer in [*layer.named_buffers(recurse=False)]:
                setattr(layer, name, function(buffer))
        return network

    def skip_backward(loss, inputs):  # autograd's engine wants a real device
        for weight in inputs:
            weight.grad = torch.empty_like(weight)

    monkeypatch.setattr(torch.nn.Module, "_apply", move)
    monkeypatch.setattr(torch.Tensor, "backward", skip_backward)
    monkeypatch.setattr(Method, "initialise", lambda *_: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    return FakeTensorMode(allow_non_fake_inputs=True)


@pytest.mark.filterwarnings("ignore:.*capturable=True")
@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_a_step_on_cuda_never_waits_for_the_host(method, recipe, fake_cuda):
    frozen = random_frozen_networks()
    with fake_cuda:
        frozen.dino.to(CUDA).prepare_for_bfloat16()
        with mock.patch.object(FakeTensor, "__bool__", lambda _: True):  # Adam checks its rate
            learner = make_learner(method, world.World(CUDA), frozen, recipe=recipe, blocks=1)
        size = learner.config.size
        shape = learner.samples_per_step, learner.spec.a.channels, size, size
        batch = [torch.empty(shape, device=CUDA) for _ in "ab"]
        with Calls() as seen:
            Step(learner, Acceleration(batch_passes=True, bf16=True))(*batch, mask=batch[0][:, :1])
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert [op for op, *_ in seen.calls if waits.intersection(op.tags)] == []
    assert [op for op, _, tensors in seen.calls if not all(x.is_cuda for x in tensors)] == []
    convs = [tensors[0].dtype for op, _, tensors in seen.calls if "convolution" in str(op)]
    in_floats = {"regression": 1, "denoise": 4}  # the linear filter; each pass's first layer
    assert convs.count(torch.float32) == in_floats.get(method, 0)
    assert torch.bfloat16 in convs
    pools = [arguments for op, arguments, _ in seen.calls if "avg_pool2d" in str(op)]
    assert [pool for pool in pools if len(pool) > 3 and any(pool[3])] == []  # none pads


@pytest.mark.parametrize(("norm", "kernels"), [("instance", 1), ("group", 1), ("layer", 0)])
def test_norms_on_cuda_keep_bfloat16_and_spread_one_group_over_the_card(norm, kernels, fake_cuda):
    with fake_cuda, torch.autocast("cuda", torch.bfloat16):
        layer = make_norm(norm, 8).to(CUDA).requires_grad_(False)
        with Calls() as seen:
            output = layer(torch.empty(2, 8, 4, 4, device=CUDA, dtype=torch.bfloat16))
    assert output.dtype == torch.bfloat16
    assert sum("group_norm" in str(op) for op, *_ in seen.calls) == kernels


@pytest.mark.parametrize("stride", [1, 2])
def test_the_pool_for_cuda_equals_the_padding_one(stride, monkeypatch):
    x = torch.rand(2, 3, 7, 8, dtype=torch.float64, requires_grad=True)
    expected = neighbour_mean(x, stride)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    pooled = neighbour_mean(x, stride)
    assert type(pooled.grad_fn) is not type(expected.grad_fn)
    torch.testing.assert_close(pooled, expected)


@pytest.fixture(scope="module")
def runs_on_mps():
    """By the table from which torch's own dispatcher is made."""
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    table = {f["func"].split("(")[0]: f for f in yaml.load(path.read_text(), yaml.CSafeLoader)}

    def has_kernel(name):
        entry = table.get(name, {})  # what is not listed is made of other operations
        keys = " ".join(entry.get("dispatch", ["Composite"]))
        if "structured_delegate" in entry:
            return "MPS" in keys or has_kernel(entry["structured_delegate"])
        return "MPS" in keys or "Composite" in keys

    return has_kernel


@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_every_operation_of_a_step_exists_on_mps(method, recipe, runs_on_mps):
    learner = make_learner(
        method, frozen=random_frozen_networks(), recipe=recipe, size=64, batch_size=1
    )
    with Calls() as seen:
        Step(learner, Acceleration(batch_passes=True))(*batch_for(learner))
    names = {op.name().removeprefix("aten::") for op, *_ in seen.calls}
    assert not runs_on_mps("cudnn_convolution")
    names -= {"native_group_norm_backward"}  # 2.11 registers it from Python, in torch.backends.mps
    assert [name for name in names if not runs_on_mps(name) and "for_cpu" not in name] == []


@pytest.mark.parametrize(("kind", "in_background"), [("cuda", True), ("mps", False)])
def test_only_cuda_gets_its_batches_in_the_background(kind, in_background):
    step = Step(make_learner("pix2pix"), Acceleration())
    step.device = torch.device(kind)
    batch = [mock.Mock(to=mock.Mock(return_value=x)) for x in batch_for(step.learner)[:2]]
    step(*batch)
    batch[0].to.assert_called_once_with(step.device, non_blocking=in_background)


@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_the_two_streams_do_not_race(method, recipe, pretend_cuda, monkeypatch):
    learner = make_learner(method, frozen=random_frozen_networks(), recipe=recipe, batch_size=1)
    step = Step(learner, Acceleration(batch_passes=True, streams=True))
    with RaceFinder(pretend_cuda, monkeypatch) as finder:
        for seed in (0, 1):
            step(*batch_for(learner, seed))
    assert finder.races == set()
    assert len(finder.busy) == 1 + learner.spec.two_way


def test_planted_races_are_found(pretend_cuda, monkeypatch):
    step = Step(make_learner("cyclegan"), Acceleration(streams=True))
    with RaceFinder(pretend_cuda, monkeypatch) as finder:
        handed = []
        step.both(lambda: handed.append(torch.ones(3)), lambda: handed[0].sum())
        assert finder.races == {"aten.ones.default read too early"}
        weight, handed = torch.ones(3, requires_grad=True), [torch.zeros(3)]
        losses = step.both(weight.square().sum, lambda: (weight * handed.pop()).sum())
        sum(losses).backward(inputs=[weight])
    assert "aten.zeros.default freed too early" in finder.races


@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_nothing_compiles_late_and_no_node_of_autograd_outlives_a_step(method, recipe, monkeypatch):
    """Either would break the capture: an old node brings the stream that it was made on."""
    compile, traced = torch.compile, []

    def backend(graph, inputs):
        traced.append(sum("attention" in str(node.target) for node in graph.graph.nodes))
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(
        torch, "compile", lambda f, **o: compile(f, backend=backend, fullgraph=True, **o)
    )
    learner = make_learner(
        method, frozen=random_frozen_networks(), recipe=recipe, blocks=1, batch_size=1
    )
    weights = [p for p in learner.method.parameters() if p.requires_grad]
    nodes = [get_gradient_edge(weight).node for weight in weights]
    for node in nodes:
        node.metadata["old"] = True
    wanted = Acceleration(batch_passes=True, compile=True)
    with accelerated([learner], wanted, [batch_for(learner)], check=False) as fast:
        assert fast.how == wanted
        assert get_gradient_edge(weights[0]).node.metadata  # so a survivor would be seen
        del nodes, node
        assert not any(get_gradient_edge(weight).node.metadata for weight in weights)
        with torch.compiler.set_stance("fail_on_recompile"):
            learner.begin_step(5, 10)
            fast.steps[0](*batch_for(learner, 1))
    # One block of DINOv2, with and without gradients.
    assert sum(traced) == (2 if method in ADVERSARIAL else 0)


@pytest.fixture
def graphed_runs(pretend_cuda, monkeypatch):
    choose = launch.choose_acceleration
    monkeypatch.setattr(launch, "choose_acceleration", lambda *a: replace(choose(*a), graph=True))
    return pretend_cuda


@pytest.mark.parametrize("end", ["Ctrl-C", "error"])
def test_no_graph_is_alive_when_the_processes_part(end, graphed_runs, pairs, tmp_path, monkeypatch):
    alive = []

    def cut_short(*arguments):
        alive.append(len(graphed_runs.live_graphs))
        if end == "error":
            raise RuntimeError(end)
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(LiveRun, "step", cut_short)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    group = mock.Mock(is_initialized=lambda: False, get_rank=lambda: 0)
    group.destroy_process_group = lambda: alive.append(len(graphed_runs.live_graphs))
    monkeypatch.setattr(world, "distributed", group)
    with pytest.raises((RuntimeError, KeyboardInterrupt)):
        train(pairs, tmp_path, twin=True)
    assert alive == [2, 0]


def test_a_seed_frees_the_one_before_and_finished_seeds_are_not_captured_again(
    graphed_runs, pairs, tmp_path, monkeypatch
):
    learners, alive, build = weakref.WeakSet(), [], LiveRun.__init__

    def build_and_count(twin, *arguments):
        alive.append((len(learners), len(graphed_runs.live_graphs)))
        build(twin, *arguments)
        learners.add(twin.learner)

    monkeypatch.setattr(LiveRun, "__init__", build_and_count)
    gc.disable()
    try:
        run = train(pairs, tmp_path, seeds=3)
    finally:
        gc.enable()
    assert (alive, graphed_runs.captures) == ([(0, 0)] * 3, 3)
    for path in (run / "seed-2").glob("*.safetensors"):
        path.unlink()
    launch.resume(run, {})
    assert graphed_runs.captures == 4
