"""Prints how slides and clips stand against their targets, on one thread of the CPU.

    python benchmarks/streaming.py LIGHT_MODEL --clip CLIP

The model must take RGB. A gigapixel takes about half an hour, and 5 GB of disk for the two files.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import imagecodecs
import numpy as np
import skimage.data
import tifffile
import torch

from ponoms.basics.text_table import text_table
from ponoms.inference.translator import Translator
from ponoms.media.image import Region
from ponoms.media.registry import open_image
from ponoms.networks.architecture import Architecture
from ponoms.weights.model_file import Model, ModelSpec

Rows = Iterator[list[str]]

TISSUE = skimage.data.immunohistochemistry()
TILE = 256
MARGIN = 256  # more than the light generator's reach
RESNET_SIDE = 1536
FRAMES = 100
# From a small process, since a child's peak memory starts at its parent's.
MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "ponoms", *sys.argv[1:]], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float  # of CPU time, on all threads
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


class Bench:
    def __init__(self, model: str, scratch: Path) -> None:
        self.model, self.scratch = model, scratch
        self.translator = Translator.open(model, "cpu")

    def translated(self, path: Path, *flags: str, model: object = None) -> tuple[Path, Cost]:
        """By the command, in a process of its own."""
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        command = ["translate", model or self.model, path, "--out", out, "--device", "cpu", *flags]
        arguments = [sys.executable, "-c", MEASURED, *map(str, command)]
        printed = subprocess.check_output(arguments, env=os.environ | {"OMP_NUM_THREADS": "1"})
        seconds, memory = map(float, printed.split()[-2:])
        return next(out.glob("[!.]*")), Cost(
            seconds, memory / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        )

    def bare_seconds(self) -> float:
        """For a pixel, at whichever size suits the network best."""
        generator, times = self.translator.network().generator, []
        for side in (256, 512, 1024):
            image, count = torch.rand(1, 3, side, side), 4 * (1024 // side) ** 2
            generator(image)
            began = time.process_time()
            for _ in range(count):
                generator(image)
            times.append((time.process_time() - began) / (count * side**2))
        return min(times)

    def slides(self, gigapixels: float) -> Rows:
        start_up = self.translated(self.slide(TILE))[1].seconds
        bare = [self.bare_seconds()]
        for share in (0.1, 1):
            side = round((share * gigapixels * 1e9) ** 0.5 / TILE) * TILE
            output, cost = self.translated(source := self.slide(side))
            bare.append(self.bare_seconds())
            yield [f"a slide of {side**2 / 1e6:.0f} megapixels", str(cost)]
        yield ["from the whole-image result", f"{self.error(source, output, side)} grey levels"]
        ours, network = (cost.seconds - start_up) / side**2, float(np.mean(bare))
        yield ["a pixel, against the bare network", _ratio(ours, network)]
        spec = ModelSpec(method="pix2pix", architecture=Architecture(), paired=True, crop="native")
        Model(spec, spec.make_generators().state_dict()).save(resnet := self.scratch / "resnet")
        cost = self.translated(self.slide(RESNET_SIDE), "--tile", "512", model=resnet)[1]
        yield [
            "a pixel of the tiled ResNet",
            _ratio((cost.seconds - start_up) / RESNET_SIDE**2, ours),
        ]

    def slide(self, side: int) -> Path:
        """Lossless, so that its output is too."""
        quarters = [np.hsplit(half, 2) for half in np.vsplit(TISSUE, 2)]
        packed = [[imagecodecs.deflate_encode(x.tobytes()) for x in row] for row in quarters]
        places = itertools.product(range(side // TILE), repeat=2)
        tiles = (packed[row % 2][column % 2] for row, column in places)
        form = {"shape": (side, side, 3), "dtype": "uint8", "tile": (TILE, TILE), "bigtiff": True}
        tifffile.imwrite(path := self.scratch / f"{side}.tif", tiles, compression="zlib", **form)
        return path

    def error(self, source: Path, output: Path, side: int) -> int:
        """At the two far corners, where bands meet, and at random."""
        starts = np.random.default_rng(0).integers(side - 1024, size=(12, 2)) // 16 * 16
        worst = 0
        with open_image(source) as before, open_image(output) as after:
            for corner in [(0, 0), (side - 1024,) * 2, (min(4608, side - 1024),) * 2, *starts]:
                rows, columns = (range(start, start + 1024) for start in corner)
                pixels, found = (x.read(Region(0, (rows, columns))).pixels for x in (before, after))
                inner = tuple(
                    slice(MARGIN * (span.start > 0), 1024 - MARGIN * (span.stop < side))
                    for span in (rows, columns)
                )
                whole = self.translator.translate(pixels).astype(int)
                worst = max(worst, np.abs(whole - found)[inner].max())
        return worst

    def clips(self) -> Rows:
        for count in (FRAMES, 10 * FRAMES):
            with av.open(path := self.scratch / f"{count}.mp4", "w") as file:
                stream = file.add_stream("libx264", 25, width=480, height=272)
                for number in range(count):
                    pixels = np.roll(TISSUE, number, 1)[:272, :480].copy()
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                file.mux(stream.encode())
            yield [f"a clip of {count} frames of 480×272", str(self.translated(path)[1])]

    def flicker(self, clip: Path) -> Rows:
        after, before = (change(x) for x in (self.translated(clip)[0], clip))
        yield [
            "change between frames",
            f"{after:.2f} grey levels against {before:.2f}: {after / before:.2f}×",
        ]


def change(clip: Path) -> float:
    with open_image(clip) as image:
        frames = (image.read(Region(n)).pixels.astype("f4") for n in range(image.header.planes))
        return float(np.mean([np.abs(b - a).mean() for a, b in itertools.pairwise(frames)]))


def _ratio(first: float, second: float) -> str:
    return f"{first * 1e6:.2f} µs against {second * 1e6:.2f} µs: {first / second:.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--gigapixels", type=float, default=1, help="0 leaves out slides and clips")
    parser.add_argument("--clip", type=Path, help="a real one, for its flicker")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.model, Path(scratch))
        rows = [*bench.slides(options.gigapixels), *bench.clips()] if options.gigapixels else []
        rows += bench.flicker(options.clip) if options.clip else []
    print(text_table(rows))


if __name__ == "__main__":
    main()
