"""Export as a bioimage.io package, which takes and gives the user's own units."""

import re
import warnings
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml
from torch import Tensor, nn

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import atomic
from ponoms.data.statistics import PERCENTILES
from ponoms.media.grid import length_text
from ponoms.networks.styles import default_style, style_arguments
from ponoms.weights.exported_steps import (
    Prediction,
    Range,
    blurred_noise,
    encoded_as_in_translate,
    with_neighbours,
)
from ponoms.weights.exporting import as_onnx, require_alike, run_onnx
from ponoms.weights.model_file import Model

OPSET = 18  # deepImageJ's highest
SPECIFICATION = "0.5.5"  # the first in which a package need name no author or licence
LEAST_HALO = 64  # with whole-image norms no halo is exact
SMALL_IMAGE = 256  # must be accepted, and an input must be larger than two halos
MOST_TOLERANCE = 0.009  # of the test output's maximum; the specification allows 1%
CITATION = {
    "text": "Li, Wu, Weinberger and Belongie (2019). Positional Normalization.",
    "doi": "10.48550/arXiv.1907.04312",
}


class _InUnits(nn.Module):
    """One input and one output, as QuPath needs. A file's own range arrives as 0 to 1."""

    style: Tensor | None

    def __init__(self, model: Model, reverse: bool) -> None:
        super().__init__()
        self.spec, self.prediction = model.spec, Prediction(model, reverse, any_size=False)
        generator = self.prediction.generator
        self.source, self.target = source, target = model.domains(reverse)
        self.source_range, self.target_range = Range(source), Range(target)
        self.register_buffer("style", default_style(generator))
        self.takes_stacks = source.slices > 1 or (source.has_planes and source.normalise == "file")
        self.step = step = generator.size_multiple
        wanted = -(-(generator.reach() or LEAST_HALO) // step) * step
        self.halo = min(wanted, max((SMALL_IMAGE - step) // (2 * step), 1) * step)
        self.least_side = max(2 * self.halo + step, generator.smallest_size)

    def forward(self, image: Tensor) -> Tensor:
        x = with_neighbours(image, self.source.slices) if self.takes_stacks else image
        x = self.source_range.encode(x) if self.source.normalise == "fixed" else 2 * x - 1
        y = self.predict(x)
        y = y if self.spec.predicts == "classes" else self.target_range.decode(y)
        return y.unflatten(0, (-1, image.size(2))).transpose(1, 2) if self.takes_stacks else y

    def predict(self, encoded: Tensor) -> Tensor:
        return self.prediction(encoded, *style_arguments(self.style, encoded))

    def encoded_planes(self, output: Tensor) -> Tensor:
        """Undo the last steps of `forward`."""
        planes = output.transpose(1, 2).flatten(0, 1) if self.takes_stacks else output
        return planes if self.spec.predicts == "classes" else self.target_range.encode(planes)


class _Example(NamedTuple):
    input: np.ndarray  # as the viewer has it
    preprocessed: Tensor  # as the graph takes it
    encoded: Tensor  # as `translate` gives it to the generator


def export_bioimage(model: Model, path: Path, reverse: bool = False) -> float:
    """Write the package, and return its largest difference from `translate`, in grey levels."""
    network = _InUnits(model, reverse).eval()
    _require_packable(network)
    example, other = _example(network, 0), _example(network, 1)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        given = example.preprocessed
        script = _without_sources(torch.jit.trace(network, given))
        graph = as_onnx(network, {"image": torch.cat([given, given])}, model.spec, OPSET)
        outputs = [
            run_onnx(graph, {"image": other.preprocessed}),
            torch.jit.load(BytesIO(script))(other.preprocessed),
        ]
        expected, test_output = network.predict(other.encoded), network(given).numpy()
    worst = require_alike([network.encoded_planes(x) - expected for x in outputs], path)
    description = _description(path.stem, network, reverse, test_output)
    files = {
        "README.md": _card(network).encode(),
        "weights.onnx": graph,
        "weights.pt": script,
        "test_input.npy": _npy(example.input),
        "test_output.npy": _npy(test_output),
        "rdf.yaml": yaml.safe_dump(description, sort_keys=False).encode(),
    }
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return worst


def _require_packable(network: _InUnits) -> None:
    source = network.source
    if network.spec.enlargement > 1:
        raise PonomsError("A model whose outputs are larger than its inputs cannot be packaged.")
    has_bands = source.channels > source.slices
    if source.normalise == "file" and has_bands and source.has_one_range_for_all_bands:
        raise PonomsError(
            "This model scales all bands of a file by the widest of their percentiles, which a "
            "package cannot ask of a viewer."
        )


def _example(network: _InUnits, larger: int) -> _Example:
    """Make a test input, `larger` steps above the least size."""
    source, side = network.source, network.least_side + larger * network.step
    planes = max(source.slices, 2) + larger if network.takes_stacks else 1
    stack = scaled = blurred_noise(source, planes, side, side + larger * network.step)
    if source.normalise == "file":
        low, high = np.percentile(stack, PERCENTILES, (0, 1, 2)).astype(np.float32)
        scaled = (stack - low) / (high - low)

    def laid_out(x: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(x if network.takes_stacks else x[0], -1, 0)[None])

    encoded = encoded_as_in_translate(stack, source)
    return _Example(laid_out(stack), torch.from_numpy(laid_out(scaled)), encoded)


def _description(
    name: str, network: _InUnits, reverse: bool, test_output: np.ndarray
) -> dict[str, Any]:
    spec, source, target = network.spec, network.source, network.target
    metres = source.metres_per_pixel
    scale = {"unit": "micrometer", "scale": metres * 1e6} if metres else {}
    sizes = {x: {"min": network.least_side, "step": network.step} for x in "yx"}
    halos = dict.fromkeys("yx", network.halo)
    if network.takes_stacks:
        sizes, halos["z"] = {"z": {"min": source.slices, "step": 1}} | sizes, source.slices // 2

    def tensor(id: str, channels: int, space: dict[str, dict[str, Any]]) -> dict[str, Any]:
        axes = [
            {"type": "batch"},
            {"type": "channel", "channel_names": [f"channel{n + 1}" for n in range(channels)]},
            *({"type": "space", "id": x} | space[x] | ({} if x == "z" else scale) for x in space),
        ]
        test = {"source": f"test_{id}.npy"}
        return {"id": id, "axes": axes, "data": {"type": "float32"}, "test_tensor": test}

    def like_input(axis: str) -> dict[str, Any]:
        halo = {"halo": halos[axis]} if halos[axis] else {}
        return {"size": {"tensor_id": "input", "axis_id": axis}} | halo

    bands = source.channels // source.slices
    input = tensor("input", bands, {axis: {"size": size} for axis, size in sizes.items()})
    output = tensor("output", test_output.shape[1], {axis: like_input(axis) for axis in sizes})
    if source.normalise == "file":
        limits = dict(zip(("min_percentile", "max_percentile"), PERCENTILES, strict=True))
        # Its default `eps` would swamp data in very small units.
        arguments = {"axes": [*sizes], "eps": 1e-30} | limits
        input["preprocessing"] = [{"id": "scale_range", "kwargs": arguments}]
    # Runtimes round differently, by far less than a grey level of the outputs' range.
    span = 1 if spec.predicts == "classes" else max(target.high) - min(target.low)
    tolerance = min(span / 255, MOST_TOLERANCE * max(float(test_output.max()), 0))
    version = torch.__version__.partition("+")[0]
    return {
        "type": "model",
        "format_version": SPECIFICATION,
        "name": f"ponoms {re.sub('[^A-Za-z0-9_ -]', '_', name)}"[:64],
        "description": "Translates {} into {}.".format(*spec.way(reverse))[:1000],
        "documentation": "README.md",
        "cite": [CITATION],
        "tags": ["image-to-image", "3d" if network.takes_stacks else "2d", spec.method],
        "inputs": [input],
        "outputs": [output],
        "weights": {
            "torchscript": {"source": "weights.pt", "pytorch_version": version},
            "onnx": {"source": "weights.onnx", "opset_version": OPSET, "parent": "torchscript"},
        },
        "config": {
            "bioimageio": {"reproducibility_tolerance": [{"absolute_tolerance": tolerance}]}
        },
    }


def _card(network: _InUnits) -> str:
    spec, source, target = network.spec, network.source, network.target
    reach = network.prediction.generator.reach()
    scale = "at the scale of its training images"
    if source.metres_per_pixel:
        scale = f"at {length_text(source.metres_per_pixel)} a pixel"
    elif spec.training_scale:
        scale = f"with a shorter side of about {spec.training_scale} px"
    makes = f"Gives: {target}, as unrounded floats."
    if spec.predicts == "classes":
        makes = f"Gives each label's probability, in this order: {target.labels}."
    facts = [
        f"Takes: {source}, {scale}. The package does not rescale, and knows no no-data.",
        source.bands and f"Its channels are bands {source.bands} of the training files.",
        network.takes_stacks and "Give it whole stacks, not single slices.",
        makes,
        "Its norms take statistics of the whole input, so tiles can differ in tone."
        if reach is None
        else f"Tiles with a halo of {reach} px give the whole-image result exactly.",
        spec.method != "regression"
        and "It was trained against an adversary, so it invents texture.",
        *spec.doubts(),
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


def _npy(array: np.ndarray) -> bytes:
    np.save(content := BytesIO(), array)
    return content.getvalue()
