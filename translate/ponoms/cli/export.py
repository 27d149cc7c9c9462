from pathlib import Path

from ponoms.basics.errors import PonomsError


def export(model: str, /, *, out: Path, reverse: bool = False) -> None:
    """Write a model as ONNX, or as a bioimage.io package for other viewers.

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator.
    out
        The .onnx file to write, or the .zip of a package.
    reverse
        Export the other direction.
    """
    if out.suffix.lower() not in (".onnx", ".zip"):
        raise PonomsError(f"--out {out} should end in .onnx or .zip.")

    from ponoms.runs.models import choose_model
    from ponoms.weights.bioimage import export_bioimage
    from ponoms.weights.exporting import export_onnx

    write = export_onnx if out.suffix.lower() == ".onnx" else export_bioimage
    difference = write(choose_model(model).model, out, reverse)
    print(f"Wrote {out}. It is within {difference:.2g} grey levels of PyTorch.")
