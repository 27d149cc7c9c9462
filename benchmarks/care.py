"""Trains CAREamics' CARE with its defaults, and writes its outputs for DATA/test/input.

    python care.py DATA OUT SECONDS

benchmarks/regression.py runs it, with the Python of an environment that has careamics.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from careamics import CAREamist
from careamics.config import create_care_config
from lightning.pytorch import Callback, seed_everything
from PIL import Image


class StopAfter(Callback):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def on_train_batch_end(self, trainer, *_) -> None:
        trainer.should_stop |= time.process_time() > self.seconds


def images(folder: Path) -> list[np.ndarray]:
    return [np.asarray(Image.open(path), np.float32) for path in sorted(folder.iterdir())]


def main(data: Path, out: Path, seconds: float) -> None:
    seed_everything(0)
    config = create_care_config(
        experiment_name="care", data_type="array", axes="YX", patch_size=(64, 64), batch_size=8
    )
    with tempfile.TemporaryDirectory() as work:
        care = CAREamist(
            config, work_dir=work, callbacks=[StopAfter(seconds)], enable_progress_bar=False
        )
        care.train(
            train_data=images(data / "train/input"),
            train_data_target=images(data / "train/target"),
            val_data=images(data / "val/input"),
            val_data_target=images(data / "val/target"),
        )
        trained = time.process_time()
        outputs, _ = care.predict(images(data / "test/input"))
    out.mkdir(parents=True)
    for path, output in zip(sorted((data / "test/input").iterdir()), outputs, strict=True):
        Image.fromarray(output.squeeze().round().clip(0, 255).astype(np.uint8)).save(
            out / path.name
        )
    (out / "seconds").write_text(f"{trained:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
