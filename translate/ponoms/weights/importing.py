"""Reading generators of pytorch-CycleGAN-and-pix2pix and of the PONO authors' variant of it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.networks.architecture import Architecture
from ponoms.networks.generators import make_generator
from ponoms.networks.pretrained import read_tensors
from ponoms.settings.choices import NormName, Shortcut
from ponoms.weights.model_file import Model, ModelSpec

CHECKPOINT_SUFFIXES = (".pth", ".pt")
WRAPPER_KEYS = ("state_dict", "model_state_dict", "model", "generator", "netG")
# In the order in which they run; the last is the dynamic moment shortcuts.
SECTIONS = (
    "model",
    "reflection_block",
    "down_model",
    "res_block",
    "up_model",
    "out_block",
    "stat_convs",
)

Tensors = dict[str, Tensor]


@dataclass
class _Layer:
    """A conv, with the affine of the batch norm behind it, if there is one."""

    name: str
    conv: Tensors
    norm: Tensors | None = None

    @property
    def shape(self) -> torch.Size:
        return self.conv["weight"].shape


def is_foreign_run(folder: Path) -> bool:
    return any(folder.glob("*_net_*.pth"))


def import_model(path: Path, epoch: str = "latest") -> Model:
    if not path.is_dir():
        return _import_file(path)
    single, forth, back = (path / f"{epoch}_net_{net}.pth" for net in ("G", "G_A", "G_B"))
    if single.exists():
        return _import_file(single, "pix2pix")
    if not forth.exists():
        raise PonomsError(
            f"{path} holds neither {single.name} nor {forth.name}. "
            "Name a generator's file, or choose another save with `ponoms import --epoch`."
        )
    model = _import_file(forth, "cyclegan")
    if not back.exists():
        return model
    other = _import_file(back, "cyclegan")
    if other.spec != model.spec.model_copy(update={"a": model.spec.b, "b": model.spec.a}):
        raise PonomsError(f"{forth} and {back.name} differ in architecture; import each alone.")
    reverse = {key.replace("a_to_b", "b_to_a", 1): t for key, t in other.tensors.items()}
    return Model(model.spec.model_copy(update={"two_way": True}), model.tensors | reverse)


def _import_file(path: Path, method: str = "imported") -> Model:
    content = read_tensors(path)
    try:
        layers = _layers(_unwrapped(content))
        if _is_discriminator(layers):
            raise PonomsError(f"{path} is a discriminator. Use the generator: a *_net_G*.pth file.")
        arch, inputs, outputs = _recognise(layers)
        with torch.random.fork_rng(devices=[]):
            generator = make_generator(arch, inputs, outputs)
        _fill(generator, layers)
    except (AttributeError, LookupError, ValueError, RuntimeError) as error:
        raise PonomsError(
            f"{path} is not a ResNet or U-Net generator of pytorch-CycleGAN-and-pix2pix or of "
            "its PONO variant."
        ) from error
    spec = ModelSpec(
        method=method,
        architecture=arch,
        paired=method == "pix2pix",
        a=Domain(channels=inputs),
        b=Domain(channels=outputs),
        size=2**arch.levels,
        knows_scale=False,
        own_statistics=arch.norm == "batch",  # as that project's test script does
    )
    return Model(spec, {f"a_to_b.{key}": t for key, t in generator.state_dict().items()})


def _unwrapped(content: dict[str, Any]) -> Tensors:
    """Without the dictionary that a trainer puts around the tensors, and without the prefixes of
    DataParallel and torch.compile."""
    inner = next(
        (content[key] for key in WRAPPER_KEYS if isinstance(content.get(key), dict)), content
    )
    return {re.sub(r"\b(module|_orig_mod)\.", "", key): tensor for key, tensor in inner.items()}


def _layers(tensors: Tensors) -> list[_Layer]:
    """Running statistics are dropped, since that project does not use them at test time."""
    modules: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        name, _, kind = key.rpartition(".")
        if kind in ("weight", "bias"):
            modules.setdefault(name, {})[kind] = tensor

    def position(name: str) -> tuple[int, list[int], str]:
        section = name.split(".")[0].replace("net", "model")
        return SECTIONS.index(section), [int(n) for n in re.findall(r"\d+", name)], name

    layers: list[_Layer] = []
    for name in sorted(modules, key=position):
        if modules[name]["weight"].ndim == 4:
            layers.append(_Layer(name, modules[name]))
        else:
            layers[-1].norm = modules[name]
    return layers


def _is_discriminator(layers: list[_Layer]) -> bool:
    flat = all(layer.name.count(".") == 1 for layer in layers)
    return flat and layers[0].shape[2] in (1, 4) and layers[-1].shape[0] == 1


def _recognise(layers: list[_Layer]) -> tuple[Architecture, int, int]:
    main = [layer for layer in layers if not layer.name.startswith("stat_convs")]
    width, inputs, kernel, _ = main[0].shape
    # There, a conv has a bias only where an instance norm follows.
    norm: NormName = "instance" if "bias" in main[1].conv else "none"
    if any(layer.norm for layer in main):
        norm = "batch"  # with weight 1 and bias 0 it also stands for that variant's instance norms
    if kernel == 4:
        arch = Architecture(
            generator="unet", shortcut="none", norm=norm, width=width, levels=len(main) // 2
        )
        return arch, inputs, main[-1].shape[1]
    shortcut: Shortcut = "none"
    if main[1].name.startswith("down_model"):
        shortcut = "ms" if len(main) == len(layers) else "dms"
    if norm == "batch" and main[0].norm is None and "bias" not in main[0].conv:
        raise ValueError("batch norm in some stages and none in others")
    arch = Architecture(shortcut=shortcut, norm=norm, width=width, blocks=(len(main) - 6) // 2)
    return arch, inputs, main[-1].shape[0]


def _fill(generator: nn.Module, layers: list[_Layer]) -> None:
    """Our convs and norms are registered in running order too, so the two lists line up."""
    modules = sorted(generator.named_modules(), key=lambda named: ".dms." in named[0])
    remaining = iter(layers)
    for _, module in modules:
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            layer = next(remaining, None)
            if layer is None:
                raise ValueError("too few layers")
            module.load_state_dict({"bias": torch.zeros(module.out_channels)} | layer.conv)
        elif isinstance(module, nn.BatchNorm2d) and layer is not None:
            module.load_state_dict(module.state_dict() | (layer.norm or {}))
    if next(remaining, None) is not None:
        raise ValueError("too many layers")
