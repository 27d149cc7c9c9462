"""Prints what `ponoms translate` costs beyond its network, as ratios. It needs two idle cores.

    python benchmarks/overheads.py LIGHT_MODEL

It takes a quarter of an hour. The model must take RGB, and have been trained at 256 px.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image
from streaming import TILE, TISSUE, Bench, Rows

from ponoms.basics.text_table import text_table
from ponoms.networks.architecture import Architecture
from ponoms.weights.model_file import Model, ModelSpec

SMALL_FILES, SMALL_SIDE = 10_000, 32
REPEATS = 5


def import_seconds() -> float:
    """Of CPU time."""
    before = os.times()
    subprocess.run(
        [sys.executable, "-c", "import torch"], env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    return sum(os.times()[2:4]) - sum(before[2:4])


def rows(bench: Bench, megapixels: float) -> Rows:
    Image.fromarray(TISSUE[:256, :256]).save(one := bench.scratch / "one.png")
    tries = [(bench.translated(one)[1], import_seconds()) for _ in range(REPEATS)]
    single, bare = min(cost for cost, _ in tries), min(seconds for _, seconds in tries)
    yield [
        "one image, against import torch",
        f"{single.seconds / bare:.2f}×",
        f"{single.seconds:.2f} s against {bare:.2f}",
        f"{single.gigabytes:.2f} GB",
    ]

    arch = Architecture(width=4, blocks=1)
    spec = ModelSpec(method="pix2pix", architecture=arch, paired=True, crop="native")
    Model(spec, spec.make_generators().state_dict()).save(tiny := bench.scratch / "tiny")
    (folder := bench.scratch / "small").mkdir()
    for number in range(SMALL_FILES):
        Image.fromarray(TISSUE[number // 100 :, number % 100 :][:SMALL_SIDE, :SMALL_SIDE]).save(
            folder / f"{number}.png"
        )
    cost = bench.translated(folder, model=tiny)[1]
    each = (cost.seconds - single.seconds) / SMALL_FILES
    yield [
        f"one of {SMALL_FILES:,} small files",
        "",
        f"{each * 1e3:.1f} ms",
        f"{cost.gigabytes:.2f} GB",
    ]

    side = round((megapixels * 1e6) ** 0.5 / TILE) * TILE
    slide, network = bench.slide(side), [bench.bare_seconds()]
    cost = bench.translated(slide, "--own-size")[1]
    ours, network = (cost.seconds - single.seconds) / side**2, [*network, bench.bare_seconds()]
    bare = sum(network) / 2
    yield [
        "a slide's pixel, against the bare network",
        f"{ours / bare:.2f}×",
        f"{ours * 1e6:.2f} µs against {bare * 1e6:.2f}",
        f"{cost.gigabytes:.2f} GB",
    ]

    seconds = []
    for workers in "12":
        began = time.perf_counter()
        cost = bench.translated(slide, "--own-size", "--format", "zarr", "--cluster", workers)[1]
        seconds.append(time.perf_counter() - began)
    yield [
        "two workers against one, on that slide",
        f"{seconds[0] / seconds[1]:.2f}×",
        f"{seconds[1]:.0f} s against {seconds[0]:.0f}",
        f"{cost.gigabytes:.2f} GB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--megapixels", type=float, default=85, help="of the slide")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        print(text_table([*rows(Bench(options.model, Path(scratch)), options.megapixels)]))


if __name__ == "__main__":
    main()
