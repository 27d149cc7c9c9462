"""Does PONO-MS train faster or better under the paper's conditions? This file is the protocol.

    python benchmarks/pono_ms.py datasets runs/pono_ms [EXPERIMENT ...]
    python scripts/pono_ms_pictures.py runs/pono_ms      # → docs/pictures

Each experiment trains twins with three seeds, and keeps checkpoints at even steps. Every
checkpoint is scored on the data set's own held-out split, at the scale of training. The first
score of an experiment is its main one. A difference counts as clear if its 95% interval over
seeds and images, at the last step, leaves out zero. All scores of all experiments are reported.

It takes about three hours of one core. After an interruption, the same command goes on. The
experiments at the paper's full size, cyclegan-full and pix2pix-full, need a GPU and must be named.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SMALL_PAPER = "--recipe paper --size 64 --width 16 --blocks 3 --steps 6000 --keep-every 600"
FULL_PAPER = "--recipe paper --steps 3000 --keep-every 1000 --no-self-check"


class Experiment(NamedTuple):
    data: str
    flags: str
    scores: tuple[str, ...]


EXPERIMENTS = {
    "cyclegan": Experiment(
        "photo2monet", f"--method cyclegan {SMALL_PAPER}", ("kd_resnet50", "structure")
    ),
    "pix2pix": Experiment(
        "facades", f"--method pix2pix --direction BtoA {SMALL_PAPER}", ("kd_resnet50", "l1")
    ),
    "munit": Experiment(
        "photo2monet",
        "--method munit --recipe quick --steps 660 --keep-every 165",
        ("kd_resnet50", "structure"),
    ),
}
ON_A_GPU = {
    "cyclegan-full": Experiment(
        "photo2monet", f"--method cyclegan {FULL_PAPER}", ("kd_resnet50", "structure")
    ),
    "pix2pix-full": Experiment(
        "facades", f"--method pix2pix --direction BtoA {FULL_PAPER}", ("kd_resnet50", "l1")
    ),
}


def ponoms(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "ponoms", *map(str, arguments)], check=True)


def train(experiment: Experiment, datasets: Path, run: Path) -> None:
    if (run / "config.toml").exists():
        ponoms("resume", run)
        return
    flags = [*experiment.flags.split(), "--twin", "--seeds", 3]
    ponoms("train", datasets / experiment.data, "--out", run, *flags)


def compare(experiment: Experiment, run: Path) -> None:
    scores = ",".join(experiment.scores)
    ponoms("compare", run, "--metrics", scores, "--out", run / "report.html")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, help="the folder that holds the data sets")
    parser.add_argument("out", type=Path, help="the folder for the runs")
    parser.add_argument("experiments", nargs="*", default=[*EXPERIMENTS])
    arguments = parser.parse_args()
    for name in arguments.experiments:
        experiment = (EXPERIMENTS | ON_A_GPU)[name]
        train(experiment, arguments.datasets, arguments.out / name)
        compare(experiment, arguments.out / name)


if __name__ == "__main__":
    main()
