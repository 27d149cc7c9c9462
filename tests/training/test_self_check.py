"""Planted faults must be found and blamed on the right part, and nothing else may be."""

import pytest
import torch
from helpers import (
    ADVERSARIAL,
    METHODS,
    assert_identical,
    make_learner,
    photos_for,
    refused,
    state,
    train,
)
from pretend_cuda import Graph

from ponoms.methods.pix2pix import Pix2Pix
from ponoms.training import acceleration, self_check
from ponoms.training.acceleration import accelerated
from ponoms.training.graphs import GraphedStep
from ponoms.training.step import Acceleration, Step

ON_CUDA = Acceleration(batch_passes=True, bf16=True, streams=True, graph=True)


def graphable(method, **settings):
    """With its rates in tensors, as on CUDA."""
    learner = make_learner(method, **settings)
    for optimisers in learner.optimisers.values():
        for optimiser in optimisers.values():
            optimiser.param_groups[0]["lr"] = torch.zeros(())
    return learner


def faults(learners, wanted, check=True):
    """By the part's name. Whatever happens, the learners stay as they were, and can go on."""
    before = [learner.snapshot() for learner in learners]
    batches = [photos_for(learners[0], seed) for seed in (0, 1)]
    with accelerated(learners, wanted, batches, check) as fast:
        for learner, snapshot, step in zip(learners, before, fast.steps, strict=True):
            assert_identical(learner.snapshot(), snapshot)
            assert step(*batches[0]).isfinite().all()
    found = {part.name: fault for part, fault in fast.faults.items()}
    assert vars(fast.how) == vars(wanted) | dict.fromkeys(found, False)
    return found


def compile_into(monkeypatch, change):
    """A compiler that changes what the generators' last region gives."""

    def compile(forward, **options):
        if type(forward.__self__).__name__ not in ("Head", "LightEncoder"):
            return forward
        eager = torch._dynamo.eval_frame
        return lambda x: change(forward(x)) if eager._stance.stance == "default" else forward(x)

    monkeypatch.setattr(torch, "compile", compile)


@pytest.mark.parametrize("method", METHODS)
def test_a_sound_step_raises_no_alarm(method, pretend_cuda):
    augmented = method in ADVERSARIAL
    assert faults([graphable(method, ema=0.9, diff_augment=augmented)], ON_CUDA) == {}
    assert pretend_cuda.captures == 1


@pytest.mark.parametrize("seed", range(3))
def test_dropout_raises_no_alarm(seed):
    learner = make_learner("cyclegan", dropout=True, diff_augment=True, seed=seed, batch_size=2)
    assert faults([learner], Acceleration(batch_passes=True, bf16=True)) == {}


def test_other_random_numbers_raise_no_alarm_though_they_change_the_step(monkeypatch):
    compile_into(monkeypatch, lambda x: x + 0 * torch.rand(3).sum())
    learner = make_learner("pix2pix", diff_augment=True)
    assert faults([learner], Acceleration(compile=True)) == {}
    monkeypatch.setattr(self_check.Reference, "by_chance", property(lambda r: r.by_rounding))
    assert "compile" in faults([learner], Acceleration(compile=True))


@pytest.mark.parametrize(
    ("change", "symptom"),
    [
        (lambda x: x + 0.3, "loss: its value is off"),
        (lambda x: x * torch.nan, "by nan"),
        (lambda x: 2 * x.detach() - x, "a_to_b: its gradient's direction is off"),
        (lambda x: 3 * x - 2 * x.detach(), "a_to_b: its gradient's size is off"),
    ],
    ids=["values", "not finite", "backward reversed", "backward scaled"],
)
def test_a_miscompiled_region_is_blamed_on_compiling(monkeypatch, caplog, change, symptom):
    compile_into(monkeypatch, change)
    found = faults([make_learner("pix2pix")], Acceleration(batch_passes=True, compile=True))
    assert found.keys() == {"compile"}
    assert symptom in found["compile"]
    assert "going on without (`compile=False`)" in caplog.text


def test_a_fault_behind_layers_that_start_at_zero_is_found(monkeypatch):
    compile_into(monkeypatch, lambda maps: [2 * x.detach() - x for x in maps])
    assert "compile" in faults(
        [make_learner("pix2pix", generator="light")], Acceleration(compile=True)
    )


def test_passes_that_are_handed_back_in_the_wrong_order(monkeypatch):
    each = Step.each
    monkeypatch.setattr(Step, "each", lambda s, *a: each(s, *a)[:: -1 if s.batch_passes else 1])
    wanted = Acceleration(batch_passes=True, bf16=True)
    assert faults([make_learner("cyclegan")], wanted).keys() == {"batch_passes"}


def test_a_graph_that_ignores_its_inputs(monkeypatch, pretend_cuda):
    monkeypatch.setattr(GraphedStep, "__call__", lambda g, *batch: g.graph.replay() or g.losses)
    assert faults([graphable("pix2pix")], ON_CUDA).keys() == {"graph"}
    assert not pretend_cuda.live_graphs


def test_a_graph_that_has_frozen_the_rate(pretend_cuda):
    assert "update's size" in faults([make_learner("cyclegan")], Acceleration(graph=True))["graph"]


def test_twins_give_up_a_part_together(pretend_cuda):
    twins = [graphable("pix2pix", shortcut="none"), make_learner("pix2pix")]
    assert faults(twins, Acceleration(graph=True)).keys() == {"graph"}


def test_a_failing_compiler_leaves_no_channels_last_weights(monkeypatch):
    def broken(x):
        raise RuntimeError("no compiler\nand a long story")

    compile_into(monkeypatch, broken)
    learner = make_learner("munit", optimizer="muon", ema=0.9)
    before = [tensor.stride() for tensor in learner.state_dict().values()]
    monkeypatch.setattr(acceleration, "_suits_channels_last", lambda how, _: how.compile)
    found = faults([learner], Acceleration(compile=True), check=False)
    assert found == {"compile": "is not possible here (no compiler)"}
    assert [tensor.stride() for tensor in learner.state_dict().values()] == before


def fail_in_capture(monkeypatch, cuda, error):
    record = Graph.__torch_dispatch__

    def fail(graph, operation, *arguments):
        if "tanh" in str(operation):
            cuda.spoilt = not isinstance(error, torch.OutOfMemoryError)
            raise error
        return record(graph, operation, *arguments)

    monkeypatch.setattr(Graph, "__torch_dispatch__", fail)


def test_a_failed_capture_names_its_cause_and_leaves_nothing_behind(monkeypatch, pretend_cuda):
    fail_in_capture(monkeypatch, pretend_cuda, RuntimeError("not permitted when capturing"))
    found = faults([graphable("cyclegan")], Acceleration(streams=True, graph=True), check=False)
    assert found == {"graph": "is not possible here (not permitted when capturing)"}
    assert pretend_cuda.current is pretend_cuda.main
    assert not pretend_cuda.random.in_capture_mode
    assert not pretend_cuda.live_graphs


def test_running_out_of_memory_between_two_streams_is_not_hidden(monkeypatch, pretend_cuda):
    fail_in_capture(monkeypatch, pretend_cuda, torch.OutOfMemoryError("CUDA"))
    ends, end = [], Graph.capture_end
    monkeypatch.setattr(Graph, "capture_end", lambda graph: ends.append(end(graph)))
    with pytest.raises(torch.OutOfMemoryError):
        faults([graphable("cyclegan")], Acceleration(streams=True, graph=True), check=False)
    assert len(ends) == 1  # so the second stream had been joined


def test_a_device_that_does_not_recover_stops_the_run_with_the_flag(monkeypatch, pretend_cuda):
    fail_in_capture(monkeypatch, pretend_cuda, RuntimeError("illegal memory access"))
    monkeypatch.setattr(acceleration, "failure_of", lambda _: "illegal memory access")
    with refused(r"illegal memory access.*again with --no-cuda-graph"):
        faults([graphable("pix2pix")], Acceleration(graph=True), check=False)


def test_a_plain_step_that_does_not_fit_only_skips_the_check(monkeypatch, caplog):
    step = Pix2Pix.step

    def fits_in_bf16(method, real_a, real_b, tools):
        if not tools.how.bf16:
            raise torch.OutOfMemoryError("CUDA")
        return step(method, real_a, real_b, tools)

    monkeypatch.setattr(Pix2Pix, "step", fits_in_bf16)
    assert faults([make_learner("pix2pix")], Acceleration(bf16=True)) == {}
    assert "goes unchecked" in caplog.text


def test_the_check_leaves_no_trace_in_a_run_and_a_flag_decides_it(pairs, tmp_path, caplog, cli):
    unchecked = train(pairs, tmp_path / "unchecked", generator="light", ema=0.9)
    assert "Checking the fast step" not in caplog.text
    checked = train(pairs, tmp_path / "checked", generator="light", ema=0.9, self_check=True)
    assert_identical(state(checked), state(unchecked))
    assert "Checking the fast step" in cli("resume", checked, "--steps", 3).out
    skipped = cli("resume", checked, "--steps", 4, "--no-self-check")
    assert (skipped.status, "Checking" in skipped.out) == (0, False)
