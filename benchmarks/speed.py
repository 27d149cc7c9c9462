"""Prints the speed table for this machine: ponoms against a plain baseline in the same run.

    python benchmarks/speed.py FOLDER_OF_JOINED_IMAGES

The baseline works as pytorch-CycleGAN-and-pix2pix does: float32, eager, one pass per loss term,
unfused Adam, and an ordinary DataLoader that decodes and resizes every sample.
"""

import argparse
import itertools
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from quick import FACADES_TO_BEAT, scores
from torch import Tensor
from torchvision.transforms import v2

import ponoms
from ponoms.basics.devices import choose_device, describe
from ponoms.basics.files import write_atomically
from ponoms.basics.prefetch import prefetched
from ponoms.basics.text_table import text_table
from ponoms.data.batches import Batches
from ponoms.inference.translator import Translator
from ponoms.media.registry import find_images
from ponoms.methods.adversarial import FAST
from ponoms.methods.frozen_networks import FrozenNetworks
from ponoms.planning.completion import model_spec
from ponoms.planning.plan import make_plan
from ponoms.runs.log import read_log
from ponoms.runs.run import Run
from ponoms.settings.training import TrainConfig
from ponoms.training.acceleration import choose_acceleration
from ponoms.training.learner import Learner
from ponoms.training.live_run import LiveRun
from ponoms.training.loop import Loop
from ponoms.training.step import Acceleration, Step
from ponoms.training.stopwatch import seconds_per_call
from ponoms.training.world import World
from ponoms.weights.model_file import Model

Rows = Iterator[tuple[str, str]]  # titles as in gpu_figures.py, and what was measured

CPU = torch.device("cpu")
METHOD_TITLES = {"cyclegan": "CycleGAN", "pix2pix": "pix2pix"}


class FastStep(NamedTuple):
    seconds: float
    gigabytes: float  # all that torch holds on the GPU, the graph's pool included
    note: str  # names the parts that did not work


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
        config = TrainConfig.checked(shared | {"recipe": "paper", "steps": 10**6} | settings)
        return make_plan(config, self.world.device)[:2]

    def seconds(self, work: Callable[[], object], repeats: int) -> float:
        return seconds_per_call(work, self.world.device, repeats)

    def plain_step(self, **settings: object) -> float:
        config, data = self.prepared(**settings)
        torch.backends.cudnn.benchmark = True
        learner = Learner(
            config, model_spec(config, data), FrozenNetworks(), self.world, fused=False
        )
        learner.begin_step(0, 1)
        step = Step(learner, Acceleration())
        pairs = PlainPairs([source.path for source in data.train.a], config.size)
        workers = 4 if self.on_cuda else 0
        batches = iter(torch.utils.data.DataLoader(pairs, config.batch_size, num_workers=workers))
        return self.seconds(lambda: step(*next(batches)), -(-self.options.steps // 2))

    def fast_step(self, **settings: object) -> FastStep:
        config, data = self.prepared(**settings)
        frozen = FrozenNetworks.for_recipe(config, self.world.device)
        twin = LiveRun(Run(self.scratch, config), data, frozen, self.world)
        loop = Loop([twin], config)
        with (
            loop.accelerated(choose_acceleration(config, self.world.device), check=False) as fast,
            closing(prefetched(loop.batch, itertools.count(), loop.workers)) as batches,
        ):
            took = self.seconds(lambda: twin.step(next(batches), config.steps), self.options.steps)
            memory = torch.cuda.memory_reserved() / 1e9 if self.on_cuda else 0
        return FastStep(took, memory, "".join(f", {part.flag}" for part in fast.faults))

    def step(self, method: str, batch_size: int) -> Rows:
        ours = self.fast_step(method=method, batch_size=batch_size)
        plain = self.plain_step(method=method, batch_size=batch_size)
        title = f"{METHOD_TITLES[method]} step, batch {batch_size}"
        yield title, against(plain, ours.seconds) + ours.note
        if (method, batch_size) == ("cyclegan", 1):
            yield "GPU memory of that step", f"{ours.gigabytes:.2f} GB"

    def cost_of_pono(self) -> Rows:
        with_, without = (self.fast_step(method="cyclegan", shortcut=s) for s in ("ms", "none"))
        yield "Cost of PONO-MS", f"{with_.seconds / without.seconds - 1:+.1%}{with_.note}"

    def default_run(self) -> Rows:
        step = self.fast_step(method="cyclegan", recipe="fast")
        minutes = step.seconds * FAST["steps"] / 60
        yield "The default CycleGAN's steps", f"{minutes:.1f} minutes{step.note}"

    def quick(self) -> Rows:
        began = time.perf_counter()
        settings = {"data": self.options.data, "recipe": "quick", "direction": "BtoA"}
        where = {"out": self.scratch / "quick", "device": self.options.device}
        run = ponoms.train(settings | where | {"minutes": self.options.steps / 50})
        took, steps = time.perf_counter() - began, read_log(run)[-1]["step"]
        (distance,) = scores(run, self.options.data, "kd_resnet50", device=self.options.device)
        verdict = "under" if distance < FACADES_TO_BEAT else "not under"
        yield (
            "A minute of `quick` on facades",
            f"{distance:.4f}, {verdict}; {steps} steps, {took:.0f} s with the set-up",
        )

    def loader(self) -> Rows:
        config, data = self.prepared(method="pix2pix")
        plain = iter(PlainPairs([source.path for source in data.train.a], config.size))
        batches = Batches(data, config.size, config.flips, 0, pin=False)
        ours = (batches.take(position, 1) for position in itertools.count())
        times = [self.seconds(samples.__next__, len(data.train.a)) for samples in (plain, ours)]
        yield "Loading a pair, on one thread", against(*times)

    def image(self) -> Rows:
        model, (file,) = self.model_and_inputs(1)
        image, generator, translator = Image.open(file), model.generator(), Translator(model, CPU)
        plain = partial(plain_translation, generator, image)
        apart = np.abs(plain().astype(int) - translator.translate(image)).max()
        times = [self.seconds(work, 3) for work in (plain, lambda: translator.translate(image))]
        yield "Translating an image on the CPU", f"{against(*times)}, {apart} grey levels apart"

    def folder(self) -> Rows:
        model, files = self.model_and_inputs(4 * self.options.steps)
        generator, outputs = model.generator().to(self.world.device), self.scratch / "out"
        outputs.mkdir()

        def plain() -> None:
            for file in files:
                output = plain_translation(generator, Image.open(file))
                Image.fromarray(output).save(outputs / file.name)

        model.save(saved := self.scratch / "model.safetensors")
        translator = Translator.open(saved, str(self.world.device))
        ours = partial(ponoms.translate, translator, files[0].parent, out=outputs, overwrite=True)
        times = [self.seconds(work, 1) / len(files) for work in (plain, ours)]
        yield "Translating a folder, per file", against(*times)

    def model_and_inputs(self, count: int) -> tuple[Model, list[Path]]:
        config, data = self.prepared(method="pix2pix")
        model = Learner(config, model_spec(config, data), FrozenNetworks(), World(CPU)).model(0)
        inputs = Path(tempfile.mkdtemp(dir=self.scratch))
        for source in data.train.a[:count]:
            image = halves_of(source.path)[0].resize((config.size,) * 2)
            image.save(inputs / f"{source.path.stem}.png")
        return model, find_images(inputs)


@torch.no_grad()
def plain_translation(generator: torch.nn.Module, image: Image.Image) -> np.ndarray:
    device = next(generator.parameters()).device
    x = v2.functional.to_image(image)[None].contiguous().to(device) / 127.5 - 1
    return ((generator(x)[0] + 1) * 127.5).round().byte().permute(1, 2, 0).cpu().numpy()


def against(plain: float, ours: float) -> str:
    return f"{plain / ours:.1f}×: {ours * 1e3:.1f} ms against {plain * 1e3:.1f} ms"


JOBS: dict[str, Callable[[Bench], Rows]] = {
    **{
        f"{method}-{size}": partial(Bench.step, method=method, batch_size=size)
        for size, method in itertools.product((1, 8), METHOD_TITLES)
    },
    "cost-of-pono": Bench.cost_of_pono,
    "default-run": Bench.default_run,
    "quick": Bench.quick,
    "folder": Bench.folder,
    "loader": Bench.loader,
    "image": Bench.image,
}
GROUPS = {"training": [*JOBS][:5], "translating": ["image", "folder"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*JOBS, *GROUPS], default=[*JOBS])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", type=Path, help="write the rows there, and print nothing")
    for name, default in (("size", 256), ("width", 64), ("blocks", 9), ("steps", 50)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    names = [name for asked in options.only for name in GROUPS.get(asked, [asked])]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        rows = [row for name in names for row in JOBS[name](bench)]
    if options.json:
        write_atomically(options.json, json.dumps(dict(rows)))
    else:
        print(f"{describe(bench.world.device)}, torch {torch.__version__}\n{text_table(rows)}")


if __name__ == "__main__":
    main()
