"""Export as a bioimage.io package, which takes and gives the user's own units."""

import re
import warnings
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from scipy import ndimage
from torch import Tensor, nn

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import atomic
from ponoms.data.brightness import PERCENTILES, percentiles
from ponoms.data.domain import LINEAR_REACH, Domain
from ponoms.media.grid import length_text
from ponoms.media.raster import Raster
from ponoms.networks.predictions import logits
from ponoms.networks.styles import central_style, style_arguments
from ponoms.weights.exporting import GREY_LEVEL, as_onnx, run_onnx
from ponoms.weights.model_file import Model

OPSET = 18  # deepImageJ's highest
SPECIFICATION = "0.5.3"
LEAST_HALO = 64  # with whole-image norms no halo is exact
CITATION = {
    "text": "Li, Wu, Weinberger and Belongie (2019). Positional Normalization.",
    "doi": "10.48550/arXiv.1907.04312",
}


class _InUnits(nn.Module):
    """One input and one output, as QuPath needs. A file's own range arrives as 0 to 1."""

    def __init__(self, model: Model, reverse: bool) -> None:
        super().__init__()
        self.spec, self.generator = model.spec, model.generator(reverse)
        self.source, self.target = model.domains(reverse)
        self.style = central_style(self.generator)

    def forward(self, image: Tensor) -> Tensor:
        source, target = self.source, self.target
        if source.normalise == "fixed":
            image = (image - _bands(source.low)) / (_bands(source.high) - _bands(source.low))
        x = 2 * image - 1
        if source.has_tail or source.normalise == "file":
            beyond = (x.abs() - LINEAR_REACH).clamp(0.0, 1e6).log1p()
            x = x.clamp(-float(LINEAR_REACH), float(LINEAR_REACH)) + x.sign() * beyond
        else:
            x = x.clamp(-1, 1)
        values = self.generator(x, *style_arguments(self.style, x))
        if self.spec.predicts == "classes":
            return logits(values).softmax(1)
        share = (self.spec.image_of(values) + 1) / 2
        return share * (_bands(target.high) - _bands(target.low)) + _bands(target.low)


def export_bioimage(model: Model, path: Path, reverse: bool = False) -> float:
    """Returns the largest difference from PyTorch that the check saw, in grey levels."""
    if model.spec.enlargement > 1:
        raise PonomsError("A model whose outputs are larger than its inputs cannot be packaged.")
    network = _InUnits(model, reverse).eval()
    generator, source, target = network.generator, network.source, network.target
    step = generator.size_multiple
    halo = -(-(generator.reach() or LEAST_HALO) // step) * step
    side = max(2 * halo + step, generator.smallest_size)
    example, given = _test_image(source, side, side)
    _, other = _test_image(source, side + step, side + 2 * step)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        script, expected = torch.jit.trace(network, given), network(given)
        graph = as_onnx(network, {"image": given.repeat(2, 1, 1, 1)}, model.spec, OPSET)
        span = 1 if model.spec.predicts == "classes" else max(target.high) - min(target.low)
        others = run_onnx(graph, {"image": other}), script(other)
        worst = max(float((x - network(other)).abs().max()) for x in others) * 2 / span / GREY_LEVEL
    if not worst <= 1:
        raise PonomsError(
            f"An export differs from PyTorch by {worst:.1f} grey levels, so {path} was not written."
        )
    files = {
        "README.md": _card(model, reverse, halo).encode(),
        "weights.onnx": graph,
        "weights.pt": _without_sources(script),
        "test_input.npy": _npy(example),
        "test_output.npy": _npy(expected.numpy()),
    }
    description = _description(path.stem, model, reverse, side, step, halo, span)
    files["rdf.yaml"] = yaml.safe_dump(description, sort_keys=False).encode()
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return worst


def _test_image(source: Domain, height: int, width: int) -> tuple[np.ndarray, Tensor]:
    """Blurred noise, since the user's data is theirs: in its units, and as the graph takes it."""
    noise = np.random.default_rng(0).normal(size=(source.channels, height, width))
    values = ndimage.gaussian_filter(noise, (0, 2, 2))
    pixels = source.decode(values / np.abs(values).max()).astype(np.float32)
    given = pixels
    if source.normalise == "file":
        own = source.of_file("float32", percentiles(Raster(pixels)))
        shared = (0, 1, 2) if len(own.low) == 1 else (0, 1)
        low, high = np.percentile(pixels, PERCENTILES, shared).astype(np.float32)
        given = (pixels - low) / (high - low)
    example, given = (np.ascontiguousarray(x.transpose(2, 0, 1)[None]) for x in (pixels, given))
    return example, torch.from_numpy(given)


def _description(
    name: str, model: Model, reverse: bool, side: int, step: int, halo: int, span: float
) -> dict[str, Any]:
    spec, (source, target) = model.spec, model.domains(reverse)
    metres = source.metres_per_pixel
    scale = {"unit": "micrometer", "scale": metres * 1e6} if metres else {}
    counts = (
        source.channels,
        len(target.labels or ()) if spec.predicts == "classes" else target.channels,
    )

    def tensor(id: str, channels: int, space: dict[str, dict[str, Any]]) -> dict[str, Any]:
        axes = [
            {"type": "batch"},
            {"type": "channel", "channel_names": [f"channel{n + 1}" for n in range(channels)]},
            *({"type": "space", "id": axis} | stated | scale for axis, stated in space.items()),
        ]
        test = {"source": f"test_{id}.npy"}
        return {"id": id, "axes": axes, "data": {"type": "float32"}, "test_tensor": test}

    input = tensor("input", counts[0], {x: {"size": {"min": side, "step": step}} for x in "yx"})
    sizes = {x: {"size": {"tensor_id": "input", "axis_id": x}, "halo": halo} for x in "yx"}
    if source.normalise == "file":
        is_shared = len(source.of_file("float32", [[0] * counts[0], [1] * counts[0]]).low) == 1
        limits = dict(zip(("min_percentile", "max_percentile"), PERCENTILES, strict=True))
        axes = {"axes": ["channel"] * is_shared + ["y", "x"]}
        input["preprocessing"] = [{"id": "scale_range", "kwargs": axes | limits}]
    version = torch.__version__.partition("+")[0]
    return {
        "type": "model",
        "format_version": SPECIFICATION,
        "name": f"ponoms {re.sub('[^A-Za-z0-9_ -]', '_', name)}"[:64],
        "description": "Translates {} into {}.".format(*spec.way(reverse))[:1000],
        "documentation": "README.md",
        "cite": [CITATION],
        "tags": ["image-to-image", "2d", spec.method],
        "inputs": [input],
        "outputs": [tensor("output", counts[1], sizes)],
        "weights": {
            "torchscript": {"source": "weights.pt", "pytorch_version": version},
            "onnx": {"source": "weights.onnx", "opset_version": OPSET, "parent": "torchscript"},
        },
        # Runtimes round differently, by far less than a grey level of the outputs' range.
        "config": {
            "bioimageio": {"reproducibility_tolerance": [{"absolute_tolerance": span / 255}]}
        },
    }


def _card(model: Model, reverse: bool, halo: int) -> str:
    spec, (source, target) = model.spec, model.domains(reverse)
    scale = "at the scale of its training images"
    if source.metres_per_pixel:
        scale = f"at {length_text(source.metres_per_pixel)} a pixel"
    elif spec.training_scale:
        scale = f"with a shorter side of about {spec.training_scale} px"
    makes = f"Gives: {target}, as unrounded floats."
    if spec.predicts == "classes":
        makes = f"Gives each label's chance, in this order: {target.labels}."
    facts = [
        f"Takes: {source}, {scale}. The package does not rescale, and knows no no-data.",
        source.bands and f"Its channels are bands {source.bands} of the training files.",
        source.slices > 1
        and "Its channels are neighbouring slices, with the wanted one in the middle.",
        makes,
        f"Tiles with a halo of {halo} px give the whole-image result."
        if spec.architecture.generator == "light"
        else "Its norms take statistics of the whole input, so tiles can differ in tone.",
        spec.method != "regression"
        and "It was trained against an adversary, so it invents texture.",
        spec.is_unrelated and "Its training ended with no relation between outputs and targets.",
        "The test tensors are blurred noise. The package names no author or licence; add yours.",
    ]
    lines = "".join(f"- {fact}\n" for fact in facts if fact)
    return (
        f"# A ponoms model\n\n{spec}.\n\n{lines}\n## Validation\n\nCheck it on images of your own "
        "with known targets, as `ponoms evaluate` does. It is for research, not for diagnosis.\n"
    )


def _without_sources(script: Any) -> bytes:
    """A trace notes the file and line of each operation, and so this machine's paths."""
    saved, cleaned = BytesIO(), BytesIO()
    torch.jit.save(script, saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(cleaned, "w") as new:
        for name in (name for name in old.namelist() if not name.endswith(".debug_pkl")):
            new.writestr(name, old.read(name))
    return cleaned.getvalue()


def _bands(values: tuple[float, ...]) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1)


def _npy(array: np.ndarray) -> bytes:
    np.save(content := BytesIO(), array)
    return content.getvalue()
