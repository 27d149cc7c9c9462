from pathlib import Path

from ponoms.basics.errors import PonomsError


def export(model: str, /, *, out: Path, reverse: bool = False) -> None:
    """Write a model as ONNX, with free batch, height and width.

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator.
    out
        The .onnx file to write.
    reverse
        Export the other direction.
    """
    if out.suffix.lower() != ".onnx":
        raise PonomsError(f"--out {out} should end in .onnx.")

    from ponoms.runs.models import choose_model
    from ponoms.weights.exporting import export_onnx

    difference = export_onnx(choose_model(model).model, out, reverse)
    print(f"Wrote {out}. At two sizes, ONNX Runtime is within {difference:.2g} grey levels.")
