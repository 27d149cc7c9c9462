"""Prints the speed table for this machine: ponoms against a plain baseline in the same run.

    python benchmarks/speed.py FOLDER_OF_JOINED_IMAGES

The baseline works as pytorch-CycleGAN-and-pix2pix does: float32, eager, one pass per loss term,
unfused Adam, and an ordinary DataLoader that decodes and resizes every sample.
"""

import argparse
import gc
import itertools
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms import v2

from ponoms.choices import MAX_MEGAPIXELS
from ponoms.data.formats import find_images
from ponoms.devices import choose_device
from ponoms.inference.destinations import plan_tasks
from ponoms.inference.folders import translate_files
from ponoms.inference.job import Job, Options
from ponoms.inference.translator import Translator
from ponoms.methods.judges import Judges
from ponoms.prefetch import prefetched
from ponoms.text_table import text_table
from ponoms.training.acceleration import choose_acceleration
from ponoms.training.config import TrainConfig
from ponoms.training.learner import Learner
from ponoms.training.loop import Loop
from ponoms.training.plan import Member, model_spec, prepare
from ponoms.training.step import Acceleration, Step
from ponoms.training.trainee import Trainee
from ponoms.training.world import World

Rows = Iterator[list[str]]


class PlainPairs(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path], size: int) -> None:
        self.paths = paths
        larger = round(size * 286 / 256)
        self.transform = v2.Compose(
            [
                v2.Resize((larger, larger), v2.InterpolationMode.BICUBIC),
                v2.RandomCrop(size),
                v2.RandomHorizontalFlip(),
                v2.ToImage(),
            ]
        )

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        halves = halves_of(self.paths[index % len(self.paths)])
        return tuple(x / 127.5 - 1 for x in self.transform(*halves))


def halves_of(path: Path) -> list[Image.Image]:
    image = Image.open(path).convert("RGB")
    half = image.width // 2
    return [image.crop((left, 0, left + half, image.height)) for left in (0, half)]


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.world = World(choose_device(options.device))
        self.on_cuda = self.world.device.type == "cuda"

    def prepared(self, **settings: object) -> tuple:
        shared = {key: vars(self.options)[key] for key in ("data", "size", "width", "blocks")}
        return prepare(TrainConfig.checked(shared | {"recipe": "paper", "steps": 10**6} | settings))

    def seconds(self, work: Callable[[], object], repeats: int) -> float:
        """For one call: the median of three rounds, after a round of warming up."""
        rounds = []
        for _ in range(4):
            began = time.perf_counter()
            for _ in range(repeats):
                work()
            if self.world.device.type != "cpu":
                torch.accelerator.synchronize()
            rounds.append((time.perf_counter() - began) / repeats)
        return statistics.median(rounds[1:])

    def plain_step(self, **settings: object) -> float:
        config, data = self.prepared(**settings)
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("highest")
        learner = Learner(config, model_spec(config, data), Judges(), self.world, fused=False)
        learner.begin_step(0, 1)
        step = Step(learner, Acceleration())
        pairs = PlainPairs([source.path for source in data.train.a], config.size)
        workers = 4 if self.on_cuda else 0
        batches = iter(torch.utils.data.DataLoader(pairs, config.batch_size, num_workers=workers))
        return self.seconds(lambda: step(*next(batches)), self.options.steps)

    def our_step(self, **settings: object) -> tuple[float, float]:
        """Seconds, and the peak of GPU memory in GB."""
        config, data = self.prepared(**settings)
        gc.collect()
        if self.on_cuda:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        how = choose_acceleration(config, self.world.device)
        trainee = Trainee(Member(self.scratch, config), data, Judges(), self.world, how, None)
        loop = Loop([trainee], config)
        with closing(prefetched(loop.batch, itertools.count(), loop.workers)) as batches:
            took = self.seconds(
                lambda: trainee.step(next(batches), config.steps), self.options.steps
            )
        return took, torch.cuda.max_memory_allocated() / 1e9 if self.on_cuda else 0

    def training(self) -> Rows:
        for size, method in itertools.product((1, 8), ("cyclegan", "pix2pix")):
            plain = self.plain_step(method=method, batch_size=size)
            ours, memory = self.our_step(method=method, batch_size=size)
            yield row(f"{method} step, batch {size}", plain, ours, "10×" if size == 1 else "3.5×")
            if (method, size) == ("cyclegan", 1):
                without, _ = self.our_step(method=method, batch_size=size, shortcut="none")
                yield ["cost of PONO-MS", "", "", f"{ours / without - 1:+.1%}", "under 3%"]
                if self.on_cuda:
                    yield ["peak GPU memory", "", "", f"{memory:.2f} GB", "under 2.5 GB"]

    def loader(self) -> Rows:
        config, data = self.prepared(method="pix2pix")
        plain = iter(PlainPairs([source.path for source in data.train.a], config.size))
        trainee = Trainee(
            Member(self.scratch, config), data, Judges(), self.world, Acceleration(), None
        )
        ours = map(Loop([trainee], config).batch, itertools.count())
        times = [self.seconds(samples.__next__, 100) for samples in (plain, ours)]
        yield row("loading a pair, one thread", *times, "")

    def translating(self) -> Rows:
        config, data = self.prepared(method="pix2pix")
        model = Learner(
            config, model_spec(config, data), Judges(), World(torch.device("cpu"))
        ).model(0)
        inputs, outputs = self.scratch / "in", self.scratch / "out"
        for folder in (inputs, outputs):
            folder.mkdir()
        for source in data.train.a[: 400 if self.on_cuda else 4]:
            halves_of(source.path)[0].resize((config.size,) * 2).save(
                inputs / f"{source.path.stem}.png"
            )
        files = find_images(inputs)

        @torch.no_grad()
        def plain(generator: torch.nn.Module, image: Image.Image) -> np.ndarray:
            device = next(generator.parameters()).device
            x = v2.functional.to_image(image)[None].contiguous().to(device) / 127.5 - 1
            return ((generator(x)[0] + 1) * 127.5).round().byte().permute(1, 2, 0).cpu().numpy()

        image, generator = Image.open(files[0]), model.generator()
        translator = Translator(model, torch.device("cpu"))
        apart = np.abs(plain(generator, image).astype(int) - translator.translate(image)).max()
        before = self.seconds(lambda: plain(generator, image), 3)
        after = self.seconds(lambda: translator.translate(image), 3)
        yield row(f"an image on the CPU ({apart} grey levels apart)", before, after, "1.5×")
        if not self.on_cuda:
            return

        def plain_folder() -> None:
            for file in files:
                Image.fromarray(plain(generator, Image.open(file))).save(outputs / file.name)

        generator.to(self.world.device)
        job = Job(Translator(model, self.world.device).network(), Options())
        tasks = plan_tasks(inputs, outputs, None, None)
        before = self.seconds(plain_folder, 1)
        after = self.seconds(lambda: translate_files(job, tasks, True, MAX_MEGAPIXELS), 1)
        yield row("a folder on the GPU, per file", before / len(files), after / len(files), "5×")


def row(title: str, plain: float, ours: float, target: str) -> list[str]:
    return [title, f"{plain * 1e3:.1f} ms", f"{ours * 1e3:.1f} ms", f"{plain / ours:.1f}×", target]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parts = ["training", "loader", "translating"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--device", default="auto")
    for name, default in (("size", 256), ("width", 64), ("blocks", 9), ("steps", 50)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        rows = [row for part in options.only for row in getattr(bench, part)()]
    gpu = f"{torch.cuda.get_device_name()}, " if bench.on_cuda else ""
    print(f"{gpu}{torch.get_num_threads()} {platform.machine()} threads, torch {torch.__version__}")
    print(text_table([["", "plain", "ponoms", "result", "target"], *rows]))


if __name__ == "__main__":
    main()
