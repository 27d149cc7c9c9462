"""Runs the GPU's tests and benchmarks, and writes each result into docs/results.md as it comes.

    python benchmarks/gpu_figures.py datasets/facades

Each job is a process of its own with a time limit, so a crash or a hang costs only its rows.
Other arguments go on to speed.py. To try it without a GPU, on a copy of the page:

    python benchmarks/gpu_figures.py sample --page COPY.md --device cpu --size 64 --width 4 \\
        --blocks 1 --steps 2
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from ponoms.basics.devices import choose_device, describe
from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/results.md"
HEAD = "\n| On a GPU | Target | Measured |\n|---|---|---|\n"
TARGETS = {  # for a Hopper card
    "CycleGAN step, batch 1": "13×",
    "GPU memory of that step": "under 2.5 GB",
    "pix2pix step, batch 1": "13×",
    "CycleGAN step, batch 8": "3.5×",
    "pix2pix step, batch 8": "3.5×",
    "Cost of PONO-MS": "under 3%",
    "The default CycleGAN's steps": "5 minutes",
    "A minute of `quick` on facades": "`kd_resnet50` under 0.0063",
    "Translating a folder, per file": "5×",
}
SECONDS_IN_ALL = 19 * 60
# The most valuable first, each with the seconds that it may take.
JOBS = {
    "cyclegan-1": 180,
    "tests": 420,
    "quick": 200,
    "pix2pix-1": 120,
    "default-run": 180,
    "folder": 90,
    "cost-of-pono": 150,
    "cyclegan-8": 180,
    "pix2pix-8": 120,
}


def fill(page: Path, title: str, measured: str) -> None:
    """Write a row into the table that ends the page, in place of any of that title."""
    before, _, table = page.read_text("utf-8").partition(HEAD)
    rows = [row for row in table.splitlines(True) if not row.startswith(f"| {title} |")]
    rows.append(f"| {title} | {TARGETS.get(title, '')} | {measured} |\n")
    write_atomically(page, before + HEAD + "".join(rows))
    print(f"{title}: {measured}", flush=True)


def run_tests(device: str, seconds: float, page: Path) -> bool:
    command = [sys.executable, "-m", "pytest", "-q", ROOT / "tests/gpu", "--gpu", device]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=seconds, cwd=ROOT)
    print(done.stdout)
    counts = re.findall(r"\d+ (?:passed|failed|skipped|errors?)", done.stdout.splitlines()[-1])
    fill(page, "The tests in `tests/gpu`", ", ".join(counts) or "crashed")
    return done.returncode == 0


def run_benchmark(name: str, arguments: list[str], seconds: float, page: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch) / "rows.json"
        command = [sys.executable, ROOT / "benchmarks/speed.py", *arguments, "--only", name]
        if subprocess.run([*command, "--json", results], timeout=seconds).returncode:
            return False
        for title, measured in json.loads(results.read_bytes()).items():
            fill(page, title, measured)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--page", type=Path, default=PAGE)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=[*JOBS])
    options, others = parser.parse_known_args()
    try:
        device = choose_device(options.device)
    except PonomsError as error:
        raise SystemExit(str(error)) from None
    if options.page.resolve() == PAGE and (device.type != "cuda" or others):
        raise SystemExit("The docs take only a CUDA card's figures at full size; give --page COPY.")

    fill(options.page, "Device", f"{describe(device)}, torch {torch.__version__}")
    arguments = [options.data, "--device", options.device, *others]
    end, missing = time.monotonic() + SECONDS_IN_ALL, []
    for name in options.only:
        seconds = min(JOBS[name], end - time.monotonic())
        try:
            if name == "tests":
                worked = run_tests(options.device, seconds, options.page)
            else:
                worked = run_benchmark(name, arguments, seconds, options.page)
        except subprocess.TimeoutExpired:
            worked = False
        missing += [] if worked else [name]
    if missing:
        raise SystemExit(f"Failed or out of time. To try again, add: --only {' '.join(missing)}")


if __name__ == "__main__":
    main()
