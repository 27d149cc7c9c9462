import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from helpers import (
    ROOT,
    SHARED,
    Trap,
    assert_identical,
    grey_levels_apart,
    model_file,
    needs_shared,
    photo,
    random_frozen_networks,
    random_model,
    train,
)
from huggingface_hub import errors
from PIL import Image
from torch import nn

import ponoms
from ponoms import PonomsError
from ponoms.data.domain import Domain
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.networks.discriminators import PatchGAN
from ponoms.networks.munit import MunitGenerator
from ponoms.networks.styles import default_style
from ponoms.runs.models import choose_model, read_model
from ponoms.weights import exporting
from ponoms.weights.exporting import export_onnx
from ponoms.weights.model_file import FORMAT, FORMAT_VERSION, Model
from ponoms.weights.tensor_file import write_tensor_file

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize(
    "name",
    [
        "v1/run/none",
        "v1/run/ms",
        "v1/unet",
        "v1/munit",
        "v1/drit",
        "v2/run",
        "v2/cut",
        "v3/run",
        "v4/run",
        "v4/restorer",
        "v4/denoising-first",
    ],
)
def test_models_of_every_version_give_their_stored_outputs(name, monkeypatch):
    monkeypatch.setattr(MunitGenerator, "typical_style", lambda _: torch.zeros(1, 8))  # as then
    output = ponoms.load(FORMATS / name).translate(FORMATS / "v1/input.png", own_size=True)
    assert grey_levels_apart(output, Image.open(FORMATS / name / "output.png")) <= 1


def test_models_of_every_version_know_whether_they_were_paired():
    specs = [read_model(path).spec for path in FORMATS.rglob("model.safetensors")]
    assert {spec.paired for spec in specs} == {True, False}
    assert all(spec.paired == (spec.method in ("pix2pix", "regression")) for spec in specs)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("v1/run", "ms"),
        *((name, "") for name in ("v1/muon-run", "v2/run", "v3/run", "v4/run")),
        *((name, "") for name in ("v4/styled-muon", "v5/run", "v6/run")),
    ],
)
def test_a_run_of_every_version_resumes(tmp_path, cli, monkeypatch, name, model):
    if "self_similarity" in (FORMATS / name / "config.toml").read_text():
        monkeypatch.setattr(FrozenNetworks, "for_recipe", lambda *_, **__: random_frozen_networks())
    run = shutil.copytree(FORMATS / name, tmp_path / name)
    assert cli("resume", run, "--steps", 41).status == 0
    before, after = (
        read_model(folder / model / "model.safetensors") for folder in (FORMATS / name, run)
    )
    assert (before.spec.step, after.spec.step) == (40, 41)
    assert 0 < max((after.tensors[k] - t).abs().max() for k, t in before.tensors.items()) < 0.01


def test_batch_norm_trained_at_batch_one_uses_each_images_statistics(pairs, tmp_path):
    for size, own in ((1, True), (2, False)):
        run = train(pairs, tmp_path / str(size), norm="batch", batch_size=size)
        model, x = read_model(run / "model.safetensors"), torch.rand(1, 3, 32, 32)
        as_in_training = model.spec.make_generators()
        as_in_training.load_state_dict(model.tensors)
        assert torch.allclose(model.generator()(x), as_in_training.a_to_b(x), atol=1e-5) == own


def test_bad_files_say_what_they_are(tmp_path, twin_run):
    whole = model_file(tmp_path / "whole.safetensors").read_bytes()
    (tmp_path / "cut.safetensors").write_bytes(whole[:-9])
    (tmp_path / "cut.pth").write_bytes(b"PK\x03\x04")
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "trap.pth")
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "other.pth")
    judge = PatchGAN(3, 4, "instance", 256).layers.state_dict(prefix="model.")
    torch.save(judge, tmp_path / "latest_net_D.pth")
    write_tensor_file(tmp_path / "newer.safetensors", FORMAT, FORMAT_VERSION + 1, {}, {})
    safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "foreign.safetensors")
    model = random_model()
    Model(model.spec, dict(list(model.tensors.items())[1:])).save(tmp_path / "short.safetensors")
    causes = {
        "cut.safetensors": "damaged", "cut.pth": "damaged", "trap.pth": "unsafe",
        "other.pth": "not a ResNet or U-Net", "latest_net_D.pth": "is a discriminator",
        "newer.safetensors": "newer format", "foreign.safetensors": "not a ponoms-model",
        "short.safetensors": "do not fit", twin_run / "ms/state.safetensors": "ponoms-state",
    }  # fmt: skip
    for name, cause in causes.items():
        with pytest.raises(PonomsError, match=f"{Path(name).name}.*{cause}"):
            ponoms.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "claim",
    [
        {"width": 10**10},
        {"width": 10**30},
        {"blocks": 10**6},
        {"generator": "unet", "levels": 10**6},
    ],
)
def test_a_model_that_claims_an_absurd_size_is_refused(tmp_path, claim):
    model = random_model()
    facts = model.spec.model_dump(mode="json")
    facts["architecture"] |= claim
    write_tensor_file(tmp_path / "m.safetensors", FORMAT, FORMAT_VERSION, model.tensors, facts)
    with pytest.raises(PonomsError, match="damaged"):
        ponoms.load(tmp_path / "m.safetensors")


def test_only_names_that_start_with_hf_go_to_the_hub(tmp_path, monkeypatch):
    model, asked = model_file(tmp_path / "m.safetensors"), []
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download",
        lambda *a, revision: asked.append((*a, revision)) or model,
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    for name in ("hf://someone/zebras", "hf://someone/zebras/ms", "hf://runs/first@v2/ms"):
        ponoms.load(name)
    for name in ("mine/typo", "someone/zebras"):
        with pytest.raises(PonomsError, match=f"does not exist in {tmp_path}"):
            ponoms.load(name)
    assert asked == [
        ("someone/zebras", "model.safetensors", None),
        ("someone/zebras", "ms/model.safetensors", None),
        ("runs/first", "ms/model.safetensors", "v2"),
    ]


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (errors.RepositoryNotFoundError, 401, "Check the spelling; for a private one"),
        (errors.RevisionNotFoundError, 404, "has no revision v2"),
        (errors.RemoteEntryNotFoundError, 404, "holds no model.safetensors"),
    ],
)
def test_a_refusal_of_the_hub_is_explained(monkeypatch, error, status, cause):
    def refuse(*arguments, **options):
        request = httpx.Request("GET", "http://localhost")
        raise error(str(status), response=httpx.Response(status, request=request))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(PonomsError, match=cause):
        ponoms.load("hf://someone/zebras@v2")


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "resnet6_batch_dropout",
        "resnet9_instance",
        "resnet9_pono_dms",
        "resnet9_pono_ms",
        "unet256_batch_dropout",
    ],
)
def test_reference_checkpoints_match_their_outputs(tmp_path, cli, name):
    folder = SHARED / "reference"
    assert cli("import", folder / f"{name}.pth", "--out", tmp_path / "m.safetensors").status == 0
    for model in (folder / f"{name}.pth", tmp_path / "m.safetensors"):
        output = ponoms.load(model).translate(folder / "input.png")
        assert grey_levels_apart(output, Image.open(folder / f"{name}.png")) <= 1


class ForeignBlock(nn.Module):
    def __init__(self, stage):
        super().__init__()
        self.conv_block = nn.Sequential(*stage, nn.ReLU(), *map(copy.deepcopy, stage))

    def forward(self, x):
        return x + self.conv_block(x)


def foreign_resnet(inputs, outputs, norm):
    """A network with that project's keys, under DataParallel's prefix."""
    bias = norm is not nn.Identity and norm is not nn.BatchNorm2d

    def stage(conv):
        return [conv, norm(conv.out_channels), nn.ReLU()]

    inner = [nn.ReflectionPad2d(1), nn.Conv2d(16, 16, 3, bias=bias), norm(16)]
    layers = [nn.ReflectionPad2d(3), *stage(nn.Conv2d(inputs, 4, 7, bias=bias))]
    layers += [x for c in (4, 8) for x in stage(nn.Conv2d(c, 2 * c, 3, 2, 1, bias=bias))]
    layers += [ForeignBlock(copy.deepcopy(inner)) for _ in range(2)]
    layers += [
        x for c in (8, 4) for x in stage(nn.ConvTranspose2d(2 * c, c, 3, 2, 1, 1, bias=bias))
    ]
    network = nn.Sequential(*layers, nn.ReflectionPad2d(3), nn.Conv2d(4, outputs, 7), nn.Tanh())
    return network, network.state_dict(prefix="module.model.")


@pytest.mark.parametrize(
    "norm",
    [nn.BatchNorm2d, nn.Identity, lambda c: nn.InstanceNorm2d(c, track_running_stats=True)],
    ids=["batch", "none", "old instance"],
)
def test_a_foreign_cyclegan_run_imports_both_ways(tmp_path, cli, norm):
    networks = {}
    for name, channels in (("G_A", (1, 3)), ("G_B", (3, 1))):
        networks[name], tensors = foreign_resnet(*channels, norm)
        torch.save(tensors, tmp_path / f"latest_net_{name}.pth")
    assert cli("import", tmp_path, "--out", tmp_path / "m.safetensors").status == 0
    model = read_model(tmp_path / "m.safetensors")
    assert model.domains() == (Domain(channels=1), Domain(channels=3))
    for name, x in (("G_A", torch.rand(1, 1, 24, 32)), ("G_B", torch.rand(1, 3, 24, 32))):
        ours = model.generator(reverse=name == "G_B")(x)
        torch.testing.assert_close(ours, networks[name](x), atol=1e-4, rtol=0)
    assert "--overwrite" in cli("import", tmp_path, "--out", tmp_path / "m.safetensors").err


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("resnet", {"shortcut": "dms", "spec": {"predicts": "image and error"}}),
        ("unet", {"norm": "bcn", "levels": 3}),
        ("munit", {}),
        ("drit", {}),
    ],
)
def test_onnx_matches_the_translator_at_any_size(tmp_path, cli, kind, options):
    """The light generator is slow to export, so only test_bioimage.py does that."""
    model = model_file(tmp_path / "m.safetensors", kind, **options)
    assert cli("export", model, "--out", tmp_path / "m.onnx").status == 0
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    style = default_style(read_model(model).generator())
    for height, width in ((3, 5), (50, 23)):
        image = photo(height=height, width=width)
        inputs = {"image": Domain().encode(image)[None], "style": np.asarray(style)}
        (output,) = session.run(None, {x.name: inputs[x.name] for x in session.get_inputs()})
        assert (
            grey_levels_apart(Domain().decode(output[0]), ponoms.load(model).translate(image)) <= 1
        )


def test_an_export_that_differs_is_not_written(tmp_path, monkeypatch):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *a: [run(*a)[0] + 0.02])
    with pytest.raises(PonomsError, match="differs from PyTorch"):
        exporting.export_onnx(
            random_model(norm="none", shortcut="none", blocks=0), tmp_path / "m.onnx"
        )
    assert not (tmp_path / "m.onnx").exists()


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it reads Linux's memory map")
def test_a_model_that_is_in_use_does_not_hold_its_file(tmp_path):
    model = read_model(model_file(tmp_path / "held.safetensors"))
    assert model.tensors
    assert "held.safetensors" not in Path("/proc/self/maps").read_text()


def test_wrapped_and_compiled_checkpoints_load(tmp_path):
    _, tensors = foreign_resnet(3, 3, nn.BatchNorm2d)
    compiled = {f"_orig_mod.{key}": tensor for key, tensor in tensors.items()}
    models = []
    for content in (tensors, compiled, {"epoch": 3, "state_dict": compiled}):
        torch.save(content, tmp_path / "g.pth")
        models.append(ponoms.load(tmp_path / "g.pth").model.tensors)
        assert_identical(models[-1], models[0])


def test_a_checkpoint_in_the_format_before_torch_1_6_loads(tmp_path):
    _, tensors = foreign_resnet(3, 3, nn.BatchNorm2d)
    torch.save(tensors, tmp_path / "new.pth")
    torch.save(tensors, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    assert_identical(*(ponoms.load(tmp_path / x).model.tensors for x in ("old.pth", "new.pth")))


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported():
    script = "import os, sys, ponoms; print(os.environ['ORT_DISABLE_TELEMETRY'], [*sys.modules])"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.startswith("1 ")
    assert "onnxruntime" not in output


@pytest.mark.parametrize("alike", [True, False])
def test_a_frozen_encoder_that_both_ways_share_is_stored_once(tmp_path, alike):
    model = random_model("light", encoder="imagenet", spec={"two_way": True})
    for key, tensor in model.of_way(reverse=False).items():
        if alike and key.startswith("encoder."):
            model.tensors[f"b_to_a.{key}"].copy_(tensor)
    model.save(tmp_path / "model.safetensors")
    stored = safetensors.torch.load_file(tmp_path / "model.safetensors")
    assert ("b_to_a.encoder.conv1.weight" in stored) != alike
    assert_identical(read_model(tmp_path / "model.safetensors").tensors, model.tensors)


def test_the_denoiser_exports(tmp_path):
    assert export_onnx(choose_model("denoise").model, tmp_path / "denoise.onnx") < 0.01
