"""Export to ONNX, checked against PyTorch before the file appears."""

import logging
import warnings
from itertools import islice
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.networks.architecture import Generator
from ponoms.networks.generators import run_any_size
from ponoms.networks.predictions import logits
from ponoms.networks.styles import random_styles
from ponoms.weights.model_file import Model, ModelSpec

GREY_LEVEL = 2 / 255


class _AnySize(nn.Module):
    def __init__(self, generator: Generator, spec: ModelSpec) -> None:
        super().__init__()
        self.generator, self.spec = generator, spec

    def forward(self, image: Tensor, style: Tensor | None = None) -> Tensor:
        values = run_any_size(self.generator, image, *([] if style is None else [style]))
        # A choice among classes is left to the caller: rounding could tip it, and fail the check.
        is_classes = self.spec.predicts == "classes"
        return logits(values).softmax(1) if is_classes else self.spec.image_of(values)


def export_onnx(model: Model, path: Path, reverse: bool = False) -> float:
    """Returns the largest difference from PyTorch that the check saw, in grey levels."""
    generator = model.generator(reverse)
    network = _AnySize(generator, model.spec).eval()
    random = torch.Generator().manual_seed(0)

    def example(batch: int, height: int, width: int) -> dict[str, Tensor]:
        shape = (batch, model.domains(reverse)[0].channels, height, width)
        inputs = {"image": torch.rand(shape, generator=random) * 2 - 1}
        if drawn := [
            style for style in islice(random_styles(generator), batch) if style is not None
        ]:
            inputs["style"] = torch.cat(drawn)
        return inputs

    side = max(generator.smallest_size, 32)
    traced = example(2, 2 * side + 3, 3 * side + 1)
    content = as_onnx(network, traced, model.spec)
    worst = 0.0
    for inputs in (example(1, 2 * side, 2 * side), example(3, side + 13, 2 * side + 6)):
        difference = float((network(**inputs) - run_onnx(content, inputs)).abs().max()) / GREY_LEVEL
        if not difference <= 1:
            raise PonomsError(
                f"ONNX Runtime differs from PyTorch by {difference:.1f} grey levels, so {path} "
                "was not written."
            )
        worst = max(worst, difference)
    write_atomically(path, content)
    return worst


def as_onnx(
    network: nn.Module, example: dict[str, Tensor], spec: ModelSpec, opset: int | None = None
) -> bytes:
    free = {"image": {0: "batch", 2: "height", 3: "width"}, "style": {0: "batch"}}
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(example.values()),
            input_names=list(example),
            output_names=["output"],
            dynamic_shapes={name: free[name] for name in example},
            opset_version=opset,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["ponoms"] = spec.model_dump_json()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto.SerializeToString()


def run_onnx(content: bytes, inputs: dict[str, Tensor]) -> Tensor:
    onnxruntime.disable_telemetry_events()  # in case it was imported before ponoms
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return torch.from_numpy(session.run(None, {name: x.numpy() for name, x in inputs.items()})[0])
