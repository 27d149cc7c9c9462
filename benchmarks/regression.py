"""Prints how regression denoises W2S on one core, beside a blur and CAREamics' CARE.

    python benchmarks/regression.py W2S WORK --care-python care/bin/python

W2S holds train/ and test/, each with input/ and target/. Every eighth training field is set aside
for calibration, so that nothing is fitted to the test images. It takes 45 minutes, and goes on from
what it finds in WORK. CAREamics caps torch, so it needs an environment of its own:

    python -m venv care && care/bin/pip install careamics==0.3.5
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import ponoms
from ponoms.basics.text_table import text_table

SCORES = ["psnr", "psnr_fitted", "ssim"]
MOST_SHIFT = 8
# The data and the flags of each run. Steps, unlike minutes, give the same model on a busy machine.
RUNS = {
    "two minutes": ("aligned", "--steps 750"),
    "ten minutes": ("aligned", "--steps 4400"),
    "moved targets": ("moved", "--steps 750"),
    "moved targets, --max-shift 0": ("moved", "--steps 750 --max-shift 0"),
    "twins": ("aligned", "--steps 750 --twin --seeds 3"),
}
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


def copy_data(source: Path, folder: Path, most_shift: int) -> Path:
    """The test targets stay where they are."""
    random = np.random.default_rng(0)
    for path in sorted(source.glob("*/*/*.png")) if not folder.exists() else ():
        split, side = path.parts[-3:-1]
        pixels = np.asarray(Image.open(path))
        if split == "train" and side == "target":
            shift = random.integers(-most_shift, most_shift + 1, 2)
            pixels = ndimage.shift(pixels, shift, order=0, mode="reflect")
        if split == "train" and int(path.stem.partition("_")[0]) % 8 == 5:
            split = "val"
        (folder / split / side).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / split / side / path.name)
    return folder


def trained(data: Path, run: Path, flags: str) -> str:
    """The CPU seconds of the whole command."""
    if not (run / "seconds").exists():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["train", data, "--out", run, "--recipe", "quick", *flags.split()]
        command.append("--no-denoise-first")  # published.py measures that
        subprocess.run([sys.executable, "-m", "ponoms", *command], env=ONE_THREAD, check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        (run / "seconds").write_text(f"{seconds:.0f}")
    return (run / "seconds").read_text()


def row(title: str, seconds: str, scores: dict[str, float], suffix: str = "") -> list[str]:
    psnr, fitted, ssim = (scores[name + suffix] for name in SCORES)
    return [title, seconds, f"{psnr:.2f}", f"{fitted:.2f}", f"{ssim:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("w2s", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--care-python", help="the Python of CAREamics' environment")
    parser.add_argument("--runs", nargs="*", default=RUNS, choices=RUNS)
    options = parser.parse_args()
    shifts = {"aligned": 0, "moved": MOST_SHIFT}
    data = {name: copy_data(options.w2s, options.work / name, n) for name, n in shifts.items()}
    on_test = {"split": "test", "max_shift": 0}
    rows = []
    for title in options.runs:
        run = options.work / title.replace(" ", "_")
        seconds = trained(data[RUNS[title][0]], run, RUNS[title][1])
        if title == "twins":
            found = ponoms.compare(run, metrics=SCORES, data=data["aligned"], **on_test)
            print(json.dumps(found, indent=1))
            continue
        scores = ponoms.evaluate(run, data["aligned"], SCORES, **on_test)
        rows = rows or [row(kind, "", scores, f"_{kind}") for kind in ("input", "blur")]
        rows.append(row(title, seconds, scores))
        print(title, {k: round(v, 3) for k, v in scores.items() if "coverage" in k or "width" in k})
    if options.care_python:
        outputs = options.work / "care"
        if not outputs.exists():
            script = [Path(__file__).with_name("care.py"), data["aligned"], outputs, "600"]
            subprocess.run([options.care_python, *script], env=ONE_THREAD, check=True)
        scores = ponoms.evaluate(None, data["aligned"], SCORES, outputs=outputs, **on_test)
        rows.append(row("CARE", (outputs / "seconds").read_text(), scores))
    print(text_table([["", "CPU seconds", *SCORES], *rows]))


if __name__ == "__main__":
    main()
