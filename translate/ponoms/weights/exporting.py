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
from ponoms.networks.styles import random_styles
from ponoms.weights.exported_steps import (
    Prediction,
    Range,
    blurred_noise,
    by_own_range,
    encoded_as_in_translate,
)
from ponoms.weights.model_file import Model, ModelSpec

GREY_LEVEL = 2 / 255


class _AnySize(nn.Module):
    def __init__(self, predict: Prediction) -> None:
        super().__init__()
        self.predict, self.source = predict, predict.source

    def forward(self, image: Tensor, style: Tensor | None = None) -> Tensor:
        if self.source.normalise == "file":
            image = by_own_range(image, self.source)
        return self.predict(image, *([] if style is None else [style]))


def export_onnx(model: Model, path: Path, reverse: bool = False) -> float:
    """Write the graph, and return its largest difference from `translate`, in grey levels."""
    predict = Prediction(model, reverse, any_size=True).eval()
    generator, source = predict.generator, predict.source
    if source.normalise == "file" and (source.has_planes or source.slices > 1):
        raise PonomsError(
            "This model scales a whole stack by its percentiles, which a graph for planes cannot.",
            "Export it as a .zip package, which takes stacks.",
        )

    def example(batch: int, height: int, width: int) -> tuple[dict[str, Tensor], Tensor]:
        one_plane = source.model_copy(update={"slices": 1})
        images = blurred_noise(one_plane, batch, height, width)
        inputs = {"image": Range(source).encode(torch.from_numpy(images).permute(0, 3, 1, 2))}
        drawn = [x for x in islice(random_styles(generator), batch) if x is not None]
        styles = {"style": torch.cat(drawn)} if drawn else {}
        encoded = torch.cat([encoded_as_in_translate(x[None], one_plane) for x in images])
        return {"image": inputs["image"].contiguous()} | styles, predict(encoded, *styles.values())

    side = max(generator.smallest_size, 32)
    traced, _ = example(2, 2 * side + 3, 3 * side + 1)
    content = as_onnx(_AnySize(predict).eval(), traced, model.spec)
    checks = (example(1, 2 * side, 2 * side), example(3, side + 13, 2 * side + 6))
    worst = require_alike([run_onnx(content, x) - expected for x, expected in checks], path)
    write_atomically(path, content)
    return worst


def require_alike(differences: list[Tensor], path: Path) -> float:
    """Refuse an export that is over a grey level off, and return how far off it is."""
    worst = float(torch.stack([x.abs().max() for x in differences]).max()) / GREY_LEVEL
    if not worst <= 1:
        raise PonomsError(
            f"The export differs from PyTorch by {worst:.1f} grey levels, so {path} was not "
            "written."
        )
    return worst


def as_onnx(
    network: nn.Module, example: dict[str, Tensor], spec: ModelSpec, opset: int | None = None
) -> bytes:
    space = ("depth", "height", "width")[5 - example["image"].ndim :]
    free = {"image": {0: "batch"} | dict(enumerate(space, 2)), "style": {0: "batch"}}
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
