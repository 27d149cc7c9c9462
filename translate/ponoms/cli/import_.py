from pathlib import Path

from ponoms.basics.errors import PonomsError


def import_(
    checkpoint: Path, /, *, out: Path, epoch: str = "latest", overwrite: bool = False
) -> None:
    """Convert a pytorch-CycleGAN-and-pix2pix generator, or the PONO authors' variant.

    Parameters
    ----------
    checkpoint
        A generator's .pth file, or the run folder that holds it.
    out
        The model file to write, such as model.safetensors.
    epoch
        Which of a run folder's saves to take.
    overwrite
        Replace the model file if it exists.
    """
    from ponoms.weights.importing import CHECKPOINT_SUFFIXES, import_model
    from ponoms.weights.model_file import MODEL_FILE

    out = out / MODEL_FILE if out.is_dir() else out
    if out.suffix.lower() in CHECKPOINT_SUFFIXES:
        raise PonomsError(f"--out {out} would pass for a torch file; end it in .safetensors.")
    if out.exists() and not overwrite:
        raise PonomsError(f"{out} exists. Choose another --out, or add --overwrite.")
    model = import_model(checkpoint, epoch)
    model.save(out)
    print(f"Wrote {out}: {model.spec}.")
