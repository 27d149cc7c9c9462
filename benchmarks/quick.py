"""Prints how the light generator and the quick recipe stand against their targets, on the CPU.

    python benchmarks/quick.py --facades datasets/facades --horses datasets/horse2zebra
    python benchmarks/quick.py --models photo2monet/ms runs/student

Without a data set, its rows are left out. Each set takes about ten minutes of one core.
--models times those models too, against the ResNet of nine blocks.
"""

import argparse
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import torch
from torch.utils.flop_counter import FlopCounterMode

import ponoms
from ponoms.basics.text_table import text_table
from ponoms.data.domain import Domain
from ponoms.inference.translator import Translator
from ponoms.media.image import HeldImage
from ponoms.media.raster import Raster
from ponoms.media.registry import write_image

Rows = Iterator[list[str]]

SIZE = 128
# The ResNet's run to beat, and the kd_resnet50 that it reaches with PONO-MS.
RESNET = {"direction": "BtoA", "size": SIZE, "width": 32, "blocks": 6, "batch_size": 2}
RESNET_STEPS = 1700
FACADES_TO_BEAT = 0.0063
TIMED_STEPS = 50
FACADE_STEPS = 500  # chosen on training pairs that were set aside
HORSE_STEPS = 800  # 1,600 images


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def train(self, name: str, data: Path | str, **settings: Any) -> Path:
        return ponoms.train({"data": data, "out": self.scratch / name, "device": "cpu"} | settings)

    def timed(self, name: str, data: Path, **settings: Any) -> tuple[Path, float]:
        began = time.process_time()
        return self.train(name, data, **settings), time.process_time() - began

    def translating(self, models: list[str]) -> Rows:
        image, data = skimage.data.astronaut()[::2, ::2].copy(), self.scratch / "photos"
        write_image(data / "joined.png", HeldImage.of(Raster(np.hstack([image, ~image]))))
        resnet, light = (
            Translator.open(run, "cpu")
            for run in (
                self.train("resnet", data, recipe="paper", shortcut="none", size=32, steps=1),
                # Native, or `translate` would shrink the image to the scale of training.
                self.train("light", data, recipe="quick", size=32, crop="native", steps=30),
            )
        )
        plain_resnet, plain_light = resnet.model.generator(), light.model.generator()

        def plain(generator: torch.nn.Module) -> np.ndarray:
            output = generator(torch.from_numpy(Domain().encode(image))[None])
            return Domain().decode(output[0].numpy())

        def gmac(generator: torch.nn.Module) -> str:
            with FlopCounterMode(display=False) as counter:
                plain(generator)
            return f"{counter.get_total_flops() / 2e9:.1f} GMAC"

        yield ["arithmetic at 256 px", gmac(plain_resnet), gmac(plain_light), "", "under 4"]
        apart = np.abs(plain(plain_light).astype(int) - light.translate(image)).max()
        times = in_turns(lambda: plain(plain_resnet), lambda: light.translate(image))
        yield [f"an image of 256 px ({apart} grey levels apart)", *times, "12×"]
        for name in models:
            translate = partial(Translator.open(name, "cpu").translate, image)
            yield [name, *in_turns(lambda: plain(plain_resnet), translate), ""]

    def facades(self, data: Path) -> Rows:
        """One twin against one twin. The ResNet's time is that of its first steps."""
        _, short, long = (  # the first fills the caches
            self.timed(f"resnet-{steps}", data, **RESNET, steps=steps)[1]
            for steps in (1, 5, 5 + TIMED_STEPS)
        )
        before = short + (long - short) / TIMED_STEPS * (RESNET_STEPS - 5)
        run, after = self.timed(
            "facades", data, recipe="quick", direction="BtoA", steps=FACADE_STEPS
        )
        times = [f"{before:.0f} s", f"{after:.0f} s", f"{after / before:.2f}"]
        yield ["facades, CPU time", *times, "under 0.33"]
        (ours,) = scores(run, data, "kd_resnet50")
        yield ["facades, kd_resnet50", "", f"{ours:.4f}", "", f"at most {FACADES_TO_BEAT}"]

    def horses(self, data: Path) -> Rows:
        run, took = self.timed("horses", data, recipe="quick", steps=HORSE_STEPS)
        distance, structure = scores(run, data, "kd_resnet50", "structure")
        yield ["horses, CPU time", "", f"{took:.0f} s", "", ""]
        yield ["horses, kd_resnet50", "", f"{distance:.4f}", "", "under 0.006"]
        yield ["horses, structure", "", f"{structure:.3f}", "", "over 0.85"]


def in_turns(slow: Callable[[], object], fast: Callable[[], object]) -> list[str]:
    """Give both times and their ratio. A busy spell of the machine falls on both."""
    rounds = [(seconds(slow, 1), seconds(fast, 10)) for _ in range(9)]
    before, after = map(statistics.median, zip(*rounds, strict=True))
    return [f"{before * 1e3:.0f} ms", f"{after * 1e3:.1f} ms", f"{before / after:.1f}×"]


def seconds(work: Callable[[], object], repeats: int) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - began) / repeats


def scores(model: Path | str, data: Path, *names: str, device: str = "cpu") -> list[float]:
    found = ponoms.evaluate(model, data, metrics=names, resize=SIZE, device=device)
    return [found[name] for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("--facades", "--horses"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--models", nargs="+", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        rows = [*bench.translating(options.models)]
        rows += bench.facades(options.facades) if options.facades else []
        rows += bench.horses(options.horses) if options.horses else []
    print(f"{torch.get_num_threads()} {platform.machine()} threads, torch {torch.__version__}")
    print(text_table([["", "ResNet", "light", "ratio", "target"], *rows]))


if __name__ == "__main__":
    main()
